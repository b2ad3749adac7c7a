#include "death/recursion.h"

#include "base/units.h"

enum {
    /* A call or a push faults just below the stack pointer, and a stack probe some pages below. */
    MAX_BELOW_POINTER = 64 << 10,
    /* A call that is on the stack this often is part of a recursion. */
    MIN_REPEATS = 16,
    /* The calls of a recursion that are named; those that come most often come first. */
    MAX_CALLS_NAMED = 64,
};

static bool is_writable(const struct target *target, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&target->mappings, address);
    return mapping && (mapping->access & MAY_WRITE);
}

/* The address lies in the frame that was being made, or just below it. */
bool stack_has_overflowed(const struct dying_stack *stack, uint64_t address)
{
    const struct target *target = stack->image.scope->target;
    if (!stack->frames.len)
        return false;
    const struct stack_frame *frame = &stack->frames.at[0].state;
    uint64_t top = frame->top > frame->bottom ? frame->top : frame->bottom + PAGE;
    /* A stack pointer that is itself wild has no stack above it. */
    return address + MAX_BELOW_POINTER >= frame->bottom && address < top &&
           address != frame->address && stack->addresses.len > 1 &&
           is_writable(target, stack->outermost_top - 1);
}

struct call {
    uint64_t address;
    uint32_t count;
    size_t outermost; /* the index of its last frame */
};
typedef VEC(struct call) call_vec;

static int by_count(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->outermost, b->outermost);
}

static call_vec count_calls(const struct dying_stack *stack)
{
    CLEANUP(map_free) struct map index_of_address = {0};
    call_vec calls = {0};
    for (size_t i = 0; i < stack->addresses.len; i++) {
        uint32_t *index = map_at(&index_of_address, stack->addresses.at[i]);
        if (*index == NONE) {
            *index = (uint32_t)calls.len;
            vec_push(&calls, {.address = stack->addresses.at[i]});
        }
        vec_at(&calls, *index).count++;
        calls.at[*index].outermost = i;
    }
    vec_sort(&calls, by_count);
    return calls;
}

static bool is_listed(const struct recursion *recursion, const char *function)
{
    for (size_t i = 0; i < recursion->function_count; i++)
        if (recursion->functions[i] == function)
            return true;
    return false;
}

/* Lists the functions that recurse, and returns the index of the first frame beyond them. The
 * runtime's functions are listed only `with_runtime`. */
static size_t list_functions(const struct dying_stack *stack, const call_vec *calls,
                             bool with_runtime, struct recursion *recursion, struct intern *strings)
{
    size_t beyond = 0;
    for (size_t i = 0; i < MIN(calls->len, MAX_CALLS_NAMED) && calls->at[i].count >= MIN_REPEATS;
         i++) {
        struct named_frame frame = dying_stack_name(stack, calls->at[i].address);
        const char *function = frame_place(&frame, strings).function;
        beyond = MAX(beyond, calls->at[i].outermost + 1);
        if (!function || (!frame.own.name && !with_runtime))
            continue;
        if (!is_listed(recursion, function) && recursion->function_count < MAX_RECURSING)
            recursion->functions[recursion->function_count++] = function;
        recursion->depth += function == recursion->functions[0] ? calls->at[i].count : 0;
    }
    return beyond;
}

struct recursion recursion_describe(const struct dying_stack *stack, struct intern *strings)
{
    struct recursion recursion = {.stack_bytes =
                                      stack->outermost_top -
                                      MIN(stack->outermost_top, stack->frames.at[0].state.bottom),
                                  .is_cut = !stack->is_whole};
    AUTO_VEC call_vec calls = count_calls(stack);
    size_t beyond = list_functions(stack, &calls, false, &recursion, strings);
    if (!recursion.function_count)
        beyond = list_functions(stack, &calls, true, &recursion, strings);
    for (size_t i = beyond; recursion.function_count && !recursion.start.function &&
                            i < MIN(stack->addresses.len, beyond + MAX_NAMED_FRAMES);
         i++) {
        struct named_frame frame = dying_stack_name(stack, stack->addresses.at[i]);
        struct code_place place = frame_place(&frame, strings);
        if (frame.own.name && !is_listed(&recursion, place.function))
            recursion.start = place;
        /* The first call of the recursion may be inlined into the function that began it. */
        else if (frame.own.name && *frame.function && strcmp(frame.function, frame.own.name) != 0)
            recursion.start.function = intern_copy(strings, frame.function);
    }
    return recursion;
}
