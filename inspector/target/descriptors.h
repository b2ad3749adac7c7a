/* What a running process's file descriptors tell about its pointers. */
#pragma once

#include "target/process.h"

struct descriptors {
    u32_vec epolls;
    struct map of_inode; /* the descriptors of regular files */
    bool has_ring, are_listed;
};

/* Takes as long as there are descriptors, so it belongs before a pause. */
void descriptors_list(struct descriptors *descriptors, const struct process *process);
void descriptors_free(struct descriptors *descriptors);

/* Replaces the target's `in_kernel`. */
void descriptors_read_pointers(const struct descriptors *descriptors, struct process *process);
