#include "report/threads.h"

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "report/assemble.h"

enum status command_threads(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, WRITES_ANY_FORMAT);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(capture_free) struct capture capture;
    struct error error;
    if (!input_capture(&input, options_input(options), options, binaries, WANT_THREADS, &capture,
                       &error) ||
        !assemble_threads(&input.session, &capture, &input.profile, &error))
        return report_failure(&error);
    if (!output_wants_report(&output))
        return output_profile(&output, options, &input.profile);
    if (!view_apply(&options->view, &input.profile, &error))
        return report_failure(&error);
    AUTO_DOCUMENT struct document *document = document_new();
    threads_document(document, &input.profile, &options->view);
    return output_document(&output, document, &input.profile.notes);
}
