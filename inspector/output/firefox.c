/* DHAT's JSON: the simplest input of Firefox Profiler that is weighted in bytes. */
#include "base/text.h"
#include "output/document.h"
#include "output/format.h"
#include "view/sites.h"

bool firefox_check(const struct profile *profile, struct error *error)
{
    if (strcmp(profile_text(profile, profile->types.at[profile->default_type].unit), "bytes") != 0)
        return fail(error, "the firefox format is weighted in bytes; choose such a --sample-type");
    return !profile->is_difference ||
           fail(error, "the firefox format cannot show a difference; use -f html");
}

/* Makes the table of frames. Entry 0 is the root, so the entry of a name is its id plus one. */
static struct value frames_of(const struct sites *sites)
{
    CLEANUP(map_free) struct map site_of_name = {0};
    vec_each (site, &sites->list)
        *map_at(&site_of_name, (uintptr_t)site->name) = (uint32_t)(site - sites->list.at);
    struct value frames = value_list();
    value_append(&frames, value_name("[root]"));
    for (uint32_t id = 0; id < names_count(&sites->names); id++) {
        /* With a line number, each line would become a function of its own. */
        const char *name = names_text(&sites->names, id);
        uint32_t site = map_get(&site_of_name, (uintptr_t)name);
        const char *file = site == NONE ? "" : sites->list.at[site].file;
        AUTO_FREE char *raw =
            *file ? text_format("0x%x: %s (%s)", id + 1, name, file) : text_copy(name);
        AUTO_FREE char *frame = text_printable(raw);
        value_append(&frames, value_name(frame));
    }
    return frames;
}

static bool fill_stack(void *context, size_t index, struct document *row)
{
    /* The viewer has four tracks and opens on the first. A snapshot knows one moment only. */
    static const char *const tracks[] = {"tb", "mb", "gb", "eb"};
    const struct stacks *stacks = context;
    if (index == stacks->tallies.len)
        return false;
    for (size_t track = 0; track < COUNT_OF(tracks); track++)
        document_add(row, tracks[track], NULL, value_integer(stacks->tallies.at[index].value));
    struct stack stack = stacks_get(stacks, index);
    struct value frames = value_list();
    for (size_t i = 0; i < stack.len; i++)
        value_append(&frames, value_integer(stack.at[i] + 1));
    document_add(row, "fs", NULL, frames);
    return true;
}

void firefox_write(const struct profile_output *output, FILE *out)
{
    CLEANUP(sites_close) struct sites sites;
    CLEANUP(stacks_free) struct stacks stacks;
    /* The stacks keep every frame, so each frame needs its file, whether it is a wrapper or not. */
    struct view with_wrappers = *output->view;
    with_wrappers.keep_wrappers = true;
    sites_open(&sites, output->profile, &with_wrappers);
    stacks_group(&stacks, &sites.names, NULL);
    const char *process = profile_process(output->profile);

    AUTO_DOCUMENT struct document *document = document_new();
    document_add(document, "dhatFileVersion", NULL, value_integer(2));
    document_add(document, "cmd", NULL, value_text(process ? process : "heap"));
    document_add(document, "pid", NULL, value_integer(output->profile->run.pid));
    document_add_notes(document, &output->profile->notes);
    document_add(document, "ftbl", NULL, frames_of(&sites));
    document_add_streamed_table(document, "pps", (struct row_source){fill_stack, NULL, &stacks});
    document_write_json(document, out);
}
