#include "snapshot/root_pages.h"

#include "base/ranges.h"

enum {
    BELOW_STACK_POINTER = 4096, /* This covers the red zone. */
    MAX_STACK_BYTES = 64 << 20, /* Eight times the usual limit of a stack. */
    /* Where no stack pointer is known, this much of a stack's top has its frames as a rule. */
    USUAL_STACK_BYTES = 1 << 20,
    DESCRIPTOR_BYTES = 4096,
    /* Beyond this, a module's variables are a heap of its own, and wait with the other heaps. */
    MAX_DATA_BYTES = 16 << 20,
};

static void add_around(const struct target *target, uint64_t address, uint64_t below,
                       uint64_t above, range_vec *ranges)
{
    const struct mapping *mapping = mappings_find(&target->mappings, address);
    if (mapping)
        vec_push(ranges, {address - MIN(below, address - mapping->range.start),
                          MIN(address + above, mapping->range.end)});
}

void root_pages_of_threads(const struct target *target, range_vec *ranges)
{
    vec_each (thread, &target->threads) {
        bool knows_pointer = thread_instruction(thread, target->machine);
        uint64_t in_stack = thread->in_stack ? thread->in_stack : target->in_first_stack;
        /* A thread's descriptor ends its stack, which the kernel may have merged with a heap. */
        uint64_t above =
            thread->thread_pointer - in_stack < MAX_STACK_BYTES && thread->tid != target->pid
                ? thread->thread_pointer - in_stack + DESCRIPTOR_BYTES
                : MAX_STACK_BYTES;
        add_around(target, in_stack, knows_pointer ? BELOW_STACK_POINTER : USUAL_STACK_BYTES, above,
                   ranges);
        add_around(target, thread->thread_pointer, target->tls_size + DESCRIPTOR_BYTES,
                   target->tls_size + DESCRIPTOR_BYTES, ranges);
    }
}

void root_pages_list(const struct session *session, range_vec *ranges)
{
    ranges->len = 0;
    root_pages_of_threads(session->target, ranges);
    vec_each (module, &session->modules.list) {
        struct range data = module_data(module, &session->target->mappings);
        vec_push(ranges, {data.start, MIN(data.end, data.start + MAX_DATA_BYTES)});
    }
    ranges_merge(ranges);
}
