#include "death/fault.h"

#include <elf.h>
#include <signal.h>

#include "base/units.h"

enum {
    NULL_AREA = 64 << 10, /* the kernel's usual mmap_min_addr */
    MAX_ACCESS_BYTES = 64,
    MIN_TEXT_LEN = 4,
    ARGUMENTS_TRIED = 3,
};
/* With four levels of page tables, which is the default, no process has an address above this. */
#define USER_SPACE_END (1ULL << 48)
#define X86_CANONICAL_END (1ULL << 47)

bool byte_is_text(uint8_t byte)
{
    return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\t' || byte == '\r';
}

bool word_is_text(uint64_t word)
{
    size_t length = 0;
    for (; word && byte_is_text((uint8_t)word); word >>= 8)
        length++;
    return length >= MIN_TEXT_LEN && !(uint8_t)word;
}

static bool is_canonical(uint64_t address)
{
    return address < X86_CANONICAL_END || address >= -X86_CANONICAL_END;
}

/* For a general protection fault the kernel gives no address, so the operands must tell. */
static void decode(const struct dying_stack *stack, struct signal_info info, struct fault *fault)
{
    AUTO_VEC instruction_vec code = dying_stack_code(stack, 0);
    if (!code.len)
        return;
    const struct instruction *last = vec_last(&code);
    struct slice_source source = {stack->image.scope->target->machine, &code,
                                  &stack->frames.at[0].state, stack->image.memory};
    bool has_address = info.code != SI_KERNEL;
    struct slice target = slice_target(&source);
    if (!has_address && last->operation == OPERATION_RETURN)
        fault->kind = DEATH_STACK_SMASHED;
    if (!has_address && target.is_known && !is_canonical(target.value)) {
        *fault = (struct fault){.access = ACCESS_CALL, .pointer = target};
        return;
    }
    for (size_t i = 0; i < last->access_count; i++) {
        struct slice address = slice_operand(&source, last->accesses[i].address);
        if (!address.is_known ||
            (has_address ? info.address - address.value >= MAX_ACCESS_BYTES
                         : fault->pointer.is_known && is_canonical(address.value)))
            continue;
        address.value = has_address ? info.address : address.value;
        fault->pointer = address;
        fault->access = last->accesses[i].is_write ? ACCESS_WRITE : ACCESS_READ;
    }
}

/* Nothing has run since the call, so the caller's frame has all its registers. */
static void decode_call(const struct dying_stack *stack, struct fault *fault)
{
    fault->access = ACCESS_CALL;
    if (stack->frames.len < 2)
        return;
    AUTO_VEC instruction_vec code = dying_stack_code(stack, 1);
    struct slice target =
        slice_target(&(struct slice_source){stack->image.scope->target->machine, &code,
                                            &stack->frames.at[1].state, stack->image.memory});
    if (target.is_known && target.value == fault->pointer.value)
        fault->pointer = target;
}

static bool was_loaded_from_elsewhere(const struct dying_stack *stack, const struct slice *pointer)
{
    for (size_t i = 0; i < pointer->load_count; i++)
        if (!range_has(
                (struct range){stack->frames.at[0].state.bottom - PAGE, stack->outermost_top},
                pointer->loads[i].address))
            return true;
    return false;
}

/* A function such as strlen gets its bad pointer from the caller, and may round it down. */
static void follow_arguments(const struct dying_stack *stack, struct fault *fault)
{
    struct slice *pointer = &fault->pointer;
    size_t caller = MAX(dying_stack_first_own(stack), 1);
    for (size_t i = 0; i < ARGUMENTS_TRIED && !was_loaded_from_elsewhere(stack, pointer); i++) {
        struct slice argument = dying_stack_argument(stack, caller, i);
        bool is_same = pointer->is_known ? argument.value - pointer->base + MAX_ACCESS_BYTES <
                                               2 * MAX_ACCESS_BYTES
                                         : !is_canonical(argument.value);
        if (!argument.is_known || !is_same || !argument.load_count)
            continue;
        argument.value = pointer->is_known ? pointer->value : argument.value;
        fault->is_trace_guessed = argument.base != pointer->base || argument.base < NULL_AREA;
        *pointer = argument;
    }
}

static enum death_kind classify(const struct target *target, struct signal_info info,
                                const struct slice *pointer)
{
    if (!pointer->is_known || info.code == SI_KERNEL)
        return DEATH_WILD_POINTER;
    if (pointer->value < NULL_AREA || (!pointer->base && pointer->load_count))
        return pointer->base && pointer->load_count ? DEATH_WILD_POINTER : DEATH_NULL_POINTER;
    if (info.number == SIGBUS)
        return DEATH_SIGNAL;
    if (mappings_find(&target->mappings, pointer->value))
        return DEATH_PROTECTED;
    return pointer->value >= USER_SPACE_END || word_is_text(pointer->base) ? DEATH_WILD_POINTER
                                                                           : DEATH_UNMAPPED;
}

struct fault fault_examine(const struct dying_stack *stack, struct signal_info info)
{
    struct fault fault = {0};
    if (info.code != SI_KERNEL)
        fault.pointer =
            (struct slice){.is_known = true, .value = info.address, .base = info.address};
    if (stack->frames.len && fault.pointer.is_known &&
        stack->frames.at[0].state.address == info.address)
        decode_call(stack, &fault);
    else if (stack->frames.len)
        decode(stack, info, &fault);
    if (stack->frames.len && !fault.kind)
        follow_arguments(stack, &fault);
    if (!fault.kind)
        fault.kind = classify(stack->image.scope->target, info, &fault.pointer);
    return fault;
}

/* Returns the fault that an access of this kind would cause, or all zeros. */
static struct signal_info try_access(const struct target *target, int number, struct slice address,
                                     unsigned needed)
{
    const struct mapping *mapping = mappings_find(&target->mappings, address.value);
    if (!address.is_known)
        return (struct signal_info){0};
    if (target->machine == EM_X86_64 && !is_canonical(address.value))
        return (struct signal_info){.number = number, .code = SI_KERNEL};
    bool faults = !mapping || !(mapping->access & (needed | ACCESS_UNKNOWN)) ||
                  (number == SIGBUS && mapping_is_file(mapping));
    return faults ? (struct signal_info){number, SEGV_MAPERR, address.value, 0}
                  : (struct signal_info){0};
}

struct signal_info fault_replay(const struct dying_stack *stack, int number)
{
    const struct target *target = stack->image.scope->target;
    const struct stack_frame *frame = &vec_at(&stack->frames, 0).state;
    struct signal_info info = try_access(
                           target, number,
                           (struct slice){.is_known = number == SIGSEGV, .value = frame->address},
                           MAY_EXECUTE),
                       unlocated = {.number = number, .code = SI_KERNEL};
    AUTO_VEC instruction_vec code = dying_stack_code(stack, 0);
    if (info.number || !code.len || number == SIGILL)
        return info.number ? info : unlocated;
    const struct instruction *last = vec_last(&code);
    if (number == SIGFPE)
        return last->operation == OPERATION_DIVIDE ? unlocated : info;
    struct slice_source source = {target->machine, &code, frame, stack->image.memory};
    for (size_t i = 0; i < last->access_count && !info.number; i++)
        info = try_access(target, number, slice_operand(&source, last->accesses[i].address),
                          last->accesses[i].is_write ? MAY_WRITE : MAY_READ);
    struct slice next = slice_target(&source);
    if (last->operation == OPERATION_RETURN && target->machine == EM_X86_64)
        next =
            (struct slice){.is_known = true, .value = memory_pointer(source.memory, frame->bottom)};
    if (!info.number && next.is_known && !is_canonical(next.value))
        return unlocated;
    /* A call or a push writes below the stack pointer. */
    return info.number ? info
                       : try_access(target, number,
                                    (struct slice){.is_known = true, .value = frame->bottom - WORD},
                                    MAY_WRITE);
}
