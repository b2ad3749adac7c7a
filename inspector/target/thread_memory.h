/* The memory that glibc gives a thread: its stack, its descriptor and its blocks of TLS. */
#pragma once

#include "base/elf_header.h"
#include "target/link_map.h"

struct thread_memory {
    struct range stack; /* all of it, with the TLS at its top; empty if it was not found */
    uint64_t guard;     /* where the guard below it starts */
    uint64_t thread_pointer;
    struct range descriptor; /* with the values of its keys, and the way to its dynamic TLS */
};

struct thread_memory thread_memory_find(const struct target *target, const struct memory *memory,
                                        const struct thread *thread);

/* Each is empty unless it finds a descriptor: at the top of the range, or around a list's link. */
struct thread_memory thread_memory_at_top(const struct target *target, const struct memory *memory,
                                          struct range range);
struct thread_memory thread_memory_at_link(const struct target *target, const struct memory *memory,
                                           uint64_t link);
/* Where a descriptor may have its link in one of glibc's lists of stacks. */
struct range thread_memory_links(const struct target *target, struct thread_memory thread);

/* Of the main program, whose block lies next to the thread pointer even without a loader. */
struct tls_place thread_tls_of_program(unsigned machine, const struct elf_header *header);

/* The address of a module's block, or 0 if the thread has none. */
uint64_t thread_tls_block(const struct target *target, const struct memory *memory,
                          const struct thread *thread, struct tls_place place);

/* From glibc 2.42 on, a stack's guard lies inside its mapping. An older gdb cannot read past that,
 * and gcore then writes zeros for the whole stack, with the thread's TLS. */
bool thread_memory_is_blank(const struct memory *memory, const struct thread *thread);
