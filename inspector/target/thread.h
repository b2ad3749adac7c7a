/* A thread of a target. */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"
#include "base/vec.h"

enum { THREAD_NAME_BYTES = 16, MOST_REGISTERS = 34 };

struct thread {
    int tid;
    char name[THREAD_NAME_BYTES]; /* "" if it is not known: a core has only the main thread's */
    uint64_t thread_pointer;      /* which leads to its TLS; 0 if it is not known */
    uint64_t in_stack;            /* an address in its stack, or 0 */
    bool has_registers;           /* those of a process are known once it has been stopped */
    uint64_t registers[MOST_REGISTERS]; /* in the order of NT_PRSTATUS */
};
typedef VEC(struct thread) thread_vec;

/* Also sets what follows from them. Too few bytes change nothing. */
void thread_set_registers(struct thread *thread, unsigned machine, struct bytes registers);
