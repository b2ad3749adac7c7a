#include "output/flame_places.h"

#include "output/escape.h"

/* This bounds the size of a page. With more, a page has none, since some would pass for all. */
enum { MAX_PLACES = 30000 };

struct call {
    uint32_t caller, callee, file, line;
};

static void add_calls(const struct names *names, const struct sample *sample, struct map *seen,
                      struct intern *calls)
{
    const struct profile *profile = names->profile;
    uint32_t callee = 0;
    for (uint32_t frame = 0; frame < sample->depth; frame++) {
        uint32_t index = profile_stack(profile, sample)[frame];
        const struct location *location = &profile->locations.at[index];
        bool is_new = map_add(seen, key_pair(index, callee));
        for (uint32_t line = 0; line < MAX(location->line_count, 1); line++) {
            struct call call = {names_at(names, index, line) + 1, callee, 0, 0};
            callee = call.caller;
            if (!is_new || !location->line_count)
                continue;
            call.file = profile_line_function(profile, location, line)->file;
            call.line = profile->lines.at[location->first_line + line].number;
            if (*profile_text(profile, call.file))
                intern_bytes(calls, &call, sizeof call);
        }
    }
}

void flame_put_places(const struct names *names, FILE *out)
{
    const struct profile *profile = names->profile;
    CLEANUP(map_free) struct map seen = {0};
    CLEANUP(intern_free) struct intern calls = {0};
    if (names->by != BY_FUNCTION)
        return;
    vec_each (sample, &profile->samples) {
        add_calls(names, sample, &seen, &calls);
        if (calls.entries.len > MAX_PLACES)
            return;
    }
    for (uint32_t i = 0; i < calls.entries.len; i++) {
        struct call call;
        memcpy(&call, intern_get(&calls, i), sizeof call);
        fprintf(out, "%u %u ", call.caller, call.callee);
        put_markup(out, profile_text(profile, call.file));
        if (call.line)
            fprintf(out, ":%u", call.line);
        fputc('\n', out);
    }
}
