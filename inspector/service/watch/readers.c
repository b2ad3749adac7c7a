#include "service/watch/readers.h"

#include <signal.h>

#include "base/clock.h"
#include "target/family.h"

/* A reader that is blocked in the kernel cannot stop, and must not hold up the exit for longer than
 * this. */
#define MAX_WAIT_SECONDS 0.1
/* The time that a released process gets to drop its address space before the readers go on. */
#define HOLD_SECONDS 0.02

static void signal_readers(const struct watch *watch, int signal)
{
    int job = watch->shared->job;
    if (watch->snapshotter <= 0)
        return;
    kill(watch->snapshotter, signal);
    if (job)
        kill(job, signal);
}

void readers_hold(struct watch *watch)
{
    signal_readers(watch, SIGSTOP);
}

void readers_kill_job(struct watch *watch)
{
    int job = watch->shared->job;
    if (watch->snapshotter > 0 && job)
        kill(job, SIGKILL);
}

void readers_await(struct watch *watch, double at_least_until)
{
    double deadline = MAX(at_least_until,
                          clock_seconds() + (watch->readers_held_until > 0 ? 0 : MAX_WAIT_SECONDS));
    /* The job is asked second, because only a snapshotter that runs can start another. */
    while (watch->snapshotter > 0 && clock_seconds() < deadline &&
           (pid_is_active((uint32_t)watch->snapshotter) ||
            pid_is_active((uint32_t)watch->shared->job))) {
        signal_readers(watch, SIGSTOP);
        sleep_seconds(1e-4);
    }
}

void readers_plan_resumption(struct watch *watch)
{
    watch->readers_held_until = clock_seconds() + HOLD_SECONDS;
}

double readers_resume(struct watch *watch)
{
    if (watch->readers_held_until <= 0)
        return NEVER;
    if (watch->copying)
        return NEVER;
    if (clock_seconds() < watch->readers_held_until)
        return watch->readers_held_until;
    watch->readers_held_until = 0;
    signal_readers(watch, SIGCONT);
    return NEVER;
}
