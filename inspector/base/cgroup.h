/* Finds a process's memory cgroup, under cgroup v1 or v2. Nothing here allocates. */
#pragma once

#include <stdbool.h>

#define CGROUPS "/sys/fs/cgroup"

struct cgroup {
    char folder[4096];
    bool is_unified; /* it is of cgroup v2 */
};

/* Sets `group` for the process whose /proc/PID is open as `folder_in_proc`; AT_FDCWD means this
 * process. Returns false, with `group` unchanged, if the process is gone. The folder is "" if the
 * process has no memory cgroup, or one outside our cgroup namespace. */
bool cgroup_of_process(int folder_in_proc, struct cgroup *group);

/* Returns whether the folder is still inside CGROUPS. A loop from a cgroup up to the root ends when
 * this is false. */
bool cgroup_is_within(const struct cgroup *group);

/* Moves to the parent cgroup. cgroup_is_within() must be true. */
void cgroup_go_up(struct cgroup *group);
