/* Finds the processes that --children, --cgroup and --name add to a watch, by polling. */
#pragma once

#include "service/watch/tracee.h"
#include "target/family.h"

/* A process that could not be opened, and will be offered again. */
struct open_retry {
    uint32_t pid;
    double until;   /* when to give up */
    bool is_wanted; /* discovery_retry() has asked for it since the last scan */
};

/* This starts as all zeros. */
struct discovery {
    struct family family;
    char *cgroup;     /* the cgroup's folder, while it exists */
    struct map known; /* the PIDs that the last scan saw */
    VEC(struct open_retry) retries;
    double next_scan, next_full_scan; /* a full scan is made even if nothing seems to have forked */
    bool has_reported;                /* the user has been told whether the cgroup exists */
};

/* Replaces `found` by the PIDs that are new since the last scan, and those that are to be tried
 * again. `tracees` are the PIDs whose descendants count. Our own processes are left out. Before the
 * time `next_scan`, this only empties `found`. */
void discovery_scan(struct discovery *discovery, const struct watch *watch, const u32_vec *tracees,
                    u32_vec *found);

/* Asks the next scan to offer `pid` again, because it could not be opened, as happens in the middle
 * of an exec. Returns false once the retries have gone on for EXEC_SECONDS. */
bool discovery_retry(struct discovery *discovery, uint32_t pid);

/* Frees what the scans have allocated. */
void discovery_free(struct discovery *discovery);
