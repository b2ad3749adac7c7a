#include "target/thread.h"

#include <elf.h>
#include <linux/futex.h>

/* The length of x86-64's user_regs_struct in words, and the indexes of orig_rax, rip, rsp and
 * fs_base. */
enum {
    X86_REGISTERS = 27,
    X86_SYSTEM_CALL = 15,
    X86_INSTRUCTION = 16,
    X86_STACK_POINTER = 19,
    X86_FS_BASE = 21
};
/* The length of aarch64's user_pt_regs in words, and the indexes of x8, sp and pc. */
enum { ARM_REGISTERS = 34, ARM_SYSTEM_CALL = 8, ARM_STACK_POINTER = 31, ARM_INSTRUCTION = 32 };
/* The offset of xmm0 in the FXSAVE area, and the DWARF number of rsp. */
enum { X86_FIRST_VECTOR = 160, X86_DWARF_STACK_POINTER = 7 };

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

void thread_set_vectors(struct thread *thread, unsigned machine, struct bytes registers)
{
    size_t start = machine == EM_X86_64 ? X86_FIRST_VECTOR : 0;
    size_t size = sizeof thread->vectors / (machine == EM_X86_64 ? 2 : 1);
    if (registers.len >= start + size)
        memcpy(thread->vectors, registers.at + start, size);
}

void thread_store_vectors(const struct thread *thread, unsigned machine, uint8_t *registers)
{
    memcpy(registers + (machine == EM_X86_64 ? X86_FIRST_VECTOR : 0), thread->vectors,
           sizeof thread->vectors / (machine == EM_X86_64 ? 2 : 1));
}

struct thread thread_with_registers(const struct thread *thread, unsigned machine)
{
    struct thread result = *thread;
    if (thread->has_registers)
        return result;
    memset(result.registers, 0, sizeof result.registers);
    result.registers[machine == EM_X86_64 ? X86_STACK_POINTER : ARM_STACK_POINTER] =
        thread->in_stack;
    if (machine == EM_X86_64)
        result.registers[X86_FS_BASE] = thread->thread_pointer;
    return result;
}

bool thread_is_in_system_call(const struct thread *thread, unsigned machine)
{
    /* aarch64's numbers for epoll_pwait, read, pselect, ppoll, waitid, futex, the sleeps, kill,
     * tkill, tgkill, rt_sigprocmask, the waits for a signal, accept, the receives and wait4. */
    static const uint16_t waits[] = {22,  63,  72,  73,  95,  98,  101, 115, 129, 130,
                                     131, 133, 135, 137, 202, 207, 212, 242, 260};
    if (!thread->has_registers || machine == EM_X86_64)
        return !thread->has_registers || (int64_t)thread->registers[X86_SYSTEM_CALL] >= 0;
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        if (thread->registers[ARM_SYSTEM_CALL] == waits[i])
            return true;
    return false;
}

bool thread_vectors_matter(const struct thread *thread, unsigned machine)
{
    return machine != EM_X86_64 || (int64_t)thread->registers[X86_SYSTEM_CALL] < 0;
}

uint64_t thread_instruction(const struct thread *thread, unsigned machine)
{
    if (!thread->has_registers)
        return thread->blocked_at;
    return thread->registers[machine == EM_X86_64 ? X86_INSTRUCTION : ARM_INSTRUCTION];
}

uint64_t thread_dwarf_registers(const struct thread *thread, unsigned machine,
                                uint64_t values[MAX_REGISTERS])
{
    /* For each DWARF register number, its index in user_regs_struct. */
    static const uint8_t x86_places[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0};
    bool is_x86 = machine == EM_X86_64;
    size_t count = is_x86 ? COUNT_OF(x86_places) : ARM_STACK_POINTER + 1;
    for (size_t i = 0; i < count; i++)
        values[i] = thread->registers[is_x86 ? x86_places[i] : i];
    if (thread->has_registers)
        return (1ULL << count) - 1;
    size_t stack_pointer = is_x86 ? X86_DWARF_STACK_POINTER : ARM_STACK_POINTER;
    values[stack_pointer] = thread->in_stack;
    return (uint64_t)(thread->blocked_at != 0) << stack_pointer;
}

bool thread_waits_in_epoll(const struct thread *thread, unsigned machine)
{
    enum { X86_WAIT = 232, X86_PWAIT = 281, ARM_PWAIT = 22, PWAIT2 = 441 };
    uint64_t call = thread->registers[machine == EM_X86_64 ? X86_SYSTEM_CALL : ARM_SYSTEM_CALL];
    return thread->has_registers &&
           (call == PWAIT2 ||
            (machine == EM_X86_64 ? call == X86_WAIT || call == X86_PWAIT : call == ARM_PWAIT));
}

static bool calls_futex(const struct thread *thread, unsigned machine, uint64_t operation)
{
    enum { X86_FUTEX = 202, ARM_FUTEX = 98, X86_RSI = 13, ARM_X1 = 1, OPERATION = 0x7f };
    bool is_x86 = machine == EM_X86_64;
    return thread->has_registers &&
           thread->registers[is_x86 ? X86_SYSTEM_CALL : ARM_SYSTEM_CALL] ==
               (is_x86 ? X86_FUTEX : ARM_FUTEX) &&
           (thread->registers[is_x86 ? X86_RSI : ARM_X1] & OPERATION) == operation;
}

bool thread_wakes_another(const struct thread *thread, unsigned machine)
{
    return calls_futex(thread, machine, FUTEX_WAKE);
}

bool thread_passes_a_lock(const struct thread *thread, unsigned machine)
{
    return calls_futex(thread, machine, FUTEX_WAIT) || thread_wakes_another(thread, machine);
}
