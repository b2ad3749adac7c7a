
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "format/census.h"
#include "graph/annotate.h"

enum status command_arenas(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, false);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(census_free) struct census census;
    struct error error;
    if (!input_overview(&input, options, binaries, &census, &error))
        return report_failure(&error);
    if (!output_is(&output, "text") && !output_is(&output, "json")) {
        if (census.is_unread && !fail(&error,
                                      "the allocator is %s, which cannot be read; leave out -o and "
                                      "-f for the table of mappings",
                                      census.allocator))
            return report_failure(&error);
        census_to_profile(&census, &input.profile);
        input.profile.time_nanos = input.session.target->time_nanos;
        input.profile.run = input.session.target->run;
        return output_profile(&output, options, &input.profile);
    }
    CLEANUP(survey_free) struct survey survey = {0};
    bool has_types =
        !census.is_unread && input_glance(&input, options, &census, &survey, &census.notes);
    for (struct census *each = &census; has_types && each; each = each->next)
        census_add_types(each, &survey.graph);
    if (output_is(&output, "json"))
        census_write_json(&census, output.stream);
    else
        census_write_text(&census, &options->view, output.medium, output.stream);
    return output_finish(&output, &census.notes);
}
