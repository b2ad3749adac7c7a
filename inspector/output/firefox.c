/* DHAT's JSON: the simplest input of Firefox Profiler that is weighted in bytes. */
#include "base/text.h"
#include "output/format.h"
#include "output/json_writer.h"
#include "view/sites.h"

bool firefox_check(const struct profile *profile, struct error *error)
{
    if (strcmp(profile_text(profile, profile->types.at[profile->default_type].unit), "bytes") != 0)
        return fail(error, "the firefox format is weighted in bytes; choose such a --sample-type");
    return !profile->is_difference ||
           fail(error, "the firefox format cannot show a difference; use -f html");
}

static void write_frames(struct json *json, const struct sites *sites)
{
    CLEANUP(map_free) struct map site_of_name = {0};
    vec_each (site, &sites->list)
        *map_at(&site_of_name, (uintptr_t)site->name) = (uint32_t)(site - sites->list.at);
    json_open(json, "ftbl", '[');
    json_string(json, NULL, "[root]");
    for (uint32_t id = 0; id < names_count(&sites->names); id++) {
        /* With a line number, each line would become a function of its own. */
        const char *name = names_text(&sites->names, id);
        uint32_t site = map_get(&site_of_name, (uintptr_t)name);
        const char *file = site == NONE ? "" : sites->list.at[site].file;
        AUTO_FREE char *raw =
            *file ? text_format("0x%x: %s (%s)", id + 1, name, file) : text_copy(name);
        AUTO_FREE char *frame = text_printable(raw);
        json_string(json, NULL, frame);
    }
    json_close(json, ']');
}

void firefox_write(const struct report *report, FILE *out)
{
    CLEANUP(sites_close) struct sites sites;
    CLEANUP(stacks_free) struct stacks stacks;
    struct view usual = view_with_reach(report->view, REACH_USUAL);
    sites_open(&sites, report->profile, &usual);
    stacks_group(&stacks, &sites.names, NULL);
    const char *process = profile_process(report->profile);

    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_integer(&json, "dhatFileVersion", 2);
    json_string(&json, "cmd", process ? process : "heap");
    json_integer(&json, "pid", report->profile->run.pid);
    json_notes(&json, &report->profile->notes);
    write_frames(&json, &sites);
    json_open(&json, "pps", '[');
    for (size_t i = 0; i < stacks.tallies.len; i++) {
        /* The viewer has four tracks and opens on the first. A snapshot knows one moment only. */
        static const char *const tracks[] = {"tb", "mb", "gb", "eb"};
        struct stack stack = stacks_get(&stacks, i);
        json_open(&json, NULL, '{');
        for (size_t track = 0; track < COUNT_OF(tracks); track++)
            json_integer(&json, tracks[track], stacks.tallies.at[i].value);
        json_open(&json, "fs", '[');
        for (size_t frame = 0; frame < stack.len; frame++)
            json_integer(&json, NULL, stack.at[frame] + 1);
        json_close(&json, ']');
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}
