/* Clocks and sleeping. Deadlines throughout the program are values of clock_seconds(). */
#pragma once

#include <stdint.h>
#include <time.h>

/* A deadline that never comes. */
#define NEVER 1e300

static inline int64_t timespec_nanos(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static inline int64_t clock_nanos(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_nanos(now);
}

/* Seconds on a clock that never goes back. */
static inline double clock_seconds(void)
{
    return (double)clock_nanos(CLOCK_MONOTONIC) / 1e9;
}

static inline struct timespec seconds_timespec(double seconds)
{
    time_t whole = (time_t)seconds;
    return (struct timespec){whole, (long)((seconds - (double)whole) * 1e9)};
}

/* Sleeps for `seconds`, or until a signal handler runs. */
static inline void sleep_seconds(double seconds)
{
    struct timespec time = seconds_timespec(seconds);
    nanosleep(&time, NULL);
}
