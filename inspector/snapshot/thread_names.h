/* The kernel's names for the profilers' threads. Only a living thread has one, so they are noted
 * beforehand for a process that is about to die. */
#pragma once

#include "heap/heap.h"

struct roster_entry {
    uint64_t key; /* of a heap and its profiler's number for the thread */
    char name[THREAD_NAME_BYTES];
};

struct roster {
    VEC(struct roster_entry) entries;
    struct map index;
};

void roster_clear(struct roster *roster);
void roster_add(struct roster *roster, struct roster_entry entry);
/* Adds the threads that the target lists now. */
void roster_add_heaps(struct roster *roster, const heap_vec *heaps);
/* As thread_name of struct sample_labels. */
const char *roster_name(const void *roster, const struct heap *heap, uint64_t uid);
