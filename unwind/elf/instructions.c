#include "unwind/elf/instructions.h"

#include <capstone/capstone.h>
#include <elf.h>

#include "base/memory.h"

enum { ARM_FRAME_POINTER = 29, ARM_LINK = 30, ARM_STACK_POINTER = 31 };

static const struct operand nothing = {.base = NO_REGISTER, .index = NO_REGISTER};

static int x86_number(unsigned name)
{
    /* The parts of each of the first eight registers, in DWARF's order. */
    static const unsigned parts[][5] = {
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL}};
    static const unsigned eighth[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};
    for (int number = 0; name && number < (int)COUNT_OF(parts); number++)
        for (size_t i = 0; i < COUNT_OF(*parts); i++)
            if (parts[number][i] == name)
                return number;
    for (size_t i = 0; i < COUNT_OF(eighth); i++)
        if (name - eighth[i] < 8)
            return 8 + (int)(name - eighth[i]);
    return NO_REGISTER;
}

static struct operand x86_operand(const cs_insn *decoded, const cs_x86_op *from)
{
    struct operand operand = nothing;
    if (from->type == X86_OP_IMM) {
        operand.displacement = (uint64_t)from->imm;
    } else if (from->type == X86_OP_REG) {
        operand.base = x86_number(from->reg);
        operand.is_opaque = operand.base == NO_REGISTER;
    } else {
        operand =
            (struct operand){x86_number(from->mem.base), x86_number(from->mem.index),
                             (uint64_t)from->mem.scale, (uint64_t)from->mem.disp,
                             from->mem.segment == X86_REG_FS || from->mem.segment == X86_REG_GS};
        operand.is_opaque |= from->mem.index && operand.index == NO_REGISTER;
        if (from->mem.base == X86_REG_RIP)
            operand.displacement += decoded->address + decoded->size;
    }
    return operand;
}

/* Capstone 4 calls the memory of some stores read, so a move goes by the order of its operands. */
static bool x86_is_write(const cs_insn *decoded, uint8_t index)
{
    bool is_move = strstr(decoded->mnemonic, "mov") || strstr(decoded->mnemonic, "stos");
    return is_move ? !index : decoded->detail->x86.operands[index].access & CS_AC_WRITE;
}

static void x86_describe_assignment(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86_op *to = decoded->detail->x86.operands, *from = to + 1;
    unsigned id = decoded->id;
    struct operand source = x86_operand(decoded, from);
    instruction->destination = x86_number(to->reg);
    if (id == X86_INS_MOV || id == X86_INS_MOVABS || id == X86_INS_LEA) {
        instruction->operation =
            id != X86_INS_LEA && from->type == X86_OP_MEM ? OPERATION_LOAD : OPERATION_COPY;
        instruction->source = source;
    } else if (id == X86_INS_ADD && from->type != X86_OP_MEM) {
        instruction->operation = OPERATION_COPY;
        instruction->source = (struct operand){instruction->destination, source.base, 1,
                                               source.displacement, source.is_opaque};
    }
}

static void x86_describe(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_x86 *detail = &decoded->detail->x86;
    const cs_x86_op *first = detail->operands;
    unsigned id = decoded->id;
    for (uint8_t i = 0; i < detail->op_count && id != X86_INS_LEA && id != X86_INS_NOP; i++)
        if (first[i].type == X86_OP_MEM && instruction->access_count < MAX_ACCESSES)
            instruction->accesses[instruction->access_count++] =
                (struct memory_access){x86_operand(decoded, &first[i]), x86_is_write(decoded, i)};
    if (id == X86_INS_RET) {
        instruction->operation = OPERATION_RETURN;
    } else if (id == X86_INS_DIV || id == X86_INS_IDIV) {
        instruction->operation = OPERATION_DIVIDE;
    } else if ((id == X86_INS_CALL || id == X86_INS_JMP) && detail->op_count) {
        instruction->operation = id == X86_INS_CALL ? OPERATION_CALL : OPERATION_JUMP;
        instruction->source = x86_operand(decoded, first);
        instruction->is_indirect = first->type == X86_OP_MEM;
    } else if (detail->op_count == 2 && first->type == X86_OP_REG && first->size == 8) {
        x86_describe_assignment(decoded, instruction);
    }
}

static int arm_wide_number(unsigned name)
{
    return name - ARM64_REG_X0 < ARM_FRAME_POINTER ? (int)(name - ARM64_REG_X0)
           : name == ARM64_REG_FP                  ? ARM_FRAME_POINTER
           : name == ARM64_REG_LR                  ? ARM_LINK
           : name == ARM64_REG_SP                  ? ARM_STACK_POINTER
                                                   : NO_REGISTER;
}

static int arm_number(unsigned name)
{
    return name - ARM64_REG_W0 <= ARM_LINK ? (int)(name - ARM64_REG_W0) : arm_wide_number(name);
}

static struct operand arm_operand(const cs_arm64_op *from)
{
    struct operand operand = nothing;
    unsigned shift = from->shift.type == ARM64_SFT_LSL ? from->shift.value % 64 : 0;
    if (from->type == ARM64_OP_IMM) {
        operand.displacement = (uint64_t)from->imm << shift;
    } else if (from->type == ARM64_OP_MEM) {
        operand = (struct operand){arm_number(from->mem.base), arm_number(from->mem.index),
                                   1ULL << shift, (uint64_t)(int64_t)from->mem.disp, false};
    } else {
        operand.base = from->type == ARM64_OP_REG ? arm_wide_number(from->reg) : NO_REGISTER;
        operand.is_opaque = operand.base == NO_REGISTER || from->shift.value;
    }
    return operand;
}

static void arm_describe_assignment(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    unsigned id = decoded->id;
    struct operand source = arm_operand(&detail->operands[1]);
    instruction->destination = arm_wide_number(detail->operands[0].reg);
    if (id == ARM64_INS_ADD && detail->op_count == 3) {
        struct operand added = arm_operand(&detail->operands[2]);
        instruction->operation = OPERATION_COPY;
        source = (struct operand){source.base, added.base, 1, added.displacement,
                                  source.is_opaque || added.is_opaque};
    } else if (id == ARM64_INS_LDP && detail->op_count >= 3) {
        /* Only the first of the two registers is followed. */
        instruction->operation = OPERATION_LOAD;
        source = arm_operand(&detail->operands[2]);
    } else if (id == ARM64_INS_LDR || id == ARM64_INS_LDUR || id == ARM64_INS_LDAR) {
        instruction->operation = OPERATION_LOAD;
    } else if (id == ARM64_INS_MOV || id == ARM64_INS_ADRP || id == ARM64_INS_ADR) {
        instruction->operation = OPERATION_COPY;
    }
    instruction->source = source;
}

static void arm_describe(const cs_insn *decoded, struct instruction *instruction)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const cs_arm64_op *first = detail->operands;
    unsigned id = decoded->id;
    bool is_store = !strncmp(decoded->mnemonic, "st", 2);
    for (uint8_t i = 0; i < detail->op_count; i++)
        if (first[i].type == ARM64_OP_MEM && instruction->access_count < MAX_ACCESSES)
            instruction->accesses[instruction->access_count++] =
                (struct memory_access){arm_operand(&first[i]), is_store};
    /* Capstone 4 says that comparisons and branches change the register that they test. */
    if (id == ARM64_INS_CMP || id == ARM64_INS_CMN || id == ARM64_INS_TST || id == ARM64_INS_CBZ ||
        id == ARM64_INS_CBNZ || id == ARM64_INS_TBZ || id == ARM64_INS_TBNZ)
        instruction->writes = 0;
    bool is_call = id == ARM64_INS_BL || id == ARM64_INS_BLR,
         is_jump = id == ARM64_INS_BR || (id == ARM64_INS_B && !strchr(decoded->mnemonic, '.'));
    if (id == ARM64_INS_RET) {
        instruction->operation = OPERATION_RETURN;
    } else if ((is_call || is_jump) && detail->op_count) {
        instruction->operation = is_call ? OPERATION_CALL : OPERATION_JUMP;
        instruction->source = arm_operand(first);
    } else if (!is_store && detail->op_count >= 2 && first->type == ARM64_OP_REG &&
               arm_wide_number(first->reg) != NO_REGISTER) {
        arm_describe_assignment(decoded, instruction);
    }
}

static struct instruction describe(csh handle, bool is_x86, const cs_insn *decoded)
{
    struct instruction instruction = {.address = decoded->address,
                                      .size = decoded->size,
                                      .destination = NO_REGISTER,
                                      .source = nothing};
    cs_regs read, written;
    uint8_t read_count, written_count;
    if (cs_regs_access(handle, decoded, read, &read_count, written, &written_count)) {
        instruction.writes = UINT64_MAX;
        written_count = 0;
    }
    for (uint8_t i = 0; i < written_count; i++) {
        int number = is_x86 ? x86_number(written[i]) : arm_number(written[i]);
        instruction.writes |= number == NO_REGISTER ? 0 : 1ULL << number;
    }
    (is_x86 ? x86_describe : arm_describe)(decoded, &instruction);
    return instruction;
}

instruction_vec instructions_decode(unsigned machine, struct bytes code, uint64_t address,
                                    uint64_t last)
{
    instruction_vec instructions = {0};
    bool is_x86 = machine == EM_X86_64;
    csh handle;
    if (cs_open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, is_x86 ? CS_MODE_64 : CS_MODE_ARM, &handle))
        return instructions;
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *decoded = cs_malloc(handle);
    if (!decoded)
        out_of_memory();
    while (address <= last && cs_disasm_iter(handle, &code.at, &code.len, &address, decoded))
        vec_push(&instructions, describe(handle, is_x86, decoded));
    if (address <= last)
        vec_free(&instructions);
    cs_free(decoded, 1);
    cs_close(&handle);
    return instructions;
}
