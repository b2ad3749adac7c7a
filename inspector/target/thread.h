/* A thread of a target. */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"
#include "base/vec.h"

enum { THREAD_NAME_BYTES = 16, MAX_REGISTERS = 34, VECTOR_WORDS = 64 };

struct thread {
    int tid;
    char name[THREAD_NAME_BYTES]; /* "" if it is not known: a core has only the main thread's */
    uint64_t thread_pointer;      /* which leads to its TLS; 0 if it is not known */
    uint64_t in_stack;            /* an address in its stack, or 0 */
    bool has_registers;           /* those of a process are known once it has been stopped */
    uint64_t registers[MAX_REGISTERS]; /* in the order of NT_PRSTATUS */
    uint64_t vectors[VECTOR_WORDS];    /* the low 16 bytes of each vector register, or zeros */
    uint64_t blocked_at; /* without registers: where it waits in the kernel, with `in_stack` as its
                            stack pointer */
};
typedef VEC(struct thread) thread_vec;

/* Also sets what follows from them. Too few bytes change nothing. */
void thread_set_registers(struct thread *thread, unsigned machine, struct bytes registers);

/* From NT_FPREGSET. */
void thread_set_vectors(struct thread *thread, unsigned machine, struct bytes registers);

/* On aarch64 the registers do not say, so there it is a guess from those of the usual waits. */
bool thread_is_in_system_call(const struct thread *thread, unsigned machine);

bool thread_waits_in_epoll(const struct thread *thread, unsigned machine);

/* On x86-64 no vector register outlives a call, so those of a thread in a system call are stale. */
bool thread_vectors_matter(const struct thread *thread, unsigned machine);

/* The instruction that it was about to run, or 0. */
uint64_t thread_instruction(const struct thread *thread, unsigned machine);
/* Its general registers, by DWARF's numbers. Returns a bit for each that is known. */
uint64_t thread_dwarf_registers(const struct thread *thread, unsigned machine,
                                uint64_t values[MAX_REGISTERS]);
