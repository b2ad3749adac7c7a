/* Finds out how x86-64 code that has no unwinding tables returns, by following it to a `ret`. musl
 * is built without such tables. */
#pragma once

#include "unwind/elf/elf_file.h"

enum { EPILOGUE_REGISTERS = 16 };

/* All offsets are in bytes from the stack pointer at the instruction that was asked about. */
struct epilogue {
    bool is_found;
    int32_t return_address;
    uint16_t restored; /* A bit for each DWARF register that is popped from the stack. */
    int32_t saved[EPILOGUE_REGISTERS];
};

/* `address` is the link-time address of the next instruction to run, and `is_after_call` says that
 * a call returns there. Nothing is found for a function that never returns, or that restores its
 * stack pointer from a register. */
struct epilogue epilogue_find(const struct elf_file *file, uint64_t address, bool is_after_call);
