#include "target/musl_threads.h"

#include "base/units.h"

/* On x86-64 struct pthread starts at the thread pointer. On aarch64 it ends there, and has its DTV
 * and its canary last, so the members from `tid` on come 16 bytes earlier. */
enum { DESCRIPTOR_BYTES = 200, KEYS_BYTES = 128 * WORD };

struct offsets {
    uint8_t vector, previous, next, tid, stack, keys;
};
static const struct offsets on_x86 = {8, 16, 24, 48, 88, 128}, on_arm = {192, 8, 16, 32, 72, 112};

static const struct offsets *offsets_of(const struct target *target)
{
    return target->machine == EM_X86_64 ? &on_x86 : &on_arm;
}

/* Each descriptor points at itself, and is in a ring of all. glibc's has two flags where one of the
 * ring's links would be. */
static uint64_t descriptor_of(const struct target *target, const struct memory *memory,
                              const struct thread *thread)
{
    const struct offsets *at = offsets_of(target);
    uint64_t self = thread->thread_pointer - (target->machine == EM_X86_64 ? 0 : DESCRIPTOR_BYTES);
    uint64_t next = memory_pointer(memory, self + at->next),
             previous = memory_pointer(memory, self + at->previous);
    return memory_pointer(memory, self) == self && next && memory_pointer(memory, next) == next &&
                   previous && memory_pointer(memory, previous) == previous
               ? self
               : 0;
}

bool musl_thread_find(const struct target *target, const struct memory *memory,
                      const struct thread *thread, struct thread_memory *found)
{
    const struct offsets *at = offsets_of(target);
    uint64_t self = descriptor_of(target, memory, thread);
    if (!self)
        return false;
    uint64_t top = memory_pointer(memory, self + at->stack),
             size = memory_pointer(memory, self + at->stack + WORD),
             keys = memory_pointer(memory, self + at->keys);
    *found = (struct thread_memory){.thread_pointer = thread->thread_pointer,
                                    .descriptor = {self, self + DESCRIPTOR_BYTES}};
    if (mappings_find(&target->mappings, keys))
        found->keys = (struct range){keys, keys + KEYS_BYTES};
    if (size && size < top && mappings_find(&target->mappings, top - size) &&
        mappings_find(&target->mappings, top - 1)) {
        found->stack = (struct range){top - size, top};
        found->guard = top - size;
    }
    return true;
}

uint64_t musl_thread_vector(const struct target *target, const struct memory *memory,
                            const struct thread *thread)
{
    uint64_t self = descriptor_of(target, memory, thread);
    return self ? memory_pointer(memory, self + offsets_of(target)->vector) : 0;
}

uint64_t musl_thread_errno(const struct target *target, const struct memory *memory,
                           const struct thread *thread)
{
    uint64_t self = descriptor_of(target, memory, thread);
    return self ? self + offsets_of(target)->tid + sizeof(int) : 0;
}
