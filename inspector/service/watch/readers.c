#include "service/watch/readers.h"

#include <signal.h>

#include "base/clock.h"
#include "target/family.h"

#define PATIENCE_SECONDS 0.1
#define LEAVING_SECONDS 0.02

static void tell(const struct watch *watch, int signal)
{
    int job = watch->shared->job;
    if (watch->scout <= 0)
        return;
    kill(watch->scout, signal);
    if (job)
        kill(job, signal);
}

static bool may_be_reading(int pid)
{
    char state = state_of_pid((uint32_t)pid);
    return state != 'T' && !state_is_dead(state);
}

void readers_hold(struct watch *watch)
{
    tell(watch, SIGSTOP);
}

void readers_await(struct watch *watch)
{
    double deadline = clock_seconds() + (watch->readers_held_until > 0 ? 0 : PATIENCE_SECONDS);
    while (watch->scout > 0 && clock_seconds() < deadline &&
           (may_be_reading(watch->scout) || may_be_reading(watch->shared->job))) {
        /* The job may be a new one. */
        tell(watch, SIGSTOP);
        sleep_seconds(1e-4);
    }
    watch->readers_held_until = clock_seconds() + LEAVING_SECONDS;
}

double readers_resume(struct watch *watch)
{
    if (watch->readers_held_until <= 0)
        return NEVER;
    if (clock_seconds() < watch->readers_held_until)
        return watch->readers_held_until;
    watch->readers_held_until = 0;
    tell(watch, SIGCONT);
    return NEVER;
}
