#include "service/serve/serve.h"
#include "cli/commands.h"
#include "cli/messages.h"

enum status command_serve(const struct options *options, struct binary_cache *binaries)
{
    struct listen_address address;
    if (!options->pid || options->inputs.len)
        return usage_error(options->command, "give -p PID, and no input");
    if (!listener_parse(options->listen ? options->listen : "6060", &address))
        return usage_error(options->command,
                           "--listen takes PORT, IP:PORT, [IPv6]:PORT or localhost:PORT, not '%s'",
                           options->listen);

    struct serve_settings settings = {options->pid, options->capture, &options->view,
                                      options->like_go};
    struct error error;
    return serve_run(&settings, &address, binaries, &(struct events){.say = say_event}, &error)
               ? STATUS_COMPLETE
               : report_failure(&error);
}
