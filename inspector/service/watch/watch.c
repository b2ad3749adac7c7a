#include "service/watch/watch.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/text.h"
#include "service/store.h"
#include "service/watch/readers.h"
#include "service/watch/scout.h"
#include "service/watch/tracer.h"

enum { RESERVED_STACK = 512 << 10, MAX_WARDS = 2048 };
/* In a group kill, the command's children die a moment after it. */
#define FAREWELL_SECONDS 0.3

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
        while (tracer_bury_one(self))
            has_buried = true;
        if (has_buried)
            tracer_let_go_of_binaries(self);
        tracer_reap_others(self);
        if (follows_many)
            tracer_adopt_kin(self);
        if (is_over(self))
            return true;
        tracer_follow_job_control(self);
        double resumption = readers_resume(&self->watch), next = tracer_keep_wards(self);
        next = MIN(next, resumption);
        double wait =
            MAX((follows_many ? MIN(next, self->kin.next_look) : next) - clock_seconds(), 0);
        struct timespec timeout = seconds_timespec(self->must_stop ? MIN(wait, 0.01) : wait);
        siginfo_t info;
        if (sigtimedwait(&self->signals, &info, &timeout) > 0 && !tracer_handle_signal(self, &info))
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
            tracer_handle_signal(self, &info);
        tracer_reap_others(self);
        tracer_follow_job_control(self);
    }
    return trap->wait_status;
}

/* The wards that are left go on meanwhile, and one that dies still gets its profile. */
static void await_writers(struct tracer *self)
{
    for (tracer_reap_others(self); self->writers.len; tracer_reap_others(self)) {
        siginfo_t info;
        if (!tracer_bury_one(self))
            sigtimedwait(&self->signals, &info, &(struct timespec){0, 20000000});
    }
}

/* Each ward takes a descriptor. The command has the limit that it would have had. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){MAX(files.rlim_cur, MIN(files.rlim_max, 4 * MAX_WARDS)),
                                   files.rlim_max});
}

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
    /* Were it ignored, the kernel would not tell us of stops, and would reap the command itself. */
    signal(SIGCHLD, SIG_DFL);
    allow_many_files();
    lock_ourselves();
    if (!(watch->shared = series_open_register(settings_follow_many(settings) ? MAX_WARDS : 1)))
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
