/* Writes the `holders` profile of a process that nears its memory limit. Building the graph takes
 * much memory, so each profile is written by a child of the snapshotter, the job. The kernel kills
 * the job first if memory runs out. */
#pragma once

#include "service/watch/pressure.h"
#include "service/watch/retention.h"
#include "snapshot/session.h"

/* When the next profile of one watched process is due. It starts as all zeros. */
struct holders_plan {
    uint64_t resident; /* the process's resident bytes when its last job started */
    double earliest;   /* when a job is next due without any growth */
};

/* The job of a watch. Only one runs at a time. */
struct holders_job {
    _Atomic int *pid; /* points into the slot table, for the tracer to see; 0 if no job runs */
    double start, last_seconds; /* when the last job started, and how long it took */
    int target;                 /* the PID of the process that it reads */
    bool has_failed;            /* a job has failed, so later failures are not reported */
};

/* Reaps the previous job if it has ended, and starts a job for the session's process if one is due.
 * It never waits. With `is_routine`, jobs are also due at intervals while the limit is far off. */
void holders_job_consider(struct holders_job *job, struct holders_plan *plan,
                          struct session *session, const struct output_dir *output_dir,
                          const struct pressure *pressure, bool is_routine);
