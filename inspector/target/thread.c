#include "target/thread.h"

#include <elf.h>

enum { X86_REGISTERS = 27, X86_STACK_POINTER = 19, X86_FS_BASE = 21 };
enum { ARM_REGISTERS = 34, ARM_STACK_POINTER = 31 };

void thread_set_registers(struct thread *thread, unsigned machine, struct bytes registers)
{
    bool is_x86 = machine == EM_X86_64;
    size_t size = sizeof *thread->registers * (is_x86 ? X86_REGISTERS : ARM_REGISTERS);
    if (registers.len < size)
        return;
    memcpy(thread->registers, registers.at, size);
    thread->has_registers = true;
    thread->in_stack = thread->registers[is_x86 ? X86_STACK_POINTER : ARM_STACK_POINTER];
    if (is_x86)
        thread->thread_pointer = thread->registers[X86_FS_BASE];
}
