/* One thread of a target, and its registers. `machine` is always EM_X86_64 or EM_AARCH64. */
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
    bool has_registers; /* in a running process, true only once the thread has been stopped */
    uint64_t registers[MAX_REGISTERS]; /* in the order of NT_PRSTATUS */
    uint64_t vectors[VECTOR_WORDS];    /* the low 16 bytes of each vector register, or zeros */
    /* For a thread without registers: the instruction at which it waits in the kernel, or 0. If
     * this is set, `in_stack` is its stack pointer. */
    uint64_t blocked_at;
};
typedef VEC(struct thread) thread_vec;

/* Stores the registers from NT_PRSTATUS, and sets `in_stack` and, on x86-64, `thread_pointer`. If
 * there are too few bytes, nothing changes. */
void thread_set_registers(struct thread *thread, unsigned machine, struct bytes registers);

/* Stores the vector registers from NT_FPREGSET. If there are too few bytes, nothing changes. */
void thread_set_vectors(struct thread *thread, unsigned machine, struct bytes registers);

/* Stores the vector registers in the bytes of an NT_FPREGSET. */
void thread_store_vectors(const struct thread *thread, unsigned machine, uint8_t *registers);

/* Returns the thread with registers, for a core. If it has none, they are zeros but for the stack
 * pointer and the thread pointer, as far as those are known. */
struct thread thread_with_registers(const struct thread *thread, unsigned machine);

/* Returns whether the thread is in a system call; a thread without registers is assumed to be. On
 * aarch64 the registers do not tell, so the result is true if x8 holds the number of a usual
 * blocking call. */
bool thread_is_in_system_call(const struct thread *thread, unsigned machine);

/* Returns whether the thread's registers show a call of epoll_wait() or one of its variants. */
bool thread_waits_in_epoll(const struct thread *thread, unsigned machine);

/* Returns whether the thread's registers show a call of futex() that wakes a waiter. */
bool thread_wakes_another(const struct thread *thread, unsigned machine);

/* Returns whether they show a wait for a mutex, or its release. A wait for a condition, in which
 * an idle thread sleeps, is another operation of futex() in glibc. */
bool thread_passes_a_lock(const struct thread *thread, unsigned machine);

/* Returns whether the vector registers may hold live pointers. On x86-64 none survives a function
 * call, so those of a thread in a system call are stale. */
bool thread_vectors_matter(const struct thread *thread, unsigned machine);

/* Returns the address of the instruction that the thread was about to run, or 0 if it is
 * unknown. */
uint64_t thread_instruction(const struct thread *thread, unsigned machine);

/* Stores the general registers in `values`, indexed by their DWARF numbers. Returns a mask with a
 * bit for each register that is known. */
uint64_t thread_dwarf_registers(const struct thread *thread, unsigned machine,
                                uint64_t values[MAX_REGISTERS]);
