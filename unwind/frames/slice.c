#include "unwind/frames/slice.h"

#include <elf.h>

/* These bound the work, which doubles with each level. Compilers load a pointer within a few
 * instructions of its use. */
enum { MAX_DISTANCE = 64, MAX_LEVELS = 10 };

/* The registers that a call preserves, with the stack pointer, as masks of DWARF numbers. */
#define X86_PRESERVED 0xf0c8ULL
#define ARM_PRESERVED 0xbff80000ULL

static struct slice of_operand(const struct slice_source *source, struct operand operand,
                               size_t before, unsigned level);

static bool changes(const struct slice_source *source, size_t index, int number)
{
    const struct instruction *instruction = &source->code->at[index];
    uint64_t preserved = source->machine == EM_X86_64 ? X86_PRESERVED : ARM_PRESERVED;
    return (instruction->operation == OPERATION_CALL ? ~preserved : instruction->writes) >> number &
           1;
}

static struct slice load(const struct slice_source *source, struct slice address)
{
    struct slice loaded = {.loads = {{address.value, address.base}}, .load_count = 1};
    if (!address.is_known || !memory_uint(source->memory, address.value, 8, &loaded.value))
        return (struct slice){0};
    loaded.is_known = true;
    loaded.base = loaded.value;
    for (size_t i = 0; i < address.load_count && loaded.load_count < MAX_LOADS; i++)
        loaded.loads[loaded.load_count++] = address.loads[i];
    return loaded;
}

/* Returns what the nearest earlier instruction that changes the register has put there. */
static struct slice of_assignment(const struct slice_source *source, int number, size_t before,
                                  unsigned level)
{
    for (size_t i = before; level < MAX_LEVELS && i-- && before - i <= MAX_DISTANCE;) {
        const struct instruction *instruction = &source->code->at[i];
        enum operation operation = instruction->operation;
        if (operation == OPERATION_JUMP || operation == OPERATION_RETURN)
            break;
        if (!changes(source, i, number))
            continue;
        if (instruction->destination != number ||
            (operation != OPERATION_COPY && operation != OPERATION_LOAD))
            break;
        struct slice value = of_operand(source, instruction->source, i, level + 1);
        return operation == OPERATION_LOAD ? load(source, value) : value;
    }
    return (struct slice){0};
}

static struct slice of_register(const struct slice_source *source, int number, size_t before,
                                unsigned level)
{
    bool is_current = frame_knows(source->frame, (uint64_t)number);
    for (size_t i = before; is_current && i + 1 < source->code->len; i++)
        is_current = !changes(source, i, number);
    struct slice traced = of_assignment(source, number, before, level);
    if (!is_current)
        return traced;
    uint64_t value = source->frame->registers[number];
    return traced.is_known && traced.value == value
               ? traced
               : (struct slice){.is_known = true, .value = value, .base = value};
}

static struct slice of_operand(const struct slice_source *source, struct operand operand,
                               size_t before, unsigned level)
{
    const struct slice zero = {.is_known = true};
    struct slice base = operand.base == NO_REGISTER
                            ? zero
                            : of_register(source, operand.base, before, level),
                 index = operand.index == NO_REGISTER
                             ? zero
                             : of_register(source, operand.index, before, level);
    if (operand.is_opaque || !base.is_known || !index.is_known)
        return (struct slice){0};
    /* Without a scale, either register may be the pointer. An offset is the smaller. */
    struct slice sum = operand.scale == 1 && index.value > base.value ? index : base;
    sum.value = base.value + index.value * operand.scale + operand.displacement;
    if (operand.base == NO_REGISTER && operand.scale != 1)
        sum.base = operand.displacement;
    return sum;
}

struct slice slice_operand(const struct slice_source *source, struct operand operand)
{
    return source->code->len ? of_operand(source, operand, source->code->len - 1, 0)
                             : (struct slice){0};
}

struct slice slice_target(const struct slice_source *source)
{
    if (!source->code->len)
        return (struct slice){0};
    const struct instruction *last = vec_last(source->code);
    if (last->operation != OPERATION_CALL && last->operation != OPERATION_JUMP)
        return (struct slice){0};
    struct slice target = slice_operand(source, last->source);
    return last->is_indirect ? load(source, target) : target;
}

struct slice slice_argument(const struct slice_source *source, size_t index)
{
    static const int x86_arguments[] = {5, 4, 1};
    int number = source->machine == EM_X86_64 ? x86_arguments[index] : (int)index;
    return slice_operand(source, (struct operand){.base = number, .index = NO_REGISTER});
}
