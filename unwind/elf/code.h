/* Recognizes a few patterns in x86-64 and aarch64 machine code, without a full disassembler. All
 * addresses are link-time addresses. */
#pragma once

#include "base/vec.h"
#include "unwind/elf/elf_file.h"

enum reference_kind { REFERS_TO_DATA, LOADS_BYTE, LOADS_WORD, CALLS };

/* Calls `visit` with each address that the code in `range` seems to refer to, in order, until it
 * returns false. On x86-64, any bytes that look like such an instruction count, so the caller must
 * know roughly where a real reference would point. */
void code_each_reference(const struct elf_file *file, struct range range,
                         bool (*visit)(void *context, enum reference_kind kind, uint64_t address),
                         void *context);

/* Returns whether the bytes before `address` could be a call instruction. */
bool code_follows_call(const struct elf_file *file, uint64_t address);

/* The state for testing return addresses against one file. Set `file` and zero the rest to begin,
 * and call return_check_close() at the end. */
struct return_check {
    const struct elf_file *file;
    range_vec functions;
    bool has_functions;
};

/* Returns whether `address` is a possible return address: it follows a call, or is the code that
 * returns from a signal handler, or starts a function, as in a coroutine. On any other
 * architecture, every address passes. */
bool return_check_passes(struct return_check *check, uint64_t address);
void return_check_close(struct return_check *check);

/* Returns whether `address` is x86-64's code for returning from a signal handler. The frame above
 * such a frame was interrupted, and made no call. */
bool code_is_signal_return(const struct elf_file *file, uint64_t address);

/* Appends the ranges of the file's functions to `functions`, and sorts it. They come from
 * .eh_frame, which a stripped file still has. */
void code_list_functions(const struct elf_file *file, range_vec *functions);
