/* The processes of a service: those below one, or those in a cgroup. */
#pragma once

#include "base/map.h"

/* Remembers whose parents it has asked for already. All zeros is new. */
struct family {
    struct map parents;
    uint64_t last_pid;
};

/* Whether any process or thread has been made since the last call. */
bool family_may_have_grown(struct family *family);
/* Replaces `found` by all below these processes, parents first. */
void family_list(struct family *family, const u32_vec *ancestors, u32_vec *found);
void family_free(struct family *family);

/* A new string: the folder of a cgroup that is given by its path, with or without /sys/fs/cgroup,
 * or by its own name alone, as a unit's is. Null if there is none. */
char *cgroup_find(const char *name);
/* Appends the processes in it and below it. False if it is gone. */
bool cgroup_list(const char *folder, u32_vec *found);

uint64_t resident_of_pid(uint32_t pid);
uint32_t parent_of_pid(uint32_t pid);
/* The kernel's letter for it; X if it is gone. */
char state_of_pid(uint32_t pid);
