/* While the kernel waits for its core to be read, the crashed process is still there. So the
 * profile comes from its memory, and the core need not be read at all. */
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/confine.h"
#include "cli/core_relay.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/series.h"
#include "target/spool.h"

/* Exit statuses of the child, beside those of the program. */
enum { CHILD_NO_JEMALLOC = 10, CHILD_NO_PROCESS = 11, STAT_EXIT_CODE = 52 };
#define PATIENCE_SECONDS 120.0

struct job {
    const struct options *options;
    int pid, folder;
    bool is_dumping;
    struct new_file result;
    struct confined child;
    int core_pipe, spool; /* -1 when the process itself is read */
};

static bool open_target(struct job *job, struct session *session, struct error *error)
{
    if (job->core_pipe < 0)
        return session_adopt_process(session, error);
    CLEANUP(stream_close) struct stream *stream = stream_open(job->core_pipe);
    CLEANUP(notes_free) note_vec notes = {0};
    if (!stream_peek(stream).len)
        _exit(CHILD_NO_PROCESS);
    if (!spool_core(stream, job->spool, NULL, &notes, error) ||
        !session_open_core(session, job->spool, error))
        return false;
    notes_copy(&session->target->notes, &notes);
    return true;
}

static bool capture_target(const struct job *job, struct session *session, struct capture *capture,
                           struct error *error)
{
    unsigned wants = series_wants(session);
    if (!wants || !job->is_dumping || job->core_pipe >= 0)
        return capture_take(session, wants ? wants : WANT_PROFILER, capture, error);
    *capture = (struct capture){0};
    capture_copy(session, wants, true);
    capture_walk(session, wants, capture);
    return true;
}

static _Noreturn void make_profile(struct job *job)
{
    struct locate_options where = job->options->locate;
    struct binary_cache binaries;
    struct session session;
    struct capture capture;
    struct profile profile;
    struct error error;
    close(job->folder);
    close(STDIN_FILENO);
    session_init(&session, &binaries, &(struct capture_options){.no_stop = true});
    if (job->core_pipe < 0 && !process_open_files(&session.process, job->pid))
        _exit(CHILD_NO_PROCESS);
    int signal = job->core_pipe < 0
                     ? (int)process_thread_stat(&session.process, job->pid, STAT_EXIT_CODE) & 0x7f
                     : 0;
    confine_self(&job->child, &where);

    if (!binary_cache_open(&binaries, &where, &error) || !open_target(job, &session, &error) ||
        !capture_target(job, &session, &capture, &error)) {
        /* A small core fits into the pipe, and then the process does not wait for us. */
        if (job->core_pipe < 0 && !process_has_same_image(&session.process))
            _exit(CHILD_NO_PROCESS);
        if (error.kind != ERROR_NO_JEMALLOC)
            say("no profile of process %d: %s", job->pid, error.message);
        _exit(error.kind == ERROR_NO_JEMALLOC ? CHILD_NO_JEMALLOC : STATUS_FAILED);
    }
    signal = signal ? signal : session.target->signal;
    if (signal || job->is_dumping)
        notes_add(&capture.notes, NOTE_FACT, "died: crashed%s%s", signal ? " with " : "",
                  signal ? signal_name(signal) : "");
    series_assemble(&session, &capture, true, &profile);
    if (!write_profile(job->result.fd, &profile)) {
        say("cannot write the profile of process %d: %s; free some space in %s", job->pid,
            strerror(errno), job->options->folder);
        _exit(STATUS_FAILED);
    }
    _exit(report_warnings(&profile.notes));
}

static int open_in_proc(int pid, const char *name, int flags)
{
    AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

/* Returns the child's exit status. */
static int await_child(struct job *job)
{
    AUTO_CLOSE int root = job->spool < 0 ? open_in_proc(job->pid, "root", O_PATH) : -1;
    int status = confine_serve(&job->child, root, PATIENCE_SECONDS);
    if (WIFEXITED(status) && WEXITSTATUS(status) != CONFINE_FAILED)
        return WEXITSTATUS(status);
    say("no profile of process %d: its reader %s; use --keep-core, and run heapinspect on the core",
        job->pid,
        WIFEXITED(status)             ? "could not give up its privileges"
        : WTERMSIG(status) == SIGKILL ? "was killed or timed out"
                                      : "crashed");
    return STATUS_FAILED;
}

static bool start_child(struct job *job, int other_end)
{
    if (!confine_fork(&job->child)) {
        say("no profile of process %d: cannot fork: %s; raise the limit on processes", job->pid,
            strerror(errno));
        return false;
    }
    if (!job->child.pid) {
        close_indirect(&other_end);
        make_profile(job);
    }
    return true;
}

static int read_process(struct job *job)
{
    close_indirect(&job->spool);
    return start_child(job, -1) ? await_child(job) : STATUS_FAILED;
}

/* Returns the end of a pipe into a child that reads the core, or -1. */
static int start_core_reader(struct job *job)
{
    int ends[2];
    job->spool = open_scratch(job->folder, ".", 0600);
    if (job->spool < 0 || pipe2(ends, O_CLOEXEC)) {
        say("no profile of process %d: cannot spool its core in %s: %s; free some space there",
            job->pid, job->options->folder, strerror(errno));
        return -1;
    }
    job->core_pipe = ends[0];
    if (!start_child(job, ends[1]))
        close_indirect(&ends[1]);
    close_indirect(&job->core_pipe);
    return ends[1];
}

static enum status finish(struct job *job, int outcome)
{
    if (outcome == CHILD_NO_PROCESS)
        say("no profile: process %d is gone, and there is no core on standard input; pass %%P in "
            "core_pattern",
            job->pid);
    if (outcome == CHILD_NO_JEMALLOC)
        fprintf(stderr, "heapinspect: no jemalloc in process %d, so there is no profile\n",
                job->pid);
    if (outcome != STATUS_COMPLETE && outcome != STATUS_PARTIAL)
        return STATUS_FAILED;
    keep_older_file(job->folder, job->result.name, ".pb.gz");
    if (!new_file_commit(&job->result)) {
        say("cannot write %s/%s: %s; check the folder", job->options->folder, job->result.name,
            strerror(errno));
        return STATUS_FAILED;
    }
    say("wrote %s/%s", job->options->folder, job->result.name);
    return (enum status)outcome;
}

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

static bool is_dumping_core(int pid)
{
    char status[STATUS_BYTES] = "";
    AUTO_CLOSE int folder = open_in_proc(pid, ".", O_PATH);
    if (folder >= 0)
        read_small_file(folder, "status", status, sizeof status);
    return keyed_number(status, "CoreDumping:", 10, 0);
}

enum status command_core_handler(const struct options *options, struct binary_cache *binaries)
{
    (void)binaries;
    struct job job = {.options = options, .result.fd = -1, .core_pipe = -1, .spool = -1};
    if (!options->folder || options->inputs.len != 1 || !parse_pid(options->inputs.at[0], &job.pid))
        return usage_error(options->command,
                           "give -d DIR and the PID (%%P in core_pattern), before any --then");
    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    AUTO_FREE char *name = text_format("heap.%d.final.pb.gz", job.pid);
    AUTO_CLOSE int folder = job.folder = open_output_folder(options->folder, 0700);
    bool can_write = folder >= 0 && new_file_open(&job.result, folder, name, 0600);
    if (folder >= 0 && !can_write)
        say("cannot write %s/%s: %s; free some space there", options->folder, name,
            strerror(errno));

    /* Unless it is dumping, the PID may by now be another process's, and the core is the truth. */
    job.is_dumping = is_dumping_core(job.pid);
    int outcome = !can_write       ? STATUS_FAILED
                  : job.is_dumping ? read_process(&job)
                                   : CHILD_NO_PROCESS;
    /* The profile is safe before the core is touched, whatever the next handler does. */
    bool needs_core = outcome == CHILD_NO_PROCESS;
    enum status status = needs_core ? STATUS_FAILED : finish(&job, outcome);
    int parser = needs_core ? start_core_reader(&job) : -1;
    uint64_t size;
    bool relayed = core_relay(options, job.pid, folder, parser, &size);
    if (parser >= 0) {
        outcome = await_child(&job);
        status = finish(&job, size ? outcome : read_process(&job));
    }
    close_indirect(&job.spool);
    new_file_close(&job.result);
    /* Most crashes are of programs without jemalloc, and are no failure of ours. */
    return !relayed ? STATUS_FAILED
           : outcome == CHILD_NO_JEMALLOC && (options->keep_core || options->program)
               ? STATUS_COMPLETE
               : status;
}
