/* What can be learned from machine code without running it or disassembling it in full. */
#pragma once

#include "base/vec.h"
#include "unwind/elf/elf_file.h"

enum reference_kind { REFERS_TO_DATA, LOADS_BYTE, LOADS_WORD, CALLS };

/* Calls `visit` with the addresses that the code in `range` seems to refer to, in order, until it
 * returns false. On x86-64 any bytes that look like such an instruction count, so the caller must
 * know roughly where a true one points. Addresses are link-time. */
void code_each_reference(const struct elf_file *file, struct range range,
                         bool (*visit)(void *context, enum reference_kind kind, uint64_t address),
                         void *context);

/* Tests addresses that a stack returns to. It starts as zeros but for the file. */
struct return_check {
    const struct elf_file *file;
    range_vec functions;
    bool has_functions;
};

/* Whether a call ends just before the address, a signal handler returns to it, or a coroutine
 * starts there. On an architecture that it cannot decode, any address passes. */
bool return_check_passes(struct return_check *check, uint64_t address);
void return_check_close(struct return_check *check);

/* Whether a signal handler returns here on x86-64. Then the next frame was interrupted, and made no
 * call. */
bool code_is_signal_return(const struct elf_file *file, uint64_t address);

/* The functions of a file in order, from the unwind tables, which stripping leaves. */
void code_list_functions(const struct elf_file *file, range_vec *functions);
