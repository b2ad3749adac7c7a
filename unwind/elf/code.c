#include "unwind/elf/code.h"

#include "base/sort.h"

typedef bool reference_visitor(void *context, enum reference_kind kind, uint64_t address);

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = 1ULL << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static void scan_x86(struct bytes code, uint64_t start, reference_visitor *visit, void *context)
{
    /* The opcodes of lea, mov, movzx, cmp and test with a memory operand. The last three also take
     * an immediate byte. */
    static const char readers[] = "\x8d\x8a\x8b\xb6\x38\x3a\x84\x39\x3b\x80\x83\xf6";
    static const char with_immediate[] = "\x80\x83\xf6";
    for (size_t i = 0; i + 6 <= code.len; i++) {
        uint8_t opcode = code.at[i];
        enum reference_kind kind = REFERS_TO_DATA;
        size_t operand = i + 2, end = i + 6;
        uint64_t base = start;
        if (opcode == 0xc7 && code.at[i + 1] >> 3 == 0x18) {
            base = -end; /* mov of an immediate: a non-PIE program has the address itself */
        } else if (opcode == 0xe8) {
            kind = CALLS;
            operand--;
            end--;
        } else if ((code.at[i + 1] & 0xc7) != 0x05 || !opcode || !strchr(readers, opcode)) {
            continue; /* not a read relative to rip */
        } else if (opcode == 0x8a || (opcode == 0xb6 && i && code.at[i - 1] == 0x0f)) {
            kind = LOADS_BYTE;
        } else if (opcode == 0x8b) {
            kind = LOADS_WORD;
        } else if (strchr(with_immediate, opcode)) {
            end++;
        }
        if (!visit(context, kind, base + end + sign_extend(load_u32(code.at + operand), 32)))
            return;
    }
}

/* An address takes two instructions: adrp for its page, then an add or a load. The patterns below
 * are, in order, adrp, bl, add, ldrb, and ldr of 4 or 8 bytes. */
static void scan_arm(struct bytes code, uint64_t start, reference_visitor *visit, void *context)
{
    uint64_t pages[32] = {0};
    for (size_t i = 0; i + 4 <= code.len; i += 4) {
        uint32_t word = load_u32(code.at + i), operation = word & 0xffc00000;
        uint64_t page = pages[word >> 5 & 31], offset = word >> 10 & 0xfff;
        bool goes_on = true;
        if ((word & 0x9f000000) == 0x90000000)
            pages[word & 31] = align_down(start + i, 4096) +
                               (sign_extend((word >> 3 & ~3U) | (word >> 29 & 3), 21) << 12);
        else if (word >> 26 == 0x25)
            goes_on = visit(context, CALLS, start + i + (sign_extend(word, 26) << 2));
        else if (page && operation == 0x91000000)
            goes_on = visit(context, REFERS_TO_DATA, page + offset);
        else if (page && operation == 0x39400000)
            goes_on = visit(context, LOADS_BYTE, page + offset);
        else if (page && (operation == 0xb9400000 || operation == 0xf9400000))
            goes_on = visit(context, LOADS_WORD, page + (offset << (word >> 30)));
        if (!goes_on)
            return;
    }
}

void code_each_reference(const struct elf_file *file, struct range range, reference_visitor *visit,
                         void *context)
{
    struct bytes code = elf_file_at(file, range.start);
    code.len = MIN(code.len, range.end - range.start);
    if (file->header.machine == EM_X86_64)
        scan_x86(code, range.start, visit, context);
    else if (file->header.machine == EM_AARCH64)
        scan_arm(code, range.start, visit, context);
}

/* Returns the length of the instruction "call *operand" at `opcode`, or 0 if it is another
 * instruction. */
static size_t indirect_call_length(const uint8_t *opcode)
{
    unsigned mode = opcode[1] >> 6, base = opcode[1] & 7;
    if (opcode[0] != 0xff || (opcode[1] >> 3 & 7) != 2)
        return 0;
    if (mode == 3)
        return 2;
    size_t length = base == 4 ? 3 : 2;
    if (base == 4)
        base = opcode[2] & 7;
    return length + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

bool code_is_signal_return(const struct elf_file *file, uint64_t address)
{
    static const char sigreturn[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    struct bytes code = elf_file_at(file, address);
    return code.len >= sizeof sigreturn && !memcmp(code.at, sigreturn, sizeof sigreturn - 1);
}

bool code_follows_call(const struct elf_file *file, uint64_t address)
{
    enum { BEFORE = 7, AFTER = 2 };
    uint8_t window[BEFORE + AFTER] = {0}, *end = window + BEFORE;
    for (size_t back = BEFORE; back; back--) {
        struct bytes code = elf_file_at(file, address - back);
        if (code.len >= back) {
            memcpy(end - back, code.at, MIN(code.len, back + AFTER));
            break;
        }
    }
    if (file->header.machine == EM_AARCH64) {
        uint32_t word = load_u32(end - 4);
        return word >> 26 == 0x25 || (word & 0xfefff000) == 0xd63f0000;
    }
    if (file->header.machine != EM_X86_64)
        return true;
    for (size_t length = 2; length <= BEFORE; length++)
        if (indirect_call_length(end - length) == length)
            return true;
    return end[-5] == 0xe8;
}

void code_list_functions(const struct elf_file *file, range_vec *functions)
{
    const Elf64_Shdr *section = elf_file_find(file, ".eh_frame");
    struct bytes table = elf_file_section(file, ".eh_frame");
    for (struct cursor cursor = cursor_at(table, 0); cursor.left;) {
        struct cursor entry = cursor_split(&cursor, cursor_uint(&cursor, 4));
        if (!cursor_uint(&entry, 4))
            continue; /* a CIE */
        /* Compilers give the start as 4 bytes relative to their own place. */
        uint64_t place = section->sh_addr + (uint64_t)(entry.at - table.at);
        uint64_t start = place + sign_extend(cursor_uint(&entry, 4), 32);
        uint64_t size = cursor_uint(&entry, 4);
        if (size && elf_file_at(file, start).len >= size)
            vec_push(functions, {start, start + size});
    }
    vec_sort(functions, range_compare);
}

bool return_check_passes(struct return_check *check, uint64_t address)
{
    if (code_follows_call(check->file, address) || code_is_signal_return(check->file, address))
        return true;
    if (!check->has_functions)
        code_list_functions(check->file, &check->functions);
    check->has_functions = true;
    size_t rank = vec_rank(&check->functions, start, address);
    return rank && check->functions.at[rank - 1].start == address;
}

void return_check_close(struct return_check *check)
{
    vec_free(&check->functions);
}
