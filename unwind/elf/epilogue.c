#include "unwind/elf/epilogue.h"

#include <capstone/capstone.h>

#include "base/map.h"

/* The way out of a function is seldom a tenth as long. */
enum { MAX_INSTRUCTIONS = 2000, MAX_FRAME_BYTES = 1 << 20 };

/* One way through the code. `so_far.return_address` is where the stack pointer has got to. */
struct way {
    uint64_t address;
    struct epilogue so_far;
    bool has_called;
    int32_t at_call; /* Where the stack pointer was then. */
};
typedef VEC(struct way) way_vec;

static int preserved_number(unsigned name)
{
    if (name - X86_REG_R12 < 4)
        return 12 + (int)(name - X86_REG_R12);
    return name == X86_REG_RBX ? 3 : name == X86_REG_RBP ? 6 : -1;
}

/* Returns false if the instruction changes the stack pointer by an amount that is not known. */
static bool track_stack(const cs_insn *instruction, struct epilogue *state)
{
    const cs_x86 *detail = &instruction->detail->x86;
    const cs_x86_op *first = &detail->operands[0], *second = &detail->operands[1];
    bool is_register = detail->op_count && first->type == X86_OP_REG;
    if (instruction->id == X86_INS_PUSH) {
        state->return_address -= 8;
    } else if (instruction->id == X86_INS_POP) {
        int number = is_register ? preserved_number(first->reg) : -1;
        /* What lies below the starting point is yet to be pushed, and so is still in its register.
         */
        if (number >= 0 && state->return_address >= 0) {
            state->restored |= (uint16_t)(1U << number);
            state->saved[number] = state->return_address;
        }
        state->return_address += 8;
    } else if (is_register && first->reg == X86_REG_RSP && (first->access & CS_AC_WRITE)) {
        if ((instruction->id != X86_INS_ADD && instruction->id != X86_INS_SUB) ||
            second->type != X86_OP_IMM || second->imm < -MAX_FRAME_BYTES ||
            second->imm > MAX_FRAME_BYTES)
            return false;
        state->return_address +=
            (int32_t)(instruction->id == X86_INS_ADD ? second->imm : -second->imm);
    }
    return instruction->id != X86_INS_LEAVE && abs(state->return_address) <= MAX_FRAME_BYTES;
}

/* After a call that never returns, the way runs on into the next function. That one's `ret` is
 * known by the stack's alignment, which is right at a call and 8 bytes off at a return. */
static bool may_return(const struct way *way)
{
    return way->so_far.return_address >= 0 &&
           (!way->has_called || abs(way->so_far.return_address - way->at_call) % 16 == 8);
}

/* Appends the ways that lead on from the instruction, which is no `ret`. */
static void step_over(csh handle, const cs_insn *instruction, struct way way, way_vec *ways)
{
    const cs_x86_op *target = &instruction->detail->x86.operands[0];
    bool is_call = cs_insn_group(handle, instruction, CS_GRP_CALL);
    if (instruction->id == X86_INS_HLT || instruction->id == X86_INS_UD2 ||
        instruction->id == X86_INS_INT3 || (!is_call && !track_stack(instruction, &way.so_far)))
        return;
    if (is_call && !way.has_called) {
        way.has_called = true;
        way.at_call = way.so_far.return_address;
    }
    if (cs_insn_group(handle, instruction, CS_GRP_JUMP) && target->type == X86_OP_IMM) {
        way.address = (uint64_t)target->imm;
        vec_push(ways, way);
    }
    way.address = instruction->address + instruction->size;
    if (instruction->id != X86_INS_JMP)
        vec_push(ways, way);
}

struct epilogue epilogue_find(const struct elf_file *file, uint64_t address, bool is_after_call)
{
    struct epilogue found = {0};
    csh handle;
    if (file->header.machine != EM_X86_64 || cs_open(CS_ARCH_X86, CS_MODE_64, &handle))
        return found;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *instruction = cs_malloc(handle);
    if (!instruction)
        out_of_memory();
    AUTO_VEC way_vec ways = {0};
    CLEANUP(map_free) struct map seen = {0};
    vec_push(&ways, {.address = address, .has_called = is_after_call});
    /* The shortest way is the least likely to have left the function, so this goes breadth first.
     */
    for (size_t next = 0; next < ways.len && seen.len < MAX_INSTRUCTIONS && !found.is_found;
         next++) {
        struct way way = ways.at[next];
        struct bytes code = elf_file_at(file, way.address);
        if (!map_add(&seen, way.address) || !code.len ||
            !cs_disasm_iter(handle, &code.at, &code.len, &way.address, instruction))
            continue;
        if (instruction->id != X86_INS_RET) {
            step_over(handle, instruction, way, &ways);
        } else if (may_return(&way)) {
            found = way.so_far;
            found.is_found = true;
        }
    }
    cs_free(instruction, 1);
    cs_close(&handle);
    return found;
}
