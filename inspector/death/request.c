#include "death/request.h"

#include "base/text.h"
#include "unwind/frames/locals.h"

/* A buffer that doubles asks for at most twice what the process has, and it is then the buffer that
 * is the cause. A request below MIN_ABSURD_SIZE is ordinary, however little the process has. */
enum { MAX_GROWTH = 2, MIN_ABSURD_SIZE = 64 << 20 };
/* The variables of this many of the program's frames are looked at. */
enum { OWN_FRAMES_SEARCHED = 2 };

static bool may_be_size(const struct dying_stack *stack, uint64_t value)
{
    return value && !mappings_find(&stack->image.scope->target->mappings, value);
}

/* operator new calls malloc in a loop, so it keeps the size in a register that calls preserve. It
 * has saved the caller's value of each such register that it uses. */
static uint64_t size_in_registers(const struct dying_stack *stack, size_t index)
{
    const struct stack_frame *frame = &stack->frames.at[index].state,
                             *caller = &vec_at(&stack->frames, index + 1).state;
    uint64_t size = 0;
    for (unsigned number = 0; number < FRAME_REGISTERS; number++)
        if (frame_knows(frame, number) && caller->saved_at[number] > 1 &&
            caller->saved_at[number] != frame->saved_at[number] &&
            may_be_size(stack, frame->registers[number]))
            size = MAX(size, frame->registers[number]);
    return size;
}

static bool is_name_of_size(const char *name)
{
    static const char *const names[] = {"size",   "sz",      "bytes",    "nbytes",     "n_bytes",
                                        "amount", "newsize", "new_size", "alloc_size", "reqsize"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcasecmp(name + strspn(name, "_"), names[i]))
            return true;
    return false;
}

static uint64_t size_in_variables(const struct dying_stack *stack, const struct named_frame *frame)
{
    struct debug_info *info = image_dwarf(stack->image.scope, frame->module);
    if (!info)
        return 0;
    CLEANUP(locals_close) struct locals *locals = locals_open();
    AUTO_VEC local_vec found = {0};
    locals_find(locals, info, frame->state.address - frame->module->bias, stack->image.memory,
                &frame->state, &found);
    uint64_t size = 0;
    vec_each (local, &found) {
        uint64_t value = local->value;
        if (local->range.start)
            memory_uint(stack->image.memory, local->range.start,
                        MIN(local->range.end - local->range.start, sizeof value), &value);
        if (is_name_of_size(local->name) && !local->size && may_be_size(stack, value))
            size = value;
    }
    return size;
}

/* Rust passes a Layout down, which is an alignment and then a size. */
struct layout_search {
    const struct dying_stack *stack;
    uint64_t size;
};

static bool find_layout(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    enum { MAX_ALIGNMENT = 4096 };
    struct layout_search *search = context;
    if (words[0] <= MAX_ALIGNMENT && !(words[0] & (words[0] - 1)) && !(words[1] % words[0]) &&
        may_be_size(search->stack, words[1]))
        search->size = words[1];
    return !search->size;
}

uint64_t request_size(const struct dying_stack *stack)
{
    size_t own = dying_stack_first_own(stack);
    struct layout_search search = {stack, 0};
    for (size_t i = 0; i < own && i + 1 < stack->frames.len && !search.size; i++) {
        const struct named_frame *frame = &stack->frames.at[i], *caller = frame + 1;
        bool has_thrown = i && (!strcmp(frame[-1].function, "__cxa_throw") ||
                                !strcmp(frame[-1].function, "std::__throw_bad_alloc"));
        if (starts_with(frame->function, "operator new") ||
            (has_thrown && !*frame->function && caller->module != frame->module))
            search.size = size_in_registers(stack, i);
        else if (strstr(frame->function, "handle_alloc_error") ||
                 strstr(frame->function, "rust_oom"))
            memory_scan(stack->image.memory, (struct range){frame->state.bottom, frame->state.top},
                        find_layout, &search);
    }
    for (size_t i = own; i < MIN(own + OWN_FRAMES_SEARCHED, stack->frames.len) && !search.size; i++)
        search.size = size_in_variables(stack, &stack->frames.at[i]);
    return search.size;
}

enum death_kind request_verdict(uint64_t requested, uint64_t in_use)
{
    if (!requested)
        return DEATH_ALLOCATION_FAILED;
    return requested >= MIN_ABSURD_SIZE && requested / MAX_GROWTH > in_use ? DEATH_ABSURD_REQUEST
                                                                           : DEATH_HEAP_FULL;
}

uint64_t request_bytes_mapped(const struct target *target)
{
    uint64_t bytes = 0;
    vec_each (mapping, &target->mappings.list)
        if ((mapping->access & MAY_WRITE) && !mapping_is_file(mapping))
            bytes += mapping->range.end - mapping->range.start;
    return bytes;
}
