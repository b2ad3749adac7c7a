#include "capture/assemble.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "format/census.h"
#include "graph/type_groups.h"

enum status command_arenas(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, false);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(capture_free) struct capture capture;
    struct error error;
    if (!input_capture(&input, options_input(options), options, binaries, WANT_CENSUS, &capture,
                       &error))
        return report_failure(&error);
    if (!output_is(&output, "text") && !output_is(&output, "json")) {
        assemble_profile(&input.session, &capture, &input.profile);
        return output_profile(&output, options, &input.profile);
    }
    CLEANUP(census_free) struct census census;
    assemble_census(&input.session, &capture, &census);
    CLEANUP(survey_free) struct survey survey;
    if (input_glance(&input, options, &census, &survey, &census.notes))
        census_add_types(&census, &survey.graph);
    if (output_is(&output, "json"))
        census_write_json(&census, output.stream);
    else
        census_write_text(&census, &options->view, output.width, output.stream);
    return output_finish(&output, &census.notes);
}
