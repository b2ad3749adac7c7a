#include "service/crash/handler.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/text.h"
#include "death/examine.h"
#include "report/assemble.h"
#include "report/death_findings.h"
#include "service/crash/confine.h"
#include "service/crash/core_start.h"
#include "service/crash/relay.h"
#include "service/last_report.h"
#include "service/store.h"
#include "snapshot/snapshot.h"
#include "target/spool.h"

/* The child exits with an `enum outcome`, with CONFINE_FAILED, or with one of these. */
enum { CHILD_NO_ALLOCATOR = 10, CHILD_NO_PROCESS = 11, CHILD_NO_HOLDERS = 12 };
/* A child that hangs must not keep the crashed process, and its memory, for ever. */
#define CHILD_TIMEOUT_SECONDS 120.0

struct job {
    const struct crash_settings *settings;
    const struct events *events;
    int pid, folder;
    bool is_dumping;     /* the process still exists, and waits for its core to be read */
    bool is_for_holders; /* `result` is the holders profile, and `reports` are open */
    int root;            /* the process's root folder, or -1 */
    struct new_file result, reports[REPORT_FILES];
    struct confined child;
    int core_pipe;  /* the child reads the core from this pipe; or -1 */
    int spool;      /* a scratch file for the core; -1 when the process itself is read */
    int core_start; /* the core's first bytes when the process itself is read; or -1 */
};

/* In the child: opens the process itself, or the core that an earlier child spooled, or the core
 * that arrives through the pipe. */
static bool open_target(struct job *job, struct session *session, struct error *error)
{
    if (job->spool < 0)
        return session_adopt_process(session, error);
    struct core_file spool = {.fd = job->spool};
    if (job->core_pipe < 0)
        return session_open_core(session, spool, error);
    CLEANUP(stream_close) struct stream *stream = stream_open(job->core_pipe);
    CLEANUP(notes_free) note_vec notes = {0};
    if (!stream_peek(stream).len)
        _exit(CHILD_NO_PROCESS);
    if (!spool_core(stream, &spool, NULL, &notes, error) ||
        !session_open_core(session, spool, error))
        return false;
    notes_copy(&session->target->notes, &notes);
    return true;
}

/* `core` is the one that tells of the signal. If it does not, a crash is assumed. */
static void note_death(const struct job *job, const struct target *core, int signal,
                       const struct death *death, note_vec *notes)
{
    bool has_crashed = death->kind || core->is_live || !core->threads.len;
    if (signal || job->is_dumping)
        notes_add_fact(notes, NOTE_DIED, "died", "%s%s%s", has_crashed ? "crashed" : "killed",
                       !signal       ? ""
                       : has_crashed ? " with "
                                     : " by ",
                       signal ? signal_name(signal) : "");
    AUTO_FREE char *sentence = death->kind ? death_sentence(death) : NULL;
    if (sentence)
        notes_add_fact(notes, NOTE_CAUSE, "cause", "%s", sentence);
}

/* This function and the next three run in the child, and return its exit status. */
static int write_result(const struct job *job, const struct events *events,
                        const struct profile *profile)
{
    if (store_write(job->result.fd, profile))
        return (int)events_warn(events, &profile->notes);
    events_say(events, "cannot write the profile of process %d: %s; free some space in %s",
               job->pid, strerror(errno), job->settings->folder);
    return OUTCOME_FAILED;
}

static int explain_failure(const struct job *job, const struct events *events,
                           const struct error *error)
{
    if (error->kind == ERROR_NO_ALLOCATOR)
        return CHILD_NO_ALLOCATOR;
    events_say(events, "no %s of process %d: %s", job->is_for_holders ? "report" : "profile",
               job->pid, error->message);
    return OUTCOME_FAILED;
}

static int write_report(struct job *job, const struct events *events, struct session *session)
{
    struct report_data data;
    struct error error;
    bool has_failed = false;
    AUTO_FREE char *core = job->settings->keep_core
                               ? text_format("%s/core.%d.zst", job->settings->folder, job->pid)
                               : NULL;
    if (!open_target(job, session, &error) ||
        !last_report_build(session, core, NULL, &data, &error))
        return explain_failure(job, events, &error);
    for (enum report_file which = 0; which < REPORT_FILES; which++)
        if (!last_report_write(&data, which, job->reports[which].fd)) {
            events_say(events, "cannot write the report of process %d: %s; free some space in %s",
                       job->pid, strerror(errno), job->settings->folder);
            has_failed = true;
        }
    last_report_say(&data, events);
    if (has_failed)
        return OUTCOME_FAILED;
    if (!data.has_graph)
        return CHILD_NO_HOLDERS;
    note_death(job, session->target, session->target->signal, &data.death, &data.paths.notes);
    return write_result(job, events, &data.paths);
}

static int write_profile(struct job *job, const struct events *events, struct session *session,
                         int signal)
{
    struct snapshot snapshot;
    struct profile profile;
    struct error error;
    bool is_taken = open_target(job, session, &error) &&
                    snapshot_take_best(session, FRUGAL_REQUEST, &snapshot, &error);
    /* A small core fits into the pipe, and then the process does not wait for us. */
    if (job->core_pipe < 0 && !process_has_same_image(&session->process))
        return CHILD_NO_PROCESS;
    if (!is_taken)
        return explain_failure(job, events, &error);
    struct core start;
    struct death death;
    struct examination examination;
    const struct target *core =
        core_start_open(&start, job->core_start) ? &start.target : session->target;
    struct death_source source = death_source_of(&session->scope, &session->heaps, core, false);
    death_examine(&source, &death, &examination);
    struct thread crashed =
        core->threads.len && !core->is_live ? core->threads.at[0] : (struct thread){0};
    note_death(job, core, signal ? signal : session->target->signal, &death, &snapshot.notes);
    snapshot_add_stack(session, &crashed);
    assemble_last_seen(session, &snapshot, &crashed, "");
    assemble_profile(session, &snapshot, &profile);
    return write_result(job, events, &profile);
}

/* The body of the child. It opens the process's files while it is still root, and then confines
 * itself before it parses anything from the target's memory. */
static _Noreturn void run_child(struct job *job)
{
    struct locate_options where = {0};
    struct events events;
    struct binary_cache binaries;
    struct session session;
    close(job->folder);
    close_indirect(&job->root);
    job->core_start = job->is_dumping && job->spool < 0 ? core_start_peek(STDIN_FILENO) : -1;
    close(STDIN_FILENO);
    session_init(&session, &binaries, 0);
    if (job->is_dumping && job->spool < 0)
        session_mark_dying(&session);
    if (job->spool < 0 && !process_open_files(&session.process, job->pid))
        _exit(CHILD_NO_PROCESS);
    int signal = job->spool < 0 ? process_exit_signal(&session.process) : 0;
    confine_self(&job->child, &where, &events);
    binary_cache_open(&binaries, &where, &(struct error){0});
    _exit(job->is_for_holders ? write_report(job, &events, &session)
                              : write_profile(job, &events, &session, signal));
}

static int open_in_proc(int pid, const char *name, int flags)
{
    AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

/* Serves the child until it ends. Returns its exit status, or says why it died and returns
 * OUTCOME_FAILED. */
static int await_child(struct job *job)
{
    int status = confine_serve(&job->child, job->root, CHILD_TIMEOUT_SECONDS, job->events);
    if (WIFEXITED(status) && WEXITSTATUS(status) != CONFINE_FAILED)
        return WEXITSTATUS(status);
    events_say(
        job->events,
        "no profile of process %d: its reader %s; use --keep-core, and run heapinspect on the core",
        job->pid,
        WIFEXITED(status)             ? "could not give up its privileges"
        : WTERMSIG(status) == SIGKILL ? "was killed or timed out"
                                      : "crashed");
    return OUTCOME_FAILED;
}

/* Forks the child, which closes `other_end` unless that is -1. Returns only in the parent. */
static bool start_child(struct job *job, int other_end)
{
    if (!confine_fork(&job->child)) {
        events_say(job->events,
                   "no profile of process %d: cannot fork: %s; raise the limit on processes",
                   job->pid, strerror(errno));
        return false;
    }
    if (!job->child.pid) {
        close_indirect(&other_end);
        run_child(job);
    }
    return true;
}

/* Has a child read the process's own memory, and returns the child's exit status. */
static int read_process(struct job *job)
{
    close_indirect(&job->spool);
    if (job->root < 0)
        job->root = open_in_proc(job->pid, "root", O_PATH);
    return start_child(job, -1) ? await_child(job) : OUTCOME_FAILED;
}

/* Starts a child that spools and reads the core. Returns the pipe to write the core into, or -1. */
static int start_core_reader(struct job *job)
{
    int ends[2];
    job->spool = open_scratch(job->folder, ".", 0600);
    if (job->spool < 0 || pipe2(ends, O_CLOEXEC)) {
        events_say(
            job->events,
            "no profile of process %d: cannot spool its core in %s: %s; free some space there",
            job->pid, job->settings->folder, strerror(errno));
        return -1;
    }
    job->core_pipe = ends[0];
    if (!start_child(job, ends[1]))
        close_indirect(&ends[1]);
    close_indirect(&job->core_pipe);
    return ends[1];
}

static bool commit_file(const struct job *job, struct new_file *file, const char *ending)
{
    store_keep_older(job->folder, file->name, ending);
    if (!new_file_commit(file)) {
        events_say(job->events, "cannot write %s/%s: %s; check the folder", job->settings->folder,
                   file->name, strerror(errno));
        return false;
    }
    events_say(job->events, "wrote %s/%s", job->settings->folder, file->name);
    return true;
}

/* Gives the child's files their names if its exit status, `outcome`, says that they were written.
 */
static enum outcome commit_result(struct job *job, int outcome)
{
    if (outcome == CHILD_NO_PROCESS)
        events_say(
            job->events,
            "no profile: process %d is gone, and there is no core on standard input; pass %%P in "
            "core_pattern",
            job->pid);
    if (outcome != OUTCOME_COMPLETE && outcome != OUTCOME_PARTIAL && outcome != CHILD_NO_HOLDERS)
        return OUTCOME_FAILED;
    bool is_whole = outcome == CHILD_NO_HOLDERS || commit_file(job, &job->result, ".pb.gz");
    for (enum report_file which = 0; job->is_for_holders && which < REPORT_FILES; which++)
        is_whole &= commit_file(job, &job->reports[which], last_report_ending(which));
    return !is_whole                     ? OUTCOME_FAILED
           : outcome == CHILD_NO_HOLDERS ? OUTCOME_PARTIAL
                                         : (enum outcome)outcome;
}

static bool is_dumping_core(int pid)
{
    char status[STATUS_BYTES] = "";
    AUTO_CLOSE int folder = open_in_proc(pid, ".", O_PATH);
    if (folder >= 0)
        read_small_file(folder, "status", status, sizeof status);
    return keyed_number(status, "CoreDumping:", 10, 0);
}

/* Opens a file that the next child will write. */
static bool open_result(struct job *job, struct new_file *file, const char *name)
{
    if (job->folder < 0)
        return false;
    if (new_file_open(file, job->folder, name, 0600))
        return true;
    events_say(job->events, "cannot write %s/%s: %s; free some space there", job->settings->folder,
               name, strerror(errno));
    return false;
}

/* Makes the next child write the report and the holders profile. Returns false if they are not
 * wanted, or their files cannot be opened. `outcome` is that of the final profile. */
static bool switch_to_holders(struct job *job, int outcome)
{
    if (!job->settings->writes_holders || outcome == CHILD_NO_ALLOCATOR)
        return false;
    new_file_close(&job->result);
    AUTO_FREE char *holders = store_holders_name(job->pid);
    job->is_for_holders = open_result(job, &job->result, holders);
    for (enum report_file which = 0; job->is_for_holders && which < REPORT_FILES; which++) {
        AUTO_FREE char *name = last_report_name(job->pid, which);
        job->is_for_holders = open_result(job, &job->reports[which], name);
    }
    return job->is_for_holders;
}

/* Standard input can be read only once, which leaves two routes.
 *
 * Usually the process is still dumping. One child then takes the profile from the process's memory,
 * and a second child builds the report from the core as it is relayed.
 *
 * If the process is gone (`needs_core`), the first child takes the profile from the relayed core,
 * and the second child reads the copy that the first has spooled. */
struct crash_result crash_handle(const struct crash_settings *settings, const struct events *events)
{
    struct job job = {.settings = settings,
                      .events = events,
                      .pid = settings->pid,
                      .result.fd = -1,
                      .reports = {{.fd = -1}, {.fd = -1}},
                      .root = -1,
                      .core_pipe = -1,
                      .spool = -1};
    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    AUTO_FREE char *name = store_final_name(job.pid);
    AUTO_CLOSE int folder = job.folder = store_open_folder(settings->folder, 0700, events);
    bool can_write = open_result(&job, &job.result, name);
    /* Step 1: take the profile from the process. Unless the process is dumping, its PID may by now
     * belong to another process, and only the core can be trusted. */
    job.is_dumping = is_dumping_core(job.pid);
    int outcome = !can_write       ? OUTCOME_FAILED
                  : job.is_dumping ? read_process(&job)
                                   : CHILD_NO_PROCESS;
    /* Commit the profile before the core is touched, so that it is safe whatever the next handler
     * does. */
    bool needs_core = outcome == CHILD_NO_PROCESS;
    enum outcome status = needs_core ? OUTCOME_FAILED : commit_result(&job, outcome);
    /* Step 2: relay the core, with a child reading it if the profile or the holders need it. The
     * holders always do, because only the core has every thread's registers. */
    int parser = needs_core || (can_write && switch_to_holders(&job, outcome))
                     ? start_core_reader(&job)
                     : -1;
    uint64_t size;
    bool relayed = relay_core(settings, events, folder, parser, &size);
    int holders = parser >= 0 && !needs_core ? await_child(&job) : OUTCOME_FAILED;
    /* Step 3: finish the route through the core. If standard input was empty, as when the handler
     * is run by hand, read the running process instead. */
    if (parser >= 0 && needs_core) {
        outcome = await_child(&job);
        status = commit_result(&job, size ? outcome : read_process(&job));
        if (size && switch_to_holders(&job, outcome) && start_child(&job, -1))
            holders = await_child(&job);
    }
    /* Step 4: combine the outcomes. */
    bool has_no_allocator = outcome == CHILD_NO_ALLOCATOR;
    if (job.is_for_holders) {
        enum outcome of_holders = commit_result(&job, holders);
        status = status == OUTCOME_COMPLETE ? of_holders : status;
    }
    for (enum report_file which = 0; which < REPORT_FILES; which++)
        new_file_close(&job.reports[which]);
    close_indirect(&job.spool);
    close_indirect(&job.root);
    new_file_close(&job.result);
    /* Most crashes are of programs without a known allocator, and are no failure of ours. */
    if (has_no_allocator && (settings->keep_core || settings->next_handler))
        status = OUTCOME_COMPLETE;
    return (struct crash_result){relayed ? status : OUTCOME_FAILED, has_no_allocator};
}
