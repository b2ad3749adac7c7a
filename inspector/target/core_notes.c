#include "target/core_notes.h"

#include <elf.h>
#include <stdio.h>

#include "base/sort.h"
#include "target/link_map.h"

/* The offsets of pr_cursig, pr_pid and pr_reg in the kernel's elf_prstatus, and of pr_flag, pr_pid,
 * pr_fname and pr_psargs in its elf_prpsinfo. They are the same on x86-64 and aarch64. */
enum {
    STATUS_SIGNAL = 12,
    STATUS_TID = 32,
    STATUS_REGISTERS = 112,
    INFO_FLAGS = 8,
    INFO_PID = 24,
    INFO_NAME = 40,
    INFO_ARGS = 56
};
enum { INFO_NAME_SIZE = 16, INFO_ARGS_SIZE = 80, MAX_THREADS = 1 << 18 };

static uint64_t field(struct bytes note, size_t offset, size_t size)
{
    struct cursor cursor = cursor_at(note, offset);
    return cursor_uint(&cursor, size);
}

static void read_thread(struct target *target, struct bytes note)
{
    struct thread thread = {.tid = (int)(field(note, STATUS_TID, 4) & INT32_MAX)};
    struct cursor registers = cursor_at(note, STATUS_REGISTERS);
    thread_set_registers(&thread, target->machine, (struct bytes){registers.at, registers.left});
    if (!target->threads.len)
        target->signal = (int)field(note, STATUS_SIGNAL, 2);
    if (target->threads.len < MAX_THREADS)
        vec_push(&target->threads, thread);
}

static void read_process(struct target *target, struct bytes note)
{
    if (note.len < INFO_ARGS + INFO_ARGS_SIZE)
        return;
    target->pid = (int)(field(note, INFO_PID, 4) & INT32_MAX);
    target->is_forked = field(note, INFO_FLAGS, 8) & TASK_IS_FORKED;
    memcpy(target->name, note.at + INFO_NAME, INFO_NAME_SIZE);
    memcpy(target->command, note.at + INFO_ARGS, INFO_ARGS_SIZE);
    for (size_t end = strlen(target->command); end && target->command[end - 1] == ' '; end--)
        target->command[end - 1] = '\0';
}

/* Parses NT_FILE: a count, a unit, three words for each mapping, and then the paths. The kernel's
 * unit for offsets is the page, and gcore's is the byte. */
static void read_files(struct bytes note, struct mappings *files)
{
    struct cursor names = cursor_at(note, 0);
    uint64_t count = cursor_uint(&names, 8), unit = cursor_uint(&names, 8);
    struct cursor ranges = cursor_split(&names, MIN(count, note.len) * 24);
    while (ranges.left) {
        struct mapping mapping = {.access = ACCESS_UNKNOWN};
        mapping.range.start = cursor_uint(&ranges, 8);
        mapping.range.end = cursor_uint(&ranges, 8);
        bool wraps = __builtin_mul_overflow(cursor_uint(&ranges, 8), unit, &mapping.offset);
        mapping.path = cursor_string(&names);
        if (names.overrun)
            return;
        if (!wraps)
            mappings_add(files, mapping);
    }
}

/* The segments give each mapping its access, and add those that no file backs. */
static void merge_segments(struct core *core)
{
    struct mappings *mappings = &core->target.mappings;
    AUTO_VEC VEC(struct mapping) anonymous = {0};
    mappings_sort(mappings);
    vec_each (segment, &core->segments) {
        const struct mapping *file = mappings_find(mappings, segment->range.start);
        if (file)
            mappings->list.at[file - mappings->list.at].access = segment->access;
        else
            vec_push(&anonymous, {.range = segment->range, .path = "", .access = segment->access});
    }
    vec_each (mapping, &anonymous)
        mappings_add(mappings, *mapping);
    mappings_sort(mappings);
}

/* The note follows the threads. One whose instruction pointer is 0 had no registers, unless it is
 * known to have crashed there. */
static void read_copy_flags(struct target *target, uint64_t flags)
{
    target->is_torn = flags & COPY_IS_TORN;
    target->is_last_copy = flags & COPY_IS_LAST;
    vec_each (thread, &target->threads)
        if (thread != target->threads.at || !target->signal_info.number)
            thread->has_registers &= thread_instruction(thread, target->machine) != 0;
    if (target->is_torn)
        notes_add(&target->notes, NOTE_APPROXIMATE,
                  "this is approximate, since the pages of this core are not all of one instant");
}

void core_describe(struct core *core, struct bytes notes)
{
    struct target *target = &core->target;
    struct bytes auxv = {0};
    for (struct cursor cursor = cursor_at(notes, 0); cursor.left;) {
        uint64_t owner_size = cursor_uint(&cursor, 4), size = cursor_uint(&cursor, 4);
        uint64_t type = cursor_uint(&cursor, 4);
        struct cursor owner = cursor_split(&cursor, align_up(owner_size, 4));
        struct bytes note = {cursor_take(&cursor, align_up(size, 4)), size};
        if (note.at && type == NT_ARM_TLS && target->machine == EM_AARCH64 && target->threads.len)
            vec_last(&target->threads)->thread_pointer = field(note, 0, 8);
        const char *name = cursor_string(&owner);
        target->is_by_debugger |= !strcmp(name, "GDB");
        if (note.at && type == COPY_NOTE_TYPE && !strcmp(name, COPY_NOTE_OWNER))
            read_copy_flags(target, field(note, 0, 4));
        if (!note.at || strcmp(name, "CORE") != 0)
            continue;
        if (type == NT_PRSTATUS)
            read_thread(target, note);
        else if (type == NT_FPREGSET && target->threads.len)
            thread_set_vectors(vec_last(&target->threads), target->machine, note);
        else if (type == NT_SIGINFO && target->threads.len == 1)
            target->signal_info = signal_info_parse(note);
        else if (type == NT_PRPSINFO)
            read_process(target, note);
        else if (type == NT_FILE)
            read_files(note, &target->mappings);
        else if (type == NT_AUXV)
            auxv = note;
    }
    vec_each (thread, &target->threads)
        if (thread->tid == target->pid)
            memcpy(thread->name, target->name, sizeof thread->name - 1);
    target->run = (struct run_id){.pid = target->pid, .image = auxv_image(auxv.at, auxv.len)};
    target->program_headers = auxv_value(auxv.at, auxv.len, AT_PHDR);
    target->vdso = auxv_value(auxv.at, auxv.len, AT_SYSINFO_EHDR);
    target->in_first_stack = auxv_value(auxv.at, auxv.len, AT_RANDOM);
    uint64_t page_size = auxv_value(auxv.at, auxv.len, AT_PAGESZ);
    if (page_size == 16 << 10 || page_size == 64 << 10)
        target->page_size = page_size;

    bool lists_files = target->mappings.list.len;
    merge_segments(core);
    if (!lists_files)
        link_map_name_mappings(target, auxv_value(auxv.at, auxv.len, AT_EXECFN));
}
