#include "service/watch/writer.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/available_memory.h"
#include "base/text.h"
#include "service/last_report.h"
#include "service/store.h"
#include "service/watch/last_profile.h"
#include "snapshot/last_session.h"
#include "target/core_writer.h"

/* A report may take this share of the memory that is left, since the service may be restarting. */
#define MEMORY_SHARE 0.75

static void await_end_of(int pipe)
{
    (void)!read(pipe, &(char){0}, 1);
}

static bool has_copy(const struct tracee *tracee)
{
    return tracee->copy && tracee->copy->is_usable;
}

static void adopt_copy(struct tracee *tracee)
{
    struct session *session = &tracee->session;
    if (session->target->is_last_copy)
        return;
    notes_add_fact(&session->target->notes, NOTE_DIED, "died", "%s", tracee->remains.ending.text);
    session_adopt_last_copy(session, tracee->copy, &tracee->trap.last,
                            WTERMSIG(tracee->trap.wait_status));
}

static enum outcome write_profile(const struct watch *watch, struct tracee *tracee)
{
    binary_cache_go_online(watch->binaries, &tracee->session.modules);
    if (tracee->remains.awaits_census) {
        adopt_copy(tracee);
        last_profile_take(tracee);
        tracee->remains.has_warned = tracee->remains.has_snapshot;
    }
    if (tracee->remains.has_snapshot)
        return last_profile_write(watch, tracee);
    last_profile_explain_lack(watch, tracee);
    return OUTCOME_FAILED;
}

void writer_point_to_holders(const struct watch *watch, int pid, const char *when)
{
    AUTO_FREE char *name = store_holders_name(pid);
    if (watch->settings->writes_holders && !faccessat(watch->folder, name, F_OK, 0))
        events_say(watch->events, "what held the memory of process %d%s is in %s/%s", pid, when,
                   watch->settings->folder, name);
}

/* Returns the core's path, which the caller frees, or null if it is not kept whole. */
static char *keep_core(const struct watch *watch, const struct tracee *tracee)
{
    struct zstd_file file;
    store_open_core(&file, watch->folder, tracee->pid);
    char *path = text_format("%s/%s", watch->settings->folder, file.file.name);
    core_write(tracee->session.target, &tracee->copy->pages, &file);
    if (store_close_core(&file, watch->settings->folder, watch->events)) {
        events_say(watch->events, "wrote %s", path);
        return path;
    }
    alloc_free(path);
    return NULL;
}

static void store_file(const struct watch *watch, int pid, const struct report_data *data,
                       enum report_file which)
{
    AUTO_FREE char *name = last_report_name(pid, which);
    CLEANUP(new_file_close) struct new_file file;
    bool is_written =
        new_file_open(&file, watch->folder, name, 0666) && last_report_write(data, which, file.fd);
    if (is_written)
        store_keep_older(watch->folder, name, last_report_ending(which));
    if (is_written && new_file_commit(&file))
        events_say(watch->events, "wrote %s/%s", watch->settings->folder, name);
    else
        events_say(watch->events, "cannot write %s/%s: %s; only the sentences below are left of it",
                   watch->settings->folder, name, strerror(errno));
}

static void write_report(const struct watch *watch, struct tracee *tracee, const char *core,
                         const char *why_no_graph)
{
    CLEANUP(report_data_free) struct report_data data = {0};
    struct error error;
    bool is_built = last_report_build(&tracee->session, core, why_no_graph, &data, &error);
    if (!is_built)
        events_say(watch->events, "no report of process %d: %s", tracee->pid, error.message);
    bool has_holders = is_built && data.has_graph &&
                       store_holders(watch->folder, tracee->pid, &data.paths) == HOLDERS_WRITTEN;
    for (enum report_file which = 0; is_built && which < REPORT_FILES; which++)
        store_file(watch, tracee->pid, &data, which);
    store_trim(watch->folder, watch->settings->max_bytes);
    writer_point_to_holders(watch, tracee->pid, has_holders ? "" : " a little earlier");
    vec_each (note, &data.notes)
        if (!tracee->remains.has_warned &&
            (note->level == LEVEL_PARTIAL || note->code == NOTE_APPROXIMATE))
            events_say(watch->events, "%s%s", note_prefix(note->level), note->text);
    last_report_say(&data, watch->events);
}

static int give_up(void *context)
{
    (void)context;
    return EXIT_FAILURE;
}

/* The graph is built in a child, so that a report without it can follow if memory runs out. */
static void report_within_limits(const struct watch *watch, struct tracee *tracee, const char *core)
{
    int status = -1, pid = fork();
    if (!pid) {
        set_oom_score(1000);
        available_memory_restrict(MEMORY_SHARE);
        alloc_set_last_resort((struct last_resort){give_up, NULL});
        write_report(watch, tracee, core, NULL);
        _exit(EXIT_SUCCESS);
    }
    if (pid > 0)
        waitpid(pid, &status, 0);
    if (status)
        write_report(watch, tracee, core,
                     "the watch had too little memory for the graph of objects; give it more, or "
                     "add --keep-core and run 'heapinspect report' on the core elsewhere");
}

static void write_rest(const struct watch *watch, struct tracee *tracee)
{
    if (!has_copy(tracee))
        return;
    snapshot_free(&tracee->remains.snapshot);
    adopt_copy(tracee);
    AUTO_FREE char *core = watch->settings->keeps_core ? keep_core(watch, tracee) : NULL;
    if (watch->settings->writes_holders)
        report_within_limits(watch, tracee, core);
}

enum outcome writer_run_here(struct watch *watch, struct tracee *tracee)
{
    await_end_of(watch->last_profile);
    enum outcome outcome = write_profile(watch, tracee);
    await_end_of(watch->last_report);
    write_rest(watch, tracee);
    watch->binaries->locator.is_offline = true;
    return outcome;
}

static _Noreturn void run_writer(struct watch *watch, struct tracee *tracee, int profile_done)
{
    prctl(PR_SET_NAME, WRITER_NAME);
    set_oom_score(0);
    await_end_of(watch->last_profile);
    enum outcome outcome = write_profile(watch, tracee);
    close(profile_done);
    if (has_copy(tracee))
        await_end_of(watch->last_report);
    write_rest(watch, tracee);
    _exit((int)outcome);
}

/* Makes `*last` the pipe that the new writer holds open, if `is_held`. */
static void pass_on(int *last, int ends[2], bool is_held)
{
    close_indirect(&ends[1]);
    close_indirect(is_held ? last : &ends[0]);
    *last = is_held ? ends[0] : *last;
}

int writer_start(struct watch *watch, struct tracee *tracee)
{
    int profile[2] = {-1, -1}, report[2] = {-1, -1};
    page_cache_share(&tracee->session.cache, true);
    int pid = pipe2(profile, O_CLOEXEC) || pipe2(report, O_CLOEXEC) ? -1 : fork();
    if (!pid)
        run_writer(watch, tracee, profile[1]);
    page_cache_share(&tracee->session.cache, false);
    pass_on(&watch->last_profile, profile, pid > 0);
    pass_on(&watch->last_report, report, pid > 0 && has_copy(tracee));
    /* The reserve is now shared with the writer and would fault on the next write, so have it made
     * anew. */
    watch->reserved_pages = 0;
    return pid;
}
