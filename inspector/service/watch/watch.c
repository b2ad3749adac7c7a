#include "service/watch/watch.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/files.h"
#include "service/store.h"
#include "service/watch/last_profile.h"
#include "service/watch/launch.h"
#include "target/ptrace.h"

enum { FEWEST_RESERVED_PAGES = 2048, MOST_RESERVED_PAGES = 1 << 16, RESERVED_STACK = 512 << 10 };
#define FIRST_RETRY 0.004
#define STEADY_UPKEEP 1.0
/* A program needs a moment to load its allocator and make its first allocation. */
#define START_UP_GRACE 0.5

struct watcher {
    struct watch watch;
    struct launch launch;
    sigset_t signals;
    double next_upkeep, retry, image_seen;
    uint64_t image;
    size_t reserved_pages;
    bool has_spoken; /* of this program's profiler */
    bool must_stop;  /* ourselves, for job control */
};

/* Under the pressure that kills the target, a page fault of ours would wait until the target's
 * memory is gone. Each step needs a privilege, and is worth trying without. */
static void __attribute__((noinline)) protect_ourselves(void)
{
    char stack[RESERVED_STACK];
    explicit_bzero(stack, sizeof stack);
#ifndef __SANITIZE_ADDRESS__
    mlockall(MCL_CURRENT);
#endif
    AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0)
        write_all(score, "-1000", 5);
}

static void reserve_memory(struct watcher *self)
{
    thread_board_reserve(&self->watch.series->threads, &self->watch.session);
    size_t pages = self->watch.series->pages, needed = MIN(pages, MOST_RESERVED_PAGES / 2);
    if (self->reserved_pages > needed + needed / 2)
        return;
    self->reserved_pages = MAX(2 * needed, FEWEST_RESERVED_PAGES);
    page_cache_reserve(&self->watch.session.cache, self->reserved_pages);
}

static bool has_something_to_read(const struct session *session)
{
    return session_is_profiling(session) || session_has_census(session);
}

/* False if there is nothing to watch. */
static bool speak_of_profiler(struct watcher *self)
{
    struct session *session = &self->watch.session;
    struct error why;
    bool may_be_starting =
        clock_seconds() - self->image_seen < START_UP_GRACE &&
        (!session->heaps.len || session->heaps.at[0]->profiling >= PROFILING_NOT_STARTED);
    if (self->has_spoken || may_be_starting || session_is_profiling(session))
        return true;
    self->has_spoken = true;
    session_explain_no_profile(session, &why);
    if (session_has_census(session))
        events_say(self->watch.events,
                   "warning: the snapshots will be a census without stacks, because %s",
                   why.message);
    else if (self->launch.pid && why.kind == ERROR_NO_ALLOCATOR)
        events_say(self->watch.events, "warning: %s has no %s and so no profiler; %s",
                   session->target->name, allocator_with_profiler()->name,
                   self->watch.settings->preload
                       ? "check that the library of --preload is installed, and that the program "
                         "is not static"
                       : "add --preload, or if it is a script, have it exec the program");
    else
        events_say(self->watch.events, "%s%s",
                   self->launch.pid || session->heaps.len ? "warning: " : "", why.message);
    return self->launch.pid || session->heaps.len || self->watch.series->newest;
}

/* Keeps the layout, the binaries and the reserve ready for a death at any moment. */
static bool do_upkeep(struct watcher *self)
{
    struct watch *watch = &self->watch;
    struct session *session = &watch->session;
    struct error error;
    if (!exit_trap_keep(&watch->trap, &error)) {
        events_say(self->watch.events, "%s", error.message);
        return false;
    }
    oom_watch_update(&watch->oom, &session->process);
    reserve_memory(self);
    bool has_started = !self->launch.pid || !launch_result(&self->launch);
    bool is_ready = has_something_to_read(session) && session_is_proved(session) &&
                    process_has_same_image(&session->process);
    if (has_started && !is_ready && session_refresh(session, &error)) {
        if (session->process.image != self->image) {
            self->image = session->process.image;
            self->image_seen = clock_seconds();
            self->retry = FIRST_RETRY;
            self->has_spoken = false;
        }
        session_hold_binaries(session);
        binary_cache_rest(session->binaries);
        is_ready = has_something_to_read(session) && session_is_proved(session);
    }
    self->retry = is_ready ? STEADY_UPKEEP : MIN(self->retry * 1.5, STEADY_UPKEEP);
    self->next_upkeep =
        clock_seconds() + (exit_trap_is_armed(&watch->trap) ? self->retry : FIRST_RETRY / 4);
    if (clock_seconds() < self->image_seen + START_UP_GRACE)
        self->next_upkeep = MIN(self->next_upkeep, self->image_seen + START_UP_GRACE);
    return !self->image || speak_of_profiler(self);
}

/* As a container's first process, we inherit every orphan. */
static void reap_others(struct watcher *self)
{
    struct watch *watch = &self->watch;
    for (siginfo_t info = {0}; !waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) && info.si_pid;
         info.si_pid = 0) {
        if (info.si_pid == watch->pid || exit_trap_traces(&watch->trap, info.si_pid) ||
            info.si_code == CLD_TRAPPED)
            return;
        waitpid(info.si_pid, NULL, WNOHANG);
        if (info.si_pid == watch->series->pid) {
            watch->series->pid = 0;
            events_say(
                self->watch.events,
                "warning: the process that takes the snapshots has died; the final profile is "
                "still watched for");
        }
    }
}

/* False if the user wants the watch to end. */
static bool handle_signal(struct watcher *self, const siginfo_t *info)
{
    int signal = info->si_signo;
    bool is_stop = signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
    if (signal == SIGCHLD && info->si_code > 0) {
        reap_others(self);
    } else if (self->launch.pid) {
        launch_forward(&self->launch, info);
        self->must_stop = is_stop || (self->must_stop && signal != SIGCONT);
    } else if (is_stop) {
        events_say(
            self->watch.events,
            "not suspending, since the target's signals would wait for us; end the watch with "
            "Ctrl-C");
    }
    return self->launch.pid ||
           (signal != SIGINT && signal != SIGTERM && signal != SIGHUP && signal != SIGQUIT);
}

/* The shell waits for us, not for the command, so we stop once the command has. */
static void follow_job_control(struct watcher *self)
{
    siginfo_t info = {0};
    const struct process *process = &self->watch.session.process;
    if (!self->must_stop)
        return;
    char state = process_thread_state(process, self->launch.pid);
    if (state != 'T' && state != 't')
        return;
    if (!waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) &&
        info.si_code == CLD_TRAPPED)
        return;
    self->must_stop = false;
    raise(SIGSTOP);
}

enum ending { TARGET_DIED, INTERRUPTED, GAVE_UP };

static enum ending wait_for_death(struct watcher *self)
{
    struct watch *watch = &self->watch;
    for (;;) {
        exit_trap_poll(&watch->trap);
        bool is_armed = exit_trap_is_armed(&watch->trap);
        if (watch->trap.dying || watch->trap.reaped ||
            (!is_armed && process_has_ended(&watch->session.process)))
            return TARGET_DIED;
        follow_job_control(self);
        if (watch->trap.saw_exec)
            self->retry = FIRST_RETRY;
        if ((watch->trap.saw_exec || !is_armed || clock_seconds() >= self->next_upkeep) &&
            !do_upkeep(self))
            return GAVE_UP;
        watch->trap.saw_exec = false;

        siginfo_t info;
        double wait = MAX(self->next_upkeep - clock_seconds(), 0);
        struct timespec timeout = seconds_timespec(self->must_stop ? MIN(wait, 0.01) : wait);
        if (sigtimedwait(&self->signals, &info, &timeout) > 0 && !handle_signal(self, &info))
            return INTERRUPTED;
    }
}

/* Returns its wait status. It may still be running, if it could not be traced. */
static int await_command(struct watcher *self)
{
    struct exit_trap *trap = &self->watch.trap;
    for (exit_trap_poll(trap); !trap->reaped; exit_trap_poll(trap)) {
        siginfo_t info;
        if (trap->dying)
            exit_trap_release(trap);
        else if (sigtimedwait(&self->signals, &info, &(struct timespec){0, 50000000}) > 0)
            handle_signal(self, &info);
        follow_job_control(self);
    }
    return trap->wait_status;
}

static void block_signals(struct watcher *self, sigset_t *before)
{
    static const int our_own[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    sigfillset(&self->signals);
    sigdelset(&self->signals, thread_timer_signal());
    for (size_t i = 0; i < COUNT_OF(our_own); i++)
        sigdelset(&self->signals, our_own[i]);
    sigprocmask(SIG_SETMASK, &self->signals, before);
}

static bool start(struct watcher *self, struct binary_cache *binaries, struct error *error)
{
    struct watch *watch = &self->watch;
    const struct watch_settings *settings = watch->settings;
    sigset_t before;
    block_signals(self, &before);
    if (settings->command && !launch_prepare(&self->launch, settings, &before, error))
        return false;
    /* Were it ignored, the kernel would not tell us of stops, and would reap the command itself. */
    signal(SIGCHLD, SIG_DFL);
    if (!process_open(&watch->session.process, settings->command ? self->launch.pid : settings->pid,
                      error))
        return false;
    watch->pid = watch->session.process.target.pid;
    watch->trap = (struct exit_trap){.process = &watch->session.process, .wait_status = -1};
    if (!settings->command && !exit_trap_keep(&watch->trap, error))
        return false;
    if (!(watch->series =
              series_start(settings, binaries, watch->events, watch->pid, watch->folder)))
        return fail(error, "cannot start a second process: %s; raise the limit on processes",
                    strerror(errno));
    protect_ourselves();
    session_adopt_process(&watch->session, &(struct error){0});
    if (settings->command) {
        /* A command that cannot be traced must still run; the loop says why. */
        exit_trap_keep(&watch->trap, &(struct error){0});
        reserve_memory(self);
        launch_open_gate(&self->launch);
    }
    return true;
}

static struct watch_result watch_target(struct watcher *self)
{
    struct watch *watch = &self->watch;
    if (!self->launch.pid)
        events_say(self->watch.events, "watching process %d (%s)", watch->pid,
                   watch->session.target->name);
    enum ending ending = wait_for_death(self);
    struct watch_result result = {.outcome =
                                      ending == INTERRUPTED ? OUTCOME_COMPLETE : OUTCOME_FAILED,
                                  .ran_command = self->launch.pid};
    int failure = self->launch.pid ? launch_result(&self->launch) : 0;
    if (failure > 0)
        events_say(self->watch.events, "cannot run %s: %s; check its path and its permissions",
                   watch->settings->command[0], strerror(failure));
    else if (ending == TARGET_DIED)
        result.outcome = last_profile_take(watch);
    else if (ending == INTERRUPTED)
        events_say(self->watch.events, "stopped watching; process %d runs on", watch->pid);
    if (self->launch.pid)
        result.wait_status = await_command(self);
    series_stop(watch->series);
    return result;
}

struct watch_result watch_run(const struct watch_settings *settings, struct binary_cache *binaries,
                              const struct events *events)
{
    struct watch_result result = {.outcome = OUTCOME_FAILED};
    AUTO_CLOSE int folder = store_open_folder(settings->folder, 0777, events);
    if (folder < 0)
        return result;
    struct watcher self = {.watch = {.settings = settings, .events = events, .folder = folder},
                           .retry = FIRST_RETRY};
    struct error error;
    session_init(
        &self.watch.session, binaries,
        &(struct capture_options){.hold = HOLD_NEVER, .assumed_period = settings->assumed_period});
    if (start(&self, binaries, &error))
        result = watch_target(&self);
    else
        events_say(events, "%s", error.message);
    session_close(&self.watch.session);
    return result;
}
