/* What a running process's file descriptors tell about its memory. The kernel may hold the only
 * pointer to an object, as the data of an epoll event or of a timer. */
#pragma once

#include "target/process.h"

/* This starts as all zeros. */
struct descriptors {
    u32_vec epolls;      /* the numbers of its epoll descriptors */
    struct map of_inode; /* from the inode of a memfd or /dev/shm file to its descriptor */
    bool has_ring;       /* it uses io_uring */
    bool are_listed;     /* false if its descriptors could not be read */
};

/* Replaces `descriptors` by a new listing. The time grows with the number of descriptors, so call
 * this before a pause. */
void descriptors_list(struct descriptors *descriptors, const struct process *process);

/* Frees the listing, and leaves it empty. */
void descriptors_free(struct descriptors *descriptors);

/* Replaces `process->target.in_kernel` by the pointers that the kernel now holds for the listed
 * epoll descriptors and for the process's timers. */
void descriptors_read_pointers(const struct descriptors *descriptors, struct process *process);
