#include "service/crash/relay.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "service/store.h"

enum { CHUNK = 256 << 10 };

static int start_next_handler(char **program, int input, const struct events *events)
{
    int pid = fork();
    if (pid)
        return pid;
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    umask(022);
    if (dup2(input, STDIN_FILENO) >= 0)
        execvp(program[0], program);
    events_say(events, "cannot run the next handler %s: %s; give --then its full path", program[0],
               strerror(errno));
    _exit(127);
}

static bool await_next_handler(char **program, int pid, const struct events *events)
{
    int status = -1;
    if (pid > 0)
        waitpid(pid, &status, 0);
    if (status)
        events_say(events, "the next handler, %s, failed (wait status %d); check its own log",
                   program[0], status);
    return !status;
}

bool relay_core(const struct crash_settings *settings, const struct events *events, int folder,
                int parser, uint64_t *size)
{
    struct zstd_file compressor = {.file.fd = -1};
    if (settings->keep_core)
        store_open_core(&compressor, folder, settings->pid);
    int pipe_ends[2] = {-1, -1}, next = 0;
    /* If no one else wants the core, the next handler can have our input itself. */
    bool is_shared = compressor.state || parser >= 0;
    if (settings->next_handler && (!is_shared || !pipe2(pipe_ends, O_CLOEXEC)))
        next = start_next_handler(settings->next_handler, is_shared ? pipe_ends[0] : STDIN_FILENO,
                                  events);
    close_indirect(&pipe_ends[0]);

    int sinks[] = {pipe_ends[1], parser};
    AUTO_FREE uint8_t *chunk = alloc_zeroed(CHUNK, 1);
    *size = 0;
    for (ssize_t got;
         ((compressor.state && !compressor.failure) || sinks[0] >= 0 || sinks[1] >= 0) &&
         (got = read_up_to(STDIN_FILENO, chunk, CHUNK)) > 0;) {
        *size += (uint64_t)got;
        zstd_file_write(&compressor, chunk, (size_t)got);
        for (size_t i = 0; i < COUNT_OF(sinks); i++)
            if (sinks[i] >= 0 && !write_all(sinks[i], chunk, (size_t)got))
                close_indirect(&sinks[i]);
    }
    close_indirect(&sinks[0]);
    close_indirect(&sinks[1]);
    bool kept = !settings->keep_core || store_close_core(&compressor, settings->folder, events);
    return (!settings->next_handler || await_next_handler(settings->next_handler, next, events)) &&
           kept;
}
