/* The kernel's names for the threads that the profilers know by number. Only a living thread has a
 * name, so `watch` fills this table beforehand for a process that is about to die. */
#pragma once

#include "heap/heap.h"

struct named_thread {
    uint64_t key; /* Made of a heap and of its profiler's number for the thread. */
    char name[THREAD_NAME_BYTES];
};

/* All zeros is an empty table. */
struct thread_table {
    VEC(struct named_thread) entries;
    struct map index; /* From a key to its entry. */
};

/* Empties the table, and keeps its memory, so that to fill it again allocates nothing. */
void thread_table_clear(struct thread_table *table);
void thread_table_add(struct thread_table *table, struct named_thread entry);
/* Adds the threads that the target lists now, for each heap that is profiling. */
void thread_table_add_heaps(struct thread_table *table, const heap_vec *heaps);
/* Returns the thread's name, or "". It fits `thread_name` of struct sample_labels. */
const char *thread_table_find(const void *table, const struct heap *heap, uint64_t uid);
