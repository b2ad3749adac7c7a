/* Names the roots of a thread after its functions and their variables. */
#pragma once

#include "graph/roots/search.h"

struct thread_roots {
    uint32_t thread;
    size_t first, end;                   /* those in its stack, in address order */
    uint32_t of_register[MAX_REGISTERS]; /* by DWARF's numbers; NONE for one that is no root */
};

struct frame_namer;

struct frame_namer *frame_namer_open(struct root_search *search);
void frame_namer_close(struct frame_namer **namer);

/* The order matters: it runs from the least sure. Where a stripped program links an allocator, a
 * frame may belong to either. */
enum in_allocator { NOT_IN_ALLOCATOR, PERHAPS_IN_ALLOCATOR, IN_ALLOCATOR };

/* Unwinds the thread, and gives each of its roots a name, a class and a priority. Returns whether
 * the thread is inside an allocator. */
enum in_allocator frame_namer_name(struct frame_namer *namer, const struct thread_roots *roots);

/* Where a thread's outermost frame is. */
enum stack_end { ENDS_AT_ENTRY, ENDS_IN_FIBER, ENDS_UNKNOWN };

struct stack_extent {
    uint64_t lowest; /* of the stack pointers within the stack; a signal may hide lower frames */
    enum stack_end end;
};

/* Unwinds the thread to see how much of `stack` is in use. It changes no root, and must come right
 * before frame_namer_name for the same thread. */
struct stack_extent frame_namer_measure(struct frame_namer *namer, const struct thread *thread,
                                        struct range stack);
