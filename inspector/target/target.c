#include "target/target.h"

#include <elf.h>
#include <stdio.h>

#include "base/cursor.h"

/* On aarch64, the thread pointer of a running process is known only roughly: it may be too low by
 * up to the size of struct pthread. */
enum { ARM_DESCRIPTOR_BYTES = 0x800 };

void target_free(struct target *target)
{
    mappings_free(&target->mappings);
    vec_free(&target->threads);
    vec_free(&target->vanished);
    vec_free(&target->in_kernel.of_epoll);
    vec_free(&target->in_kernel.of_timers);
    vec_free(&target->changing);
    vec_free(&target->later_words);
    vec_free(&target->recent_targets);
    notes_free(&target->notes);
}

uint64_t auxv_value(const void *auxv, size_t size, uint64_t type)
{
    for (struct cursor cursor = {auxv, size, false}; cursor.left;) {
        uint64_t found = cursor_uint(&cursor, 8), value = cursor_uint(&cursor, 8);
        if (found == type)
            return value;
    }
    return 0;
}

/* The AT_RANDOM bytes themselves would tell runs apart better. But they are the stack's canary,
 * which must not appear in our output. */
uint64_t auxv_image(const void *auxv, size_t size)
{
    uint64_t places[] = {auxv_value(auxv, size, AT_RANDOM), auxv_value(auxv, size, AT_PHDR),
                         auxv_value(auxv, size, AT_BASE)};
    return places[0] ? hash_bytes(places, sizeof places) >> 32 | 1 : 0;
}

struct range target_thread_storage(const struct target *target, const struct thread *thread)
{
    uint64_t pointer = thread->thread_pointer;
    if (pointer <= target->tls_size || pointer >= ADDRESS_LIMIT)
        return (struct range){0};
    const struct mapping *around = mappings_find(&target->mappings, pointer - 1);
    if (target->machine == EM_X86_64)
        return (struct range){MAX(pointer - target->tls_size, around ? around->range.start : 0),
                              pointer};
    return (struct range){pointer, pointer + ARM_DESCRIPTOR_BYTES + target->tls_size};
}

const char *machine_name(unsigned machine)
{
    static const struct {
        unsigned machine;
        const char *name;
    } names[] = {
        {EM_X86_64, "x86-64"},  {EM_AARCH64, "aarch64"}, {EM_386, "i386"},
        {EM_ARM, "32-bit ARM"}, {EM_PPC64, "ppc64"},     {EM_PPC, "PowerPC"},
        {EM_S390, "s390"},      {EM_RISCV, "RISC-V"},    {EM_MIPS, "MIPS"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].machine == machine)
            return names[i].name;
    return "unknown";
}

const char *signal_name(int signal)
{
    /* x86-64 and aarch64 number them alike. */
    static const char *const names[] = {
        "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
        "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
        "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
    static _Thread_local char name[24];
    if (signal > 0 && (size_t)signal <= COUNT_OF(names))
        snprintf(name, sizeof name, "SIG%s", names[signal - 1]);
    else
        snprintf(name, sizeof name, "signal %d", signal);
    return name;
}
