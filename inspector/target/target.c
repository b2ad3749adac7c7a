#include "target/target.h"

#include <elf.h>
#include <stdio.h>

#include "base/cursor.h"

void target_free(struct target *target)
{
    mappings_free(&target->mappings);
    vec_free(&target->stack_pointers);
    vec_free(&target->thread_pointers);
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
    static _Thread_local char name[24];
    const char *abbreviation = sigabbrev_np(signal);
    if (abbreviation)
        snprintf(name, sizeof name, "SIG%s", abbreviation);
    else
        snprintf(name, sizeof name, "signal %d", signal);
    return name;
}
