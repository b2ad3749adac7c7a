/* Reads why a process died from its threads alone. That needs no graph, and no allocator. */
#pragma once

#include "death/fault.h"

/* What diagnosis.h needs beside the result. All zeros is empty. */
struct examination {
    struct dying_stack stack;
    struct fault fault;
    enum words_kind words;
};

struct death_source {
    struct image image;
    const heap_vec *heaps;
    const struct thread *thread; /* the one that got the signal */
    struct signal_info signal;   /* the one that ended the process; its number may be 0 */
    int own_pid;                 /* the process's number in its own namespace */
    bool shows_contents;
};

/* Returns the source for the scope's process. `core` tells of the signal and has the thread. It is
 * the scope's own target, unless that is a process which is still dumping this core. A running
 * process has no signal. */
struct death_source death_source_of(const struct heap_scope *scope, const heap_vec *heaps,
                                    const struct target *core, bool shows_contents);

/* Overwrites `death` and `examination`. What the source points to must outlast the second. */
void death_examine(const struct death_source *source, struct death *death,
                   struct examination *examination);
void examination_close(struct examination *examination);

/* Judges a failed allocation again, by a better figure for the memory that was in use. */
void death_set_in_use(struct death *death, uint64_t bytes);
