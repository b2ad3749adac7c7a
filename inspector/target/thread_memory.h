/* Finds the memory that the C library gives a thread: its stack, its descriptor (struct pthread)
 * and its blocks of TLS. What is particular to musl is in musl_threads.h. */
#pragma once

#include "base/elf_header.h"
#include "target/link_map.h"

struct thread_memory {
    struct range stack; /* all of it, with the TLS at its top; empty if it was not found */
    uint64_t guard;     /* where the guard below it starts */
    uint64_t thread_pointer;
    struct range descriptor; /* holds its pthread keys' values, and points at its DTV */
    struct range keys;       /* those values, if they lie outside the descriptor, as in musl */
};

/* Returns the memory of a live thread. Parts that cannot be found are empty. */
struct thread_memory thread_memory_find(const struct target *target, const struct memory *memory,
                                        const struct thread *thread);

/* Returns the memory of the thread whose stack ends at `range.end` and lies within `range`. The
 * result is all zeros if no descriptor there describes such a stack. */
struct thread_memory thread_memory_at_top(const struct target *target, const struct memory *memory,
                                          struct range range);

/* Returns the memory of the thread whose descriptor has its member `list` at the address `link`.
 * The result is all zeros if there is no such descriptor. */
struct thread_memory thread_memory_at_link(const struct target *target, const struct memory *memory,
                                           uint64_t link);

/* Returns the addresses at which the descriptor's member `list` may start. That member links it
 * into one of glibc's lists of stacks. */
struct range thread_memory_links(const struct target *target, struct thread_memory thread);

/* Returns where the main program's TLS block is. The ABI puts it next to the thread pointer, so
 * this works without a dynamic linker. */
struct tls_place thread_tls_of_program(unsigned machine, const struct elf_header *header);

/* Returns the address of the thread's TLS block for the module at `place`, or 0 if the thread has
 * none or it cannot be found. */
uint64_t thread_tls_block(const struct target *target, const struct memory *memory,
                          const struct thread *thread, struct tls_place place);

/* Returns whether the thread's stack and TLS were dumped as zeros. From glibc 2.42 on, a stack's
 * guard lies inside its mapping. An older gdb cannot read past the guard, and its gcore then writes
 * zeros for the whole mapping. */
bool thread_memory_is_blank(const struct memory *memory, const struct thread *thread);
