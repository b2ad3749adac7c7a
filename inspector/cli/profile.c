#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"

enum status command_profile(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, WRITES_ANY_FORMAT);
    if (status)
        return status;
    CLEANUP(profile_free) struct profile profile;
    struct error error;
    if (!input_profile(options_input(options), options, binaries, &profile, &error))
        return report_failure(&error);
    return output_profile(&output, options, &profile);
}
