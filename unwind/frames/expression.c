#include "unwind/frames/expression.h"

#include <dwarf.h>

enum { DEPTH = 16 };

struct machine {
    const struct evaluation *context;
    uint64_t stack[DEPTH];
    size_t depth;
    bool has_failed;
};

static void push(struct machine *machine, uint64_t value, bool is_known)
{
    machine->has_failed |= !is_known || machine->depth == DEPTH;
    if (!machine->has_failed)
        machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
    machine->has_failed |= !machine->depth;
    return machine->depth ? machine->stack[--machine->depth] : 0;
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    const struct stack_frame *frame = machine->context->frame;
    bool is_known = frame_knows(frame, number);
    push(machine, is_known ? frame->registers[number] + offset : 0, is_known);
}

static void combine(struct machine *machine, unsigned atom)
{
    uint64_t b = pop(machine), a = pop(machine);
    switch (atom) {
    case DW_OP_plus:
        a += b;
        break;
    case DW_OP_minus:
        a -= b;
        break;
    case DW_OP_mul:
        a *= b;
        break;
    case DW_OP_and:
        a &= b;
        break;
    case DW_OP_or:
        a |= b;
        break;
    case DW_OP_shl:
        a = b < 64 ? a << b : 0;
        break;
    case DW_OP_shr:
        a = b < 64 ? a >> b : 0;
        break;
    case DW_OP_ge:
        a = (int64_t)a >= (int64_t)b;
        break;
    case DW_OP_drop:
        break;
    default:
        machine->has_failed = true;
    }
    push(machine, a, true);
}

static void step(struct machine *machine, const Dwarf_Op *operation)
{
    const struct evaluation *context = machine->context;
    unsigned atom = operation->atom;
    uint64_t value;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        push(machine, atom - DW_OP_lit0, true);
    } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
        push(machine, operation->number, true);
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        push_register(machine, atom - DW_OP_breg0, operation->number);
    } else if (atom == DW_OP_bregx) {
        push_register(machine, operation->number, operation->number2);
    } else if (atom == DW_OP_fbreg) {
        push(machine, context->frame_base + operation->number, context->frame_base);
    } else if (atom == DW_OP_call_frame_cfa) {
        push(machine, context->frame->top, context->frame->top);
    } else if (atom == DW_OP_plus_uconst) {
        push(machine, pop(machine) + operation->number, true);
    } else if (atom == DW_OP_deref) {
        bool is_read = memory_uint(context->memory, pop(machine), 8, &value);
        push(machine, value, is_read);
    } else if (atom == DW_OP_dup) {
        value = pop(machine);
        push(machine, value, true);
        push(machine, value, true);
    } else {
        combine(machine, atom);
    }
}

struct value_location expression_evaluate(const struct evaluation *context,
                                          const Dwarf_Op *operations, size_t count)
{
    if (count == 1 && operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31)
        return (struct value_location){IN_REGISTER, (uint64_t)operations->atom - DW_OP_reg0};
    if (count == 1 && operations->atom == DW_OP_regx)
        return (struct value_location){IN_REGISTER, operations->number};
    struct machine machine = {.context = context};
    bool is_value = count && operations[count - 1].atom == DW_OP_stack_value;
    for (size_t i = 0; i + is_value < count && !machine.has_failed; i++)
        step(&machine, &operations[i]);
    uint64_t result = pop(&machine);
    return (struct value_location){machine.has_failed ? NOWHERE
                                   : is_value         ? JUST_A_VALUE
                                                      : IN_MEMORY,
                                   result};
}
