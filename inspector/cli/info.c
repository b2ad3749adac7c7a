#include "format/info.h"
#include "capture/examine.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"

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
        examine_target(&input.session, &info);
    else
        examine_profile(&input.profile, input.format, &info);

    AUTO_VEC name_vec names = {0};
    for (const struct allocator *const *allocator = allocators; *allocator; allocator++)
        vec_push(&names, (*allocator)->name);
    if (output_is(&output, "json"))
        info_write_json(&info, &names, options->show_layout, output.stream);
    else
        info_write_text(&info, options->show_layout, output.medium, output.stream);
    return output_finish(&output, &info.notes);
}
