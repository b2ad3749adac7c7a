/* Says how a process died. An OOM kill looks like any other SIGKILL, so it is recognized by a rise
 * in the kernel's counters. */
#pragma once

#include "base/cgroup.h"
#include "target/process.h"

struct oom_counts {
    uint64_t group_kills, limit_hits,
        machine_kills; /* in its cgroup; at that cgroup or above; anywhere */
    bool has_group;    /* the cgroup's counters could be read */
};

/* This starts as all zeros. */
struct oom_watch {
    struct cgroup group;
    struct oom_counts before, latest; /* from the last two updates */
    uint64_t latest_group;            /* a hash of the folder that `latest` is from */
};

/* Reads the process's cgroup and its counters, for oom_describe_death() to compare with. Call it
 * regularly while the process lives, so that older kills are not blamed for its death. */
void oom_watch_update(struct oom_watch *watch, const struct process *process);

struct ending {
    char text[128];  /* such as "crashed with SIGSEGV" */
    bool was_killed; /* the text reads as a sentence after "was" */
    bool is_oom;
};

/* Describes the death that `wait_status` reports; -1 means that the status is unknown. Call it
 * before the process's cgroup is removed. */
struct ending oom_describe_death(const struct oom_watch *watch, int wait_status);
