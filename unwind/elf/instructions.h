/* Decodes x86-64 and aarch64 instructions with Capstone, into the little that is needed to tell
 * where an address came from. Registers go by their DWARF numbers. */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"
#include "base/vec.h"

enum { NO_REGISTER = -1, MAX_ACCESSES = 2 };

/* The sum of a base, an index times a scale, and a displacement. */
struct operand {
    int base, index; /* each may be NO_REGISTER */
    uint64_t scale, displacement;
    bool is_opaque; /* it has a part that is not in this sum, such as a segment */
};

struct memory_access {
    struct operand address;
    bool is_write;
};

enum operation {
    OPERATION_OTHER,
    OPERATION_COPY, /* `destination` gets the value of `source` */
    OPERATION_LOAD, /* `destination` gets the word at `source` */
    OPERATION_CALL,
    OPERATION_JUMP, /* one that is always taken */
    OPERATION_RETURN,
    OPERATION_DIVIDE,
};

struct instruction {
    uint64_t address, size;
    enum operation operation;
    int destination;
    /* A call or a jump goes to the value of `source`, or with `is_indirect` to the word there. */
    struct operand source;
    bool is_indirect;
    uint64_t writes; /* a bit for each register that it changes */
    struct memory_access accesses[MAX_ACCESSES];
    size_t access_count;
};
typedef VEC(struct instruction) instruction_vec;

/* Decodes the code that is loaded at `address`, up to and with the instruction that contains
 * `last`. The result is empty if some bytes before that are no instruction. */
instruction_vec instructions_decode(unsigned machine, struct bytes code, uint64_t address,
                                    uint64_t last);
