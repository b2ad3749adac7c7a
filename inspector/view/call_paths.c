#include "view/call_paths.h"

static struct call_path path_of(const struct sites *sites, const struct sample *sample,
                                struct stack_start start, uint32_t site)
{
    const struct profile *profile = sites->names.profile;
    const uint32_t *stack = profile_stack(profile, sample);
    struct call_path path = {0};
    uint32_t previous = site;
    if (!strcmp(names_text(&sites->names, site), "main"))
        return path;
    for (uint32_t i = start.frame; i < sample->depth; i++, start.line = 0) {
        const struct location *location = &profile->locations.at[stack[i]];
        for (uint32_t line = start.line; line < MAX(location->line_count, 1); line++) {
            uint32_t name = names_at(&sites->names, stack[i], line);
            if (name == previous ||
                (location->line_count &&
                 sites->wrappers
                     .functions[profile->lines.at[location->first_line + line].function]))
                continue;
            path.callers[path.count++] = previous = name;
            if (path.count == CALLERS_IN_PATH || !strcmp(names_text(&sites->names, name), "main"))
                return path;
        }
    }
    return path;
}

static int by_value(const void *left, const void *right)
{
    const struct call_path *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value)
                                : memcmp(a->callers, b->callers, sizeof a->callers);
}

void call_paths_find(const struct sites *sites, size_t count, call_path_vec *paths)
{
    const struct profile *profile = sites->names.profile;
    CLEANUP(map_free) struct map ranks = {0};
    CLEANUP(map_free) struct map places = {0};
    for (uint32_t i = 0; i < count; i++)
        *map_at(&ranks, sites->list.at[i].id) = i;
    vec_each (sample, &profile->samples) {
        int64_t value = profile_values(profile, sample)[profile->default_type];
        if (!value || !sample->depth)
            continue;
        struct stack_start start = wrappers_skip(&sites->wrappers, sample);
        uint32_t site = names_at(&sites->names, profile_stack(profile, sample)[start.frame],
                                 start.line),
                 rank = map_get(&ranks, site);
        if (rank == NONE)
            continue;
        struct call_path path = path_of(sites, sample, start, site);
        uint32_t *place =
            map_at(&places, hash_bytes(path.callers, path.count * sizeof *path.callers) + rank);
        if (*place >= paths[rank].len) {
            *place = (uint32_t)paths[rank].len;
            vec_push(&paths[rank], path);
        }
        vec_at(&paths[rank], *place).value += value;
    }
    for (size_t i = 0; i < count; i++)
        vec_sort(&paths[i], by_value);
}
