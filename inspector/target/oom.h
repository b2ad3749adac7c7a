/* Tells an OOM kill from any other SIGKILL, which only the kernel's counters can. */
#pragma once

#include "base/cgroup.h"
#include "target/process.h"

struct oom_counts {
    uint64_t group_kills, limit_hits, machine_kills;
    bool has_group;
};

struct oom_watch {
    struct cgroup group;
    struct oom_counts before, latest;
    uint64_t latest_group; /* a hash of the folder that `latest` is from */
};

/* Takes the counts to compare with. To be called now and then, so that older kills do not count. */
void oom_watch_update(struct oom_watch *watch, const struct process *process);

struct death {
    char text[128];  /* such as "crashed with SIGSEGV" */
    bool was_killed; /* and so the text follows "was" */
};

/* A `wait_status` of -1 means that it is unknown. */
struct death oom_describe_death(const struct oom_watch *watch, int wait_status);
