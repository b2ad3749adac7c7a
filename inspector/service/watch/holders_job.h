/* The `holders` profile of a process that nears its limit. Each is the work of a process of its
 * own, which the kernel kills first if that takes the last memory. */
#pragma once

#include "service/watch/archive.h"
#include "snapshot/session.h"

/* Of one process that is watched. */
struct holders_plan {
    uint64_t resident; /* at the last one */
    double next_look, earliest;
    bool has_begun;
};

/* One runs at a time. */
struct holders_job {
    _Atomic int *pid; /* 0 for none; the tracer sees it too */
    double start, last_seconds;
    bool has_failed;
};

/* Starts one if it is due. With `is_routine`, it is due however far off the limit is. */
void holders_job_consider(struct holders_job *job, struct holders_plan *plan,
                          struct session *session, const struct shelf *shelf, bool is_routine);
