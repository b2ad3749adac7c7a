#include <sys/wait.h>

#include "cli/commands.h"
#include "cli/messages.h"
#include "service/watch/watch.h"

static void print_table(void *context, const struct profile *profile)
{
    const struct options *options = context;
    /* Standard output belongs to the command, if there is one. */
    FILE *out = options->program ? stderr : stdout;
    fprintf(out, "\n%s", profile->is_difference ? "What grew since the oldest snapshot:\n" : "");
    text_write(&(struct profile_output){profile, &options->view, terminal_width(fileno(out))}, out);
    fflush(out);
}

enum status command_watch(const struct options *options, struct binary_cache *binaries)
{
    if (!options->folder)
        return usage_error(options->command, "give -d DIR, the folder for the profiles");
    if (options->inputs.len || (options->pid != 0) + (options->program != NULL) +
                                       (options->cgroup != NULL) +
                                       (options->process_name != NULL) !=
                                   1)
        return usage_error(
            options->command,
            "give either -p PID or '-- CMD...', or else --cgroup PATH or --name NAME");
    if (options->exec && !options->program)
        return usage_error(options->command, "--exec needs '-- CMD...'");
    if (options->preload && !options->program)
        return usage_error(options->command,
                           "--preload needs '-- CMD...', since a running process is never changed");

    struct watch_settings settings = {.folder = options->folder,
                                      .pid = options->pid,
                                      .command = options->program,
                                      .cgroup = options->cgroup,
                                      .name = options->process_name,
                                      .follows_children = options->children,
                                      .expects_children =
                                          options->children && options->has_children,
                                      .keeps_core = options->keep_core,
                                      .steps_aside = options->exec,
                                      .writes_holders = options->holders,
                                      .preload = options->preload,
                                      .keep_older = options->keep_older,
                                      .max_bytes = options->max_size,
                                      .interval = options->interval,
                                      .keep = options->keep,
                                      .step = options->step,
                                      .assumed_period = options->capture.assumed_period};
    struct watch_result result =
        watch_run(&settings, binaries, &(struct events){say_event, print_table, (void *)options});
    if (!result.ran_command)
        return status_of(result.outcome);
    /* Exit as the command did, with a shell's convention for a signal. */
    int status = result.wait_status;
    return (enum status)(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
