/* A process's memory cgroup, in either version. Nothing here allocates. */
#pragma once

#include <stdbool.h>

#define CGROUPS "/sys/fs/cgroup"

struct cgroup {
    char folder[4096];
    bool is_unified;
};

/* AT_FDCWD is this process. False if it is gone. The folder is "" if it has no memory cgroup, or if
 * that lies outside our cgroup namespace. */
bool cgroup_of_process(int folder_in_proc, struct cgroup *group);
/* For a loop from a group up to the root: it ends when this is false. */
bool cgroup_is_within(const struct cgroup *group);
void cgroup_go_up(struct cgroup *group);
