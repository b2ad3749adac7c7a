/* The memory that the tracer and the snapshotter share: a table with one slot for each watched
 * process. The tracer acquires and releases slots, and the snapshotter fills them in. There is no
 * lock, because either process may be stopped or killed at any moment. */
#pragma once

#include "service/watch/shared_state.h"

/* The shared record of one watched process. */
struct process_slot {
    _Atomic int pid;             /* 0 while the slot is free; the tracer sets it last */
    _Atomic unsigned generation; /* incremented each time the slot goes to another process */
    bool is_discovered;          /* found by --children or --cgroup, not named by the user */

    /* The sequence numbers of the oldest and the newest stored snapshot, or 0 if there is none. */
    _Atomic uint64_t oldest, newest;
    _Atomic int64_t newest_time; /* nanoseconds, on the monotonic clock */
    _Atomic size_t pages;        /* how many pages the last snapshot copied */
    _Atomic bool is_unreadable;  /* it has no known allocator, so no profile can ever be written */
    _Atomic uint64_t near_limit; /* the memory limit that the process is near, or 0 */
    struct shared_state state;
};

struct slot_table {
    size_t capacity;     /* the length of `all` */
    _Atomic size_t used; /* slots from this index on have never been acquired */
    _Atomic int job;     /* PID of the running holders job, until it is reaped; or 0 */
    struct process_slot all[];
};

/* Maps an empty table that children will share after fork(). The capacity is halved until the
 * mapping succeeds. Returns null if not even one slot fits. The table is never unmapped. */
struct slot_table *slot_table_create(size_t capacity);

/* Resets a free slot and gives it to process `pid`. Returns null if the table is full. */
struct process_slot *slot_acquire(struct slot_table *shared, int pid, bool is_discovered);

/* Marks the slot as free. The snapshotter drops the process when it next looks at the slot. */
void slot_release(struct process_slot *slot);
