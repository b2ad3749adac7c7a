#include <fcntl.h>

#include "cli/commands.h"
#include "cli/messages.h"
#include "service/crash/handler.h"

/* The kernel starts a handler with standard input alone. Returns whether that was so. */
static bool open_missing_streams(void)
{
    bool were_missing = false;
    for (int fd; (fd = open("/dev/null", O_RDWR)) >= 0; were_missing = true) {
        if (fd > STDERR_FILENO) {
            close(fd);
            break;
        }
    }
    return were_missing;
}

void core_handler_prepare(void)
{
    say_also_to_system_log(open_missing_streams());
}

enum status command_core_handler(const struct options *options, struct binary_cache *binaries)
{
    (void)binaries;
    struct crash_settings settings = {.folder = options->folder,
                                      .keep_core = options->keep_core,
                                      .writes_holders = options->holders,
                                      .next_handler = options->program};
    if (!options->folder || options->inputs.len != 1 ||
        !parse_pid(options->inputs.at[0], &settings.pid))
        return usage_error(options->command,
                           "give -d DIR and the PID (%%P in core_pattern), before any --then");
    struct crash_result result = crash_handle(&settings, &(struct events){.say = say_event});
    if (result.has_no_allocator)
        fprintf(stderr,
                "heapinspect: no known allocator is in use in process %d, so there is no profile\n",
                settings.pid);
    return status_of(result.outcome);
}
