#include "format/types.h"

#include "cli/commands.h"
#include "cli/export.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "graph/annotate.h"
#include "graph/type_groups.h"

static enum status write_types(struct output *output, const struct options *options,
                               struct profile *profile, const struct survey *survey,
                               const struct type_groups *groups)
{
    if (output_is(output, "json")) {
        types_write_json(groups, &survey->notes, &options->view, output->stream);
    } else if (output_is(output, "text")) {
        types_write_text(groups, &survey->notes, &options->view, output->medium, output->stream);
    } else {
        struct options plain = *options;
        plain.view.focus = plain.view.skip = NULL;
        profile_init_heap(profile, false, 0);
        survey_describe(survey, profile);
        type_groups_into_profile(groups, profile);
        return output_profile(output, &plain, profile);
    }
    return output_finish(output, &survey->notes);
}

static enum status rank_types(struct output *output, const struct options *options,
                              struct input *input, struct survey *survey)
{
    if (!output->format->write)
        return export_objects(output, survey);
    CLEANUP(paths_close) struct paths paths;
    CLEANUP(type_groups_free) struct type_groups groups;
    paths_open(&paths, &survey->graph);
    CLEANUP(dominators_close) struct dominators dominators;
    dominators_open(&dominators, &paths);
    type_groups_rank(&groups, &paths, &dominators, options->view.focus);
    if (options->shows_contents)
        type_groups_add_contents(&groups, &survey->graph, &options->view);
    if (options->view.focus && groups.list.len)
        notes_add(&survey->notes, NOTE_FOCUS, "focus: the types that match --focus");
    else if (options->view.focus)
        notes_add(
            &survey->notes, NOTE_NOTHING_IN_FOCUS,
            "no type matches --focus; check the pattern against 'heapinspect types' without it");
    types_add_facts(&groups, &survey->notes);
    return write_types(output, options, &input->profile, survey, &groups);
}

enum status command_types(const struct options *options, struct binary_cache *binaries)
{
    return export_survey(options, binaries, rank_types);
}
