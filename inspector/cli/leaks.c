#include "format/leaks.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/export.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "graph/annotate.h"
#include "graph/leaks.h"

static enum status write_leaks(struct output *output, const struct options *options,
                               struct survey *survey, const struct leaks *leaks)
{
    if (!output->format->write)
        return export_objects(output, survey);
    if (output_is(output, "json")) {
        leaks_write_json(leaks, &survey->notes, &options->view, output->stream);
    } else if (output_is(output, "text")) {
        leaks_write_text(leaks, &survey->notes, &options->view, output->medium, output->stream);
    } else {
        struct options unfocused = *options;
        unfocused.view.focus = NULL;
        leaks_into_profile(leaks, &survey->allocations);
        survey_describe(survey, &survey->allocations);
        return output_profile(output, &unfocused, &survey->allocations);
    }
    return output_finish(output, &survey->notes);
}

static enum status group_leaks(struct output *output, const struct options *options,
                               struct input *input, struct survey *survey)
{
    (void)input;
    CLEANUP(leaks_free) struct leaks leaks;
    leaks_group(&leaks, &survey->graph, &survey->origins, options->view.focus);
    if (options->view.focus)
        notes_add(&survey->notes, NOTE_FOCUS, "focus: only what matches --focus counts as lost");
    if (options->shows_contents)
        leaks_add_contents(&leaks, &survey->graph, &options->view);
    leaks_add_caveats(&survey->notes);
    enum status status = write_leaks(output, options, survey, &leaks);
    if (status == STATUS_FAILED || !options->has_fail_above ||
        leaks.lost.bytes <= options->fail_above)
        return status;
    say("%s is lost, which is above the --fail-above limit of %s",
        human_bytes((double)leaks.lost.bytes).text, human_bytes((double)options->fail_above).text);
    return STATUS_EXCEEDED;
}

enum status command_leaks(const struct options *options, struct binary_cache *binaries)
{
    return export_survey(options, binaries, group_leaks);
}
