#include "report/info.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "report/info_collect.h"

enum status command_info(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, true);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(info_free) struct info info = {0};
    if (!input_open(&input, options_input(options), options, binaries, &info.problem))
        return report_failure(&info.problem);
    if (input.is_target)
        info_collect(&input.session, &info);
    else
        info_of_profile(&input.profile, input.format, &info);

    AUTO_DOCUMENT struct document *document = document_new();
    info_document(document, &info, options->show_layout);
    return output_document(&output, document, &info.notes);
}
