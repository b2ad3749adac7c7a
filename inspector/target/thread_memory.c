#include "target/thread_memory.h"

#include "target/musl_threads.h"

/* glibc's struct pthread starts at the thread pointer on x86-64, and ends at it on aarch64. The
 * _DESCRIPTOR values are its sizes up to glibc 2.43, rounded up. ARM_CONTROL_BLOCK is the tcbhead_t
 * that follows it on aarch64, and ARM_BEFORE_STACK is the offset of `stackblock` there. The _LINK
 * values are the offset of `list`. */
enum {
    X86_DESCRIPTOR = 0x940,
    ARM_DESCRIPTOR = 0x780,
    ARM_CONTROL_BLOCK = 16,
    ARM_BEFORE_STACK = 0x490,
    X86_LINK = 0x2c0,
    ARM_LINK = 0xc0
};
enum {
    MIN_STACK_SIZE = 16 << 10, /* PTHREAD_STACK_MIN on x86-64 */
    SURPLUS_TLS = 16 << 10,    /* allowed between a descriptor and the top of its stack */
    VECTOR_ENTRY = 16,         /* sizeof(dtv_t) */
    MAX_SEARCHED = 256 << 10
};

#define MAX_STACK_SIZE (1ULL << 38)

static struct range descriptor_at(const struct target *target, uint64_t pointer)
{
    if (pointer <= ARM_DESCRIPTOR || pointer >= ADDRESS_LIMIT)
        return (struct range){0};
    if (target->machine == EM_X86_64)
        return (struct range){pointer, pointer + X86_DESCRIPTOR};
    return (struct range){pointer - ARM_DESCRIPTOR, pointer + ARM_CONTROL_BLOCK};
}

struct stack_search {
    const struct mappings *mappings;
    uint64_t slack; /* how far below the top of its stack a descriptor may be */
    uint64_t top;   /* where the stack must end; 0 for anywhere */
    uint64_t record, guard;
    struct range stack;
};

/* Recognizes the descriptor's members stackblock, stackblock_size and guardsize, which describe the
 * block that the descriptor itself lies in. */
static bool match_stack(void *context, uint64_t address, const uint64_t *words)
{
    struct stack_search *search = context;
    uint64_t start = words[0], size = words[1], guard = words[2];
    if (start >= address || start % 16 || size < MIN_STACK_SIZE || size >= MAX_STACK_SIZE ||
        guard % 4096 || guard >= size || start + size <= address ||
        start + size - address > search->slack || (search->top && start + size != search->top) ||
        !mappings_find(search->mappings, start))
        return true;
    search->record = address;
    search->guard = start;
    search->stack = (struct range){start + guard, start + size};
    return false;
}

static struct stack_search search_for_stack(const struct target *target,
                                            const struct memory *memory, struct range range,
                                            uint64_t top)
{
    struct stack_search search = {.mappings = &target->mappings,
                                  .top = top,
                                  .slack = SURPLUS_TLS +
                                           (target->machine == EM_X86_64 ? 0 : target->tls_size)};
    memory_scan(memory, range, match_stack, &search);
    return search;
}

struct thread_memory thread_memory_find(const struct target *target, const struct memory *memory,
                                        const struct thread *thread)
{
    struct thread_memory found = {.thread_pointer = thread->thread_pointer,
                                  .descriptor = descriptor_at(target, thread->thread_pointer)};
    const struct mapping *first = mappings_find(&target->mappings, target->in_first_stack),
                         *around = mappings_find(&target->mappings, thread->thread_pointer);
    if (!musl_thread_find(target, memory, thread, &found)) {
        struct stack_search search = search_for_stack(target, memory, found.descriptor, 0);
        found.stack = search.stack;
        found.guard = search.guard;
        if (found.stack.end)
            found.descriptor.end = MIN(found.descriptor.end, found.stack.end);
    }
    if (!found.stack.end && first &&
        (thread->tid == target->pid || range_has(first->range, thread->in_stack)))
        found.stack = first->range;
    if (around)
        found.descriptor = (struct range){MAX(found.descriptor.start, around->range.start),
                                          MIN(found.descriptor.end, around->range.end)};
    else
        found.descriptor = (struct range){0};
    return found;
}

static struct thread_memory around_record(const struct target *target, const struct memory *memory,
                                          struct stack_search search)
{
    if (!search.stack.end)
        return (struct thread_memory){0};
    uint64_t pointer = search.record - ARM_BEFORE_STACK + ARM_DESCRIPTOR;
    if (target->machine == EM_X86_64) {
        /* On x86-64 the descriptor is aligned to 64 bytes, and its first word points at itself. */
        for (pointer = align_down(search.record, 64); memory_pointer(memory, pointer) != pointer;
             pointer -= 64)
            if (search.record - pointer > X86_DESCRIPTOR)
                return (struct thread_memory){0};
    }
    struct range descriptor = descriptor_at(target, pointer);
    return (struct thread_memory){search.stack,
                                  search.guard,
                                  pointer,
                                  {descriptor.start, MIN(descriptor.end, search.stack.end)},
                                  {0}};
}

struct thread_memory thread_memory_at_top(const struct target *target, const struct memory *memory,
                                          struct range range)
{
    uint64_t depth =
        MIN(SURPLUS_TLS + (target->machine == EM_X86_64 ? 0 : target->tls_size), MAX_SEARCHED);
    if (range.end - range.start < MIN_STACK_SIZE)
        return (struct thread_memory){0};
    struct stack_search search = search_for_stack(
        target, memory, (struct range){range.end - MIN(depth, range.end - range.start), range.end},
        range.end);
    return search.stack.start < range.start ? (struct thread_memory){0}
                                            : around_record(target, memory, search);
}

struct thread_memory thread_memory_at_link(const struct target *target, const struct memory *memory,
                                           uint64_t link)
{
    struct thread_memory found = around_record(
        target, memory,
        search_for_stack(target, memory, (struct range){link, link + ARM_DESCRIPTOR}, 0));
    return range_has(thread_memory_links(target, found), link) ? found : (struct thread_memory){0};
}

struct range thread_memory_links(const struct target *target, struct thread_memory thread)
{
    /* On aarch64 the descriptor's size, and so its start, differs a little between releases. */
    enum { ARM_LEEWAY = 0x80 };
    uint64_t link = thread.descriptor.start + (target->machine == EM_X86_64 ? X86_LINK : ARM_LINK);
    if (!thread.descriptor.end)
        return (struct range){0};
    return (struct range){link, link + (target->machine == EM_X86_64 ? 1 : ARM_LEEWAY)};
}

struct tls_place thread_tls_of_program(unsigned machine, const struct elf_header *header)
{
    uint64_t size = header->tls.end - header->tls.start, unit = header->tls_alignment;
    if (machine == EM_X86_64)
        return (struct tls_place){size + (-header->tls.end & (unit - 1)), 1};
    return (struct tls_place){align_up(ARM_CONTROL_BLOCK, unit), 1};
}

uint64_t thread_tls_block(const struct target *target, const struct memory *memory,
                          const struct thread *thread, struct tls_place place)
{
    bool is_x86 = target->machine == EM_X86_64;
    uint64_t pointer = thread->thread_pointer;
    /* On aarch64 only a stop gives the exact pointer. */
    if (!pointer || !place.number || !(is_x86 || thread->has_registers))
        return 0;
    uint64_t block = is_x86 ? pointer - place.offset : pointer + place.offset;
    uint64_t of_musl = musl_thread_vector(target, memory, thread);
    if (of_musl) {
        bool is_listed = place.number <= memory_pointer(memory, of_musl);
        block = is_listed ? memory_pointer(memory, of_musl + sizeof block * place.number) : 0;
    } else if (!place.offset) {
        uint64_t vector = memory_pointer(memory, pointer + (is_x86 ? 8 : 0));
        bool is_listed = place.number <= memory_pointer(memory, vector - VECTOR_ENTRY);
        block = is_listed ? memory_pointer(memory, vector + VECTOR_ENTRY * place.number) : 0;
    }
    return block < ADDRESS_LIMIT ? block : 0;
}

bool thread_memory_is_blank(const struct memory *memory, const struct thread *thread)
{
    enum { WORDS = 64 };
    static const uint64_t zeros[WORDS];
    uint64_t at_stack[WORDS], at_pointer[WORDS];
    return thread->has_registers &&
           memory_read(memory, thread->in_stack, at_stack, sizeof at_stack) &&
           memory_read(memory, thread->thread_pointer, at_pointer, sizeof at_pointer) &&
           !memcmp(at_stack, zeros, sizeof zeros) && !memcmp(at_pointer, zeros, sizeof zeros);
}
