#include "service/watch/watch.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "service/store.h"
#include "service/watch/kin.h"
#include "service/watch/last_profile.h"
#include "service/watch/launch.h"
#include "service/watch/readers.h"
#include "service/watch/scout.h"
#include "target/ptrace.h"

enum { RESERVED_STACK = 512 << 10, MOST_WARDS = 2048 };
#define LONGEST_WAIT 0.1
#define DOOMED_PATIENCE 0.25
/* In a group kill, the command's children die a moment after it. */
#define FAREWELL_SECONDS 0.3

struct tracer {
    struct watch watch;
    struct launch launch;
    bool is_parent; /* of the command, which is then waited for and gets our signals */
    VEC(struct ward *) wards;
    struct ward *named; /* by the user; it stays open after its death */
    size_t turn;        /* of the wards, for upkeep */
    struct kin kin;
    u32_vec writers;
    enum outcome outcome;
    sigset_t signals;
    double named_ended; /* when, or 0 */
    bool must_stop;     /* ourselves, for job control */
    bool has_refused;
};

/* Under the pressure that kills the target, a page fault of ours would wait until the target's
 * memory is gone. That needs a privilege, and is worth trying without. */
static void __attribute__((noinline)) lock_ourselves(void)
{
    char stack[RESERVED_STACK];
    explicit_bzero(stack, sizeof stack);
#ifndef __SANITIZE_ADDRESS__
    mlockall(MCL_CURRENT);
#endif
}

static void note_outcome(struct tracer *self, enum outcome outcome)
{
    self->outcome =
        self->outcome == OUTCOME_FAILED || outcome == OUTCOME_COMPLETE ? self->outcome : outcome;
}

static void note_end(struct tracer *self, int pid, int status)
{
    vec_each (writer, &self->writers) {
        if (*writer != (uint32_t)pid)
            continue;
        note_outcome(self, WIFEXITED(status) ? (enum outcome)WEXITSTATUS(status) : OUTCOME_FAILED);
        *writer = self->writers.at[--self->writers.len];
    }
    if (pid == self->watch.scout) {
        self->watch.scout = 0;
        events_say(self->watch.events, "warning: the process that takes the snapshots has died; "
                                       "the final profile is still watched for");
    }
}

static bool is_of_a_ward(const struct tracer *self, int tid)
{
    vec_each (ward, &self->wards)
        if (tid == (*ward)->pid || exit_trap_traces(&(*ward)->trap, tid))
            return true;
    return self->is_parent && tid == self->launch.pid;
}

/* As a container's first process, we inherit every orphan. A thread of a ward that is gone may have
 * been slow to stop. */
static void reap_others(struct tracer *self)
{
    for (siginfo_t info = {0}; !waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) &&
                               info.si_pid && !is_of_a_ward(self, info.si_pid);
         info.si_pid = 0) {
        struct thread_report report = thread_poll(info.si_pid);
        if (report.event != THREAD_GONE) {
            thread_detach(info.si_pid, report);
            return;
        }
        note_end(self, info.si_pid, report.wait_status);
    }
}

/* False if the user wants the watch to end. */
static bool handle_signal(struct tracer *self, const siginfo_t *info)
{
    int signal = info->si_signo;
    bool is_stop = signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
    if (signal == SIGCHLD && info->si_code > 0)
        return true;
    if (self->is_parent && !self->named->trap.reaped) {
        launch_forward(&self->launch, info);
        self->must_stop = is_stop || (self->must_stop && signal != SIGCONT);
    } else if (is_stop && !self->launch.pid) {
        events_say(self->watch.events, "not suspending, since the target's signals would wait for "
                                       "us; end the watch with Ctrl-C");
    }
    /* Beside a command, we end when it has. */
    return self->launch.pid ||
           (signal != SIGINT && signal != SIGTERM && signal != SIGHUP && signal != SIGQUIT);
}

/* The shell waits for us, not for the command, so we stop once the command has. */
static void follow_job_control(struct tracer *self)
{
    siginfo_t info = {0};
    if (!self->must_stop)
        return;
    char state = process_thread_state(&self->named->session.process, self->launch.pid);
    if (state != 'T' && state != 't')
        return;
    if (!waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) &&
        info.si_code == CLD_TRAPPED)
        return;
    self->must_stop = false;
    raise(SIGSTOP);
}

static void drop_ward(struct tracer *self, size_t index)
{
    struct ward *ward = vec_at(&self->wards, index);
    self->wards.at[index] = self->wards.at[--self->wards.len];
    if (ward != self->named) {
        ward_close(&ward);
        return;
    }
    series_leave(ward->series);
    ward->series = NULL;
    self->named_ended = clock_seconds();
}

/* The processes of a group kill reach their traps in any order. */
static void await_the_doomed(struct tracer *self)
{
    bool has_kill = false;
    vec_each (ward, &self->wards)
        has_kill |= ward_poll(*ward) && WTERMSIG((*ward)->trap.wait_status) == SIGKILL;
    double deadline = clock_seconds() + DOOMED_PATIENCE;
    for (size_t i = 0; has_kill && i < self->wards.len; i++) {
        struct ward *ward = self->wards.at[i];
        if (ward->was_awaited || ward->trap.dying || !exit_trap_is_armed(&ward->trap) ||
            !process_is_dying(&ward->session.process))
            continue;
        ward->was_awaited = true;
        while (!ward_poll(ward) && clock_seconds() < deadline)
            sleep_seconds(1e-4);
    }
}

/* The largest goes first: it is the likeliest cause, and its memory is what the others wait for. */
static size_t find_largest_dead(struct tracer *self)
{
    size_t largest = SIZE_MAX;
    uint64_t most = 0;
    for (size_t i = 0; i < self->wards.len; i++) {
        struct ward *ward = self->wards.at[i];
        if (!ward_poll(ward))
            continue;
        uint64_t resident = self->wards.len > 1 && ward->trap.dying
                                ? resident_of_pid((uint32_t)ward->trap.dying)
                                : 0;
        if (largest == SIZE_MAX || resident > most) {
            largest = i;
            most = resident;
        }
    }
    return largest;
}

static bool bury_one(struct tracer *self)
{
    size_t largest = find_largest_dead(self);
    if (largest != SIZE_MAX && self->wards.len > 1) {
        await_the_doomed(self);
        largest = find_largest_dead(self);
    }
    if (largest == SIZE_MAX)
        return false;
    struct ward *ward = self->wards.at[largest];
    int writer = 0;
    if (ward == self->named && self->launch.pid && launch_result(&self->launch) > 0)
        self->outcome = OUTCOME_FAILED;
    else
        note_outcome(self, last_profile_take(&self->watch, ward, &writer));
    if (writer)
        vec_push(&self->writers, (uint32_t)writer);
    drop_ward(self, largest);
    return true;
}

static void let_go_of_binaries(struct tracer *self)
{
    vec_each (ward, &self->wards)
        binary_cache_mark(&(*ward)->session.modules);
    if (self->named)
        binary_cache_mark(&self->named->session.modules);
    binary_cache_sweep(self->watch.binaries);
}

static void refuse_relative(struct tracer *self, const struct error *error)
{
    if (!self->has_refused)
        events_say(self->watch.events, "warning: a process is left out: %s", error->message);
    self->has_refused = true;
}

static void adopt_kin(struct tracer *self)
{
    AUTO_VEC u32_vec pids = {0};
    AUTO_VEC u32_vec found = {0};
    vec_each (ward, &self->wards)
        vec_push(&pids, (uint32_t)(*ward)->pid);
    kin_look(&self->kin, &self->watch, &pids, &found);
    vec_each (pid, &found) {
        struct error error;
        struct ward *ward =
            is_of_a_ward(self, (int)*pid) ? NULL : ward_open(&self->watch, (int)*pid, true, &error);
        if (ward) {
            vec_push(&self->wards, ward);
            /* A refusal comes again at its upkeep, which says why. */
            exit_trap_keep(&ward->trap, &error);
        } else if (!is_of_a_ward(self, (int)*pid) && resident_of_pid(*pid)) {
            refuse_relative(self, &error);
        }
    }
}

/* Returns when the next is due. One at a time, so that no signal waits for them all, and in turn,
 * so that none is starved. */
static double keep_wards(struct tracer *self)
{
    double next = clock_seconds() + LONGEST_WAIT;
    for (size_t left = self->wards.len; left; left--) {
        size_t i = self->turn++ % self->wards.len;
        struct ward *ward = self->wards.at[i];
        struct error error;
        bool is_hopeless = ward->series->is_hopeless && !settings_follow_many(self->watch.settings);
        if (!is_hopeless && clock_seconds() < ward->next_upkeep) {
            next = MIN(next, ward->next_upkeep);
            continue;
        }
        if (!is_hopeless && ward_keep(&self->watch, ward, &error)) {
            if (exit_trap_is_armed(&ward->trap))
                return 0;
            next = MIN(next, ward->next_upkeep);
            continue;
        }
        if (ward != self->named)
            refuse_relative(self, &error);
        else if (!is_hopeless)
            events_say(self->watch.events, "%s", error.message);
        note_outcome(self, ward == self->named ? OUTCOME_FAILED : OUTCOME_COMPLETE);
        drop_ward(self, i);
        return 0;
    }
    return next;
}

static bool is_over(const struct tracer *self)
{
    if (self->watch.settings->cgroup)
        return false;
    return !self->wards.len || (self->is_parent && self->named_ended > 0 &&
                                clock_seconds() > self->named_ended + FAREWELL_SECONDS);
}

/* False if the user ends it. */
static bool trace(struct tracer *self)
{
    bool follows_many = settings_follow_many(self->watch.settings);
    for (;;) {
        bool has_buried = false;
        while (bury_one(self))
            has_buried = true;
        if (has_buried)
            let_go_of_binaries(self);
        reap_others(self);
        if (follows_many)
            adopt_kin(self);
        if (is_over(self))
            return true;
        follow_job_control(self);
        double resumption = readers_resume(&self->watch), next = keep_wards(self);
        next = MIN(next, resumption);
        double wait =
            MAX((follows_many ? MIN(next, self->kin.next_look) : next) - clock_seconds(), 0);
        struct timespec timeout = seconds_timespec(self->must_stop ? MIN(wait, 0.01) : wait);
        siginfo_t info;
        if (sigtimedwait(&self->signals, &info, &timeout) > 0 && !handle_signal(self, &info))
            return false;
    }
}

/* Returns its wait status. It may still be running, if it could not be traced. */
static int await_command(struct tracer *self)
{
    struct exit_trap *trap = &self->named->trap;
    for (exit_trap_poll(trap); !trap->reaped; exit_trap_poll(trap)) {
        siginfo_t info;
        if (trap->dying)
            exit_trap_release(trap);
        else if (sigtimedwait(&self->signals, &info, &(struct timespec){0, 50000000}) > 0)
            handle_signal(self, &info);
        reap_others(self);
        follow_job_control(self);
    }
    return trap->wait_status;
}

/* The wards that are left go on meanwhile, and one that dies still gets its profile. */
static void await_writers(struct tracer *self)
{
    for (reap_others(self); self->writers.len; reap_others(self)) {
        siginfo_t info;
        if (!bury_one(self))
            sigtimedwait(&self->signals, &info, &(struct timespec){0, 20000000});
    }
}

static void block_signals(struct tracer *self, sigset_t *before)
{
    static const int our_own[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    sigfillset(&self->signals);
    sigdelset(&self->signals, thread_timer_signal());
    for (size_t i = 0; i < COUNT_OF(our_own); i++)
        sigdelset(&self->signals, our_own[i]);
    sigprocmask(SIG_SETMASK, &self->signals, before);
}

/* Each ward takes a descriptor. The command has the limit that it would have had. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){MAX(files.rlim_cur, MIN(files.rlim_max, 4 * MOST_WARDS)),
                                   files.rlim_max});
}

static bool start(struct tracer *self, struct error *error)
{
    struct watch *watch = &self->watch;
    const struct watch_settings *settings = watch->settings;
    sigset_t before;
    block_signals(self, &before);
    if (settings->command &&
        !launch_prepare(&self->launch, settings, &before, watch->events, error))
        return false;
    self->is_parent = settings->command && !settings->steps_aside;
    /* Were it ignored, the kernel would not tell us of stops, and would reap the command itself. */
    signal(SIGCHLD, SIG_DFL);
    allow_many_files();
    lock_ourselves();
    if (!(watch->shared = series_open_register(settings_follow_many(settings) ? MOST_WARDS : 1)))
        return fail(error, "there is no memory to share with a second process; raise the limit");
    if (!settings->cgroup) {
        if (!(self->named = ward_open(watch, settings->command ? self->launch.pid : settings->pid,
                                      false, error)))
            return false;
        vec_push(&self->wards, self->named);
        if (!settings->command && !exit_trap_keep(&self->named->trap, error))
            return false;
    }
    struct shelf shelf = {.settings = settings, .events = watch->events, .folder = watch->folder};
    if ((watch->scout = scout_start(watch->shared, shelf, watch->binaries)) < 0)
        return fail(error, "cannot start a second process: %s; raise the limit on processes",
                    strerror(errno));
    watch->binaries->locator.is_offline = true;
    set_oom_score(-1000);
    if (settings->command) {
        /* A command that cannot be traced must still run; the loop says why. */
        launch_await_command(&self->launch);
        ward_keep(watch, self->named, &(struct error){0});
        launch_open_gate(&self->launch);
    } else if (self->named) {
        char name[THREAD_NAME_BYTES + 1] = "";
        read_small_file(self->named->session.process.folder, "comm", name, sizeof name);
        events_say(watch->events, "watching process %d (%.*s)%s", self->named->pid,
                   (int)strcspn(name, "\n"), name,
                   settings->follows_children ? " and its children" : "");
    }
    return true;
}

static struct watch_result finish(struct tracer *self, bool was_interrupted)
{
    struct watch_result result = {.ran_command = self->is_parent};
    scout_stop(&self->watch.scout);
    if (was_interrupted && self->named && self->named_ended <= 0)
        events_say(self->watch.events, "stopped watching; process %d runs on", self->named->pid);
    if (self->is_parent && self->named)
        result.wait_status = await_command(self);
    await_writers(self);
    if (self->is_parent && self->wards.len)
        events_say(self->watch.events,
                   "the command has ended, and leaves %zu of its children unwatched; with --exec, "
                   "the watch goes on for them",
                   self->wards.len);
    result.outcome = was_interrupted ? OUTCOME_COMPLETE : self->outcome;
    return result;
}

struct watch_result watch_run(const struct watch_settings *settings, struct binary_cache *binaries,
                              const struct events *events)
{
    struct watch_result result = {.outcome = OUTCOME_FAILED};
    AUTO_CLOSE int folder = store_open_folder(settings->folder, 0777, events);
    if (folder < 0)
        return result;
    struct tracer self = {.watch = {.settings = settings,
                                    .events = events,
                                    .binaries = binaries,
                                    .folder = folder,
                                    .last_writer = -1}};
    struct error error;
    page_cache_init(&self.watch.reserve, NULL);
    if (start(&self, &error))
        result = finish(&self, !trace(&self));
    else
        events_say(events, "%s", error.message);
    vec_each (ward, &self.wards)
        if (*ward != self.named)
            ward_close(ward);
    ward_close(&self.named);
    vec_free(&self.wards);
    vec_free(&self.writers);
    kin_free(&self.kin);
    page_cache_free(&self.watch.reserve);
    close_indirect(&self.watch.last_writer);
    return result;
}
