#include "service/crash/relay.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <zstd.h>

#include "service/store.h"

enum { CHUNK = 256 << 10 };

/* Writes the kept core as a zstd file. */
struct compressor {
    struct new_file file;
    ZSTD_CCtx *state; /* null unless the file is being written */
    int failure;      /* the errno of a failure, or 0 */
};

/* Compresses `bytes` into the file. A `size` of 0 ends the zstd frame. */
static void compressor_write(struct compressor *compressor, const uint8_t *bytes, size_t size)
{
    uint8_t packed[CHUNK / 4];
    ZSTD_inBuffer in = {bytes, size, 0};
    for (size_t left = 1;
         compressor->state && !compressor->failure && (size ? in.pos < size : left != 0);) {
        ZSTD_outBuffer out = {packed, sizeof packed, 0};
        left =
            ZSTD_compressStream2(compressor->state, &out, &in, size ? ZSTD_e_continue : ZSTD_e_end);
        if (ZSTD_isError(left) || !write_all(compressor->file.fd, packed, out.pos))
            compressor->failure = ZSTD_isError(left) ? ENOMEM : errno;
    }
}

static void compressor_open(struct compressor *compressor, int folder, const char *name)
{
    if (folder < 0 || !new_file_open(&compressor->file, folder, name, 0600) ||
        !(compressor->state = ZSTD_createCCtx())) {
        compressor->failure = folder < 0 ? ENOENT : errno;
        return;
    }
    /* Use the fastest level, because the crashed process lingers for as long as this takes. */
    ZSTD_CCtx_setParameter(compressor->state, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor->state, ZSTD_c_checksumFlag, 1);
}

/* Commits the file even after a failure, because part of a core is still worth keeping. Returns
 * whether the file is whole. */
static bool compressor_close(struct compressor *compressor, const char *folder, const char *name,
                             const struct events *events)
{
    compressor_write(compressor, NULL, 0);
    if (compressor->state) {
        store_keep_older(compressor->file.folder, name, ".zst");
        if (!new_file_commit(&compressor->file))
            compressor->failure = errno;
    }
    ZSTD_freeCCtx(compressor->state);
    new_file_close(&compressor->file);
    if (compressor->failure)
        events_say(events, "the core could not be stored whole as %s/%s: %s; free some space there",
                   folder, name, strerror(compressor->failure));
    return !compressor->failure;
}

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
    AUTO_FREE char *name = text_format("core.%d.zst", settings->pid);
    struct compressor compressor = {.file.fd = -1};
    if (settings->keep_core)
        compressor_open(&compressor, folder, name);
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
        compressor_write(&compressor, chunk, (size_t)got);
        for (size_t i = 0; i < COUNT_OF(sinks); i++)
            if (sinks[i] >= 0 && !write_all(sinks[i], chunk, (size_t)got))
                close_indirect(&sinks[i]);
    }
    close_indirect(&sinks[0]);
    close_indirect(&sinks[1]);
    bool kept =
        !settings->keep_core || compressor_close(&compressor, settings->folder, name, events);
    return (!settings->next_handler || await_next_handler(settings->next_handler, next, events)) &&
           kept;
}
