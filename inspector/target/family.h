/* Lists the processes of a service: the descendants of a process, or the members of a cgroup. */
#pragma once

#include "base/map.h"

/* A cache of each process's parent, which spares most reads of /proc. It starts as all zeros. */
struct family {
    struct map parents;
    uint64_t last_pid;
};

/* Returns whether the machine may have made a process or a thread since the last call. This costs
 * one small read. */
bool family_may_have_grown(struct family *family);

/* Replaces `found` by the PIDs of all descendants of `ancestors`, each after its parent. */
void family_list(struct family *family, const u32_vec *ancestors, u32_vec *found);

/* Appends the PIDs of the processes that have this name, of which the kernel keeps 15 bytes. */
void family_list_named(const char *name, u32_vec *found);

/* Frees the cache. */
void family_free(struct family *family);

/* Returns the folder of a cgroup, which the caller frees, or null if there is none. `name` is its
 * path, with or without /sys/fs/cgroup, or just its last part, such as "nginx.service". The
 * system's unit of that name goes before a user's. */
char *cgroup_find(const char *name);

/* Appends the PIDs in the cgroup and in all cgroups below it. Returns false if the cgroup is
 * gone. */
bool cgroup_list(const char *folder, u32_vec *found);

/* Returns the process's resident bytes, or 0 if it is gone. */
uint64_t resident_of_pid(uint32_t pid);

/* Returns the PID of the process's parent, or 0 if it is gone. */
uint32_t parent_of_pid(uint32_t pid);

/* Returns whether some thread of the process is neither stopped by a signal nor dead. */
bool pid_is_active(uint32_t pid);

/* Returns the letter for the process's state that ps shows, or 'X' if it is gone. */
char state_of_pid(uint32_t pid);
