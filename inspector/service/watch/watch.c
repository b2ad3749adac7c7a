#include "service/watch/watch.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/text.h"
#include "service/store.h"
#include "service/watch/readers.h"
#include "service/watch/snapshotter.h"
#include "service/watch/tracer.h"

/* RESERVED_STACK is how much of our stack is touched in advance, so that taking a final profile
 * causes no page fault. MAX_TRACEES bounds the shared memory and the descriptors of a watch. */
enum { RESERVED_STACK = 512 << 10, MAX_TRACEES = 2048 };
/* How long to go on after the command has died. When a whole group is killed, the command's
 * children die a moment after it. */
#define LINGER_SECONDS 0.3

/* Locks our pages into memory. Under the pressure that kills the target, a page fault of ours would
 * wait until the target's memory is gone. Locking needs a privilege, and the watch goes on without
 * it. */
static void __attribute__((noinline)) lock_ourselves(void)
{
    char stack[RESERVED_STACK];
    explicit_bzero(stack, sizeof stack);
#ifndef __SANITIZE_ADDRESS__
    mlockall(MCL_CURRENT);
#endif
}

static bool is_over(const struct tracer *self)
{
    if (settings_are_open_ended(self->watch.settings) || self->watch.copying)
        return false;
    return !self->tracees.len || (self->is_parent && self->named_ended > 0 &&
                                  clock_seconds() > self->named_ended + LINGER_SECONDS);
}

/* The tracer's main loop. Returns true when nothing is left to watch, or false if the user
 * interrupts. */
static bool trace(struct tracer *self)
{
    bool follows_many = settings_follow_many(self->watch.settings);
    for (;;) {
        bool has_handled_exit = false;
        while (tracer_handle_exit(self))
            has_handled_exit = true;
        if (has_handled_exit)
            tracer_release_binaries(self);
        tracer_reap_others(self);
        if (follows_many)
            tracer_add_discovered(self);
        if (is_over(self))
            return true;
        tracer_follow_job_control(self);
        double resumption = readers_resume(&self->watch), next = tracer_maintain_tracees(self);
        next = MIN(next, resumption);
        double wait =
            MAX((follows_many ? MIN(next, self->discovery.next_scan) : next) - clock_seconds(), 0);
        struct timespec timeout =
            seconds_timespec(self->must_stop || self->watch.copying ? MIN(wait, 0.005) : wait);
        siginfo_t info;
        if (sigtimedwait(&self->signals, &info, &timeout) > 0 && !tracer_handle_signal(self, &info))
            return false;
    }
}

/* Waits for the command to end, and returns its wait status. The command may still be running here
 * if it could not be traced. */
static int await_command(struct tracer *self)
{
    struct exit_trap *trap = &self->named->trap;
    for (exit_trap_poll(trap); !trap->reaped; exit_trap_poll(trap)) {
        siginfo_t info;
        if (trap->dying)
            exit_trap_release(trap);
        else if (sigtimedwait(&self->signals, &info, &(struct timespec){0, 50000000}) > 0)
            tracer_handle_signal(self, &info);
        tracer_reap_others(self);
        tracer_follow_job_control(self);
    }
    return trap->wait_status;
}

/* Waits for the processes that write final profiles. The remaining tracees run on meanwhile, and
 * one that dies still gets its profile. */
static void await_writers(struct tracer *self)
{
    for (tracer_reap_others(self); self->writers.len || self->watch.copying;
         tracer_reap_others(self)) {
        siginfo_t info;
        if (!tracer_handle_exit(self))
            sigtimedwait(&self->signals, &info, &(struct timespec){0, 20000000});
    }
}

/* Raises our limit on descriptors, since each tracee needs some. This comes after the fork, so that
 * the command keeps the original limit. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){MAX(files.rlim_cur, MIN(files.rlim_max, 6 * MAX_TRACEES)),
                                   files.rlim_max});
}

/* Starts the command or attaches to the process, and starts the snapshotter. */
static bool start(struct tracer *self, struct error *error)
{
    struct watch *watch = &self->watch;
    const struct watch_settings *settings = watch->settings;
    sigset_t before;
    tracer_block_signals(self, &before);
    if (settings->command &&
        !launch_prepare(&self->launch, settings, &before, watch->events, error))
        return false;
    self->is_parent = settings->command && !settings->steps_aside;
    /* If SIGCHLD were ignored, the kernel would not tell us of stops, and would reap the command
     * itself. */
    signal(SIGCHLD, SIG_DFL);
    allow_many_files();
    lock_ourselves();
    if (!(watch->shared = slot_table_create(settings_follow_many(settings) ? MAX_TRACEES : 1)))
        return fail(error, "there is no memory to share with a second process; raise the limit");
    if (!settings_are_open_ended(settings)) {
        if (!(self->named = tracee_open(watch, settings->command ? self->launch.pid : settings->pid,
                                        false, error)))
            return false;
        vec_push(&self->tracees, self->named);
        if (!settings->command && !exit_trap_keep(&self->named->trap, error))
            return false;
    }
    struct output_dir output_dir = {
        .settings = settings, .events = watch->events, .folder = watch->folder};
    if ((watch->snapshotter = snapshotter_start(watch->shared, output_dir, watch->binaries)) < 0)
        return fail(error, "cannot start a second process: %s; raise the limit on processes",
                    strerror(errno));
    watch->binaries->locator.is_offline = true;
    set_oom_score(-1000);
    if (settings->command) {
        /* A command that cannot be traced must still run; the loop says why. */
        launch_await_command(&self->launch);
        tracee_maintain(watch, self->named, &(struct error){0});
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
    snapshotter_stop(&self->watch.snapshotter);
    if (was_interrupted && self->named && self->named_ended <= 0)
        events_say(self->watch.events, "stopped watching; process %d runs on", self->named->pid);
    if (self->is_parent && self->named)
        result.wait_status = await_command(self);
    await_writers(self);
    if (self->is_parent && self->tracees.len)
        events_say(self->watch.events,
                   "the command has ended, and leaves %zu of its children unwatched; with --exec, "
                   "the watch goes on for them",
                   self->tracees.len);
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
                                    .last_profile = -1,
                                    .last_report = -1}};
    struct error error;
    page_cache_init(&self.watch.reserve, NULL);
    sem_init(&self.watch.turn, 0, 1);
    if (start(&self, &error))
        result = finish(&self, !trace(&self));
    else
        events_say(events, "%s", error.message);
    vec_each (tracee, &self.tracees)
        if (*tracee != self.named)
            tracee_close(tracee);
    tracee_close(&self.named);
    vec_free(&self.tracees);
    vec_free(&self.writers);
    discovery_free(&self.discovery);
    page_cache_free(&self.watch.reserve);
    close_indirect(&self.watch.last_profile);
    close_indirect(&self.watch.last_report);
    sem_destroy(&self.watch.turn);
    return result;
}
