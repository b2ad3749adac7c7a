#include "target/core_writer.h"

#include <elf.h>
#include <errno.h>
#include <sys/procfs.h>

#include "base/bits.h"
#include "target/core_notes.h"

/* A longer run of untouched pages is left out, as the kernel leaves out an untouched mapping. */
#define MAX_ZERO_RUN (1ULL << 30)
enum { CHUNK = 256 << 10 };

enum storage { STORED, UNTOUCHED, LEFT_OUT, MISSING };

struct run {
    struct range range;
    enum storage storage;
    unsigned access;
};
typedef VEC(struct run) run_vec;

static struct run run_at(const struct memory_copy *copy, const struct mapping *mapping,
                         uint64_t address)
{
    struct region region = copy->memory.region_at(copy->memory.self, address);
    struct run run = {{address, MIN(region.end, mapping->range.end)}, STORED, mapping->access};
    bool is_listed =
        page_store_find(&copy->store, address) &&
        bits_has(page_store_find(&copy->store, address)->listed, address % GROUP_BYTES / PAGE);
    bool is_foreign = mapping_has_backing(mapping) || mapping->is_shared;
    if (region.content == CONTENT_ABSENT)
        run.storage = is_listed || !is_foreign ? MISSING : LEFT_OUT;
    else if (region.content == CONTENT_ZEROS)
        run.storage =
            mapping_has_backing(mapping) || !(mapping->access & MAY_READ) ? LEFT_OUT : UNTOUCHED;
    return run;
}

static void add_run(run_vec *runs, size_t first, struct run run)
{
    if (runs->len > first && vec_last(runs)->storage == run.storage)
        vec_last(runs)->range.end = run.range.end;
    else
        vec_push(runs, run);
}

static void list_runs(const struct memory_copy *copy, const struct mapping *mapping, run_vec *runs)
{
    AUTO_VEC run_vec found = {0};
    for (uint64_t at = mapping->range.start; at < mapping->range.end;
         at = vec_last(&found)->range.end)
        add_run(&found, 0, run_at(copy, mapping, at));
    size_t first = runs->len;
    vec_each (run, &found) {
        if (run->storage == UNTOUCHED)
            run->storage = run->range.end - run->range.start > MAX_ZERO_RUN ? LEFT_OUT : STORED;
        add_run(runs, first, *run);
    }
}

static void add_note(byte_vec *notes, const char *owner, uint32_t type, const void *bytes,
                     size_t size)
{
    Elf64_Nhdr header = {(uint32_t)strlen(owner) + 1, (uint32_t)size, type};
    const struct bytes parts[] = {{(const void *)&header, sizeof header},
                                  {(const void *)owner, header.n_namesz},
                                  {bytes, size}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        uint8_t *place = vec_extend(notes, align_up(parts[i].len, 4));
        memset(place, 0, align_up(parts[i].len, 4));
        memcpy(place, parts[i].at, parts[i].len);
    }
}

static void add_signal(byte_vec *notes, struct signal_info info)
{
    uint32_t words[32] = {(uint32_t)info.number, 0, (uint32_t)info.code};
    uint64_t first_field = signal_is_fault(info) ? info.address : (uint64_t)info.sender;
    memcpy(words + 4, &first_field, sizeof first_field);
    add_note(notes, "CORE", NT_SIGINFO, words, sizeof words);
}

static void add_thread(byte_vec *notes, const struct target *target, const struct thread *thread)
{
    struct elf_prstatus status = {.pr_cursig = (short)target->signal, .pr_pid = thread->tid};
    struct thread written = thread_with_registers(thread, target->machine);
    memcpy(&status.pr_reg, written.registers, sizeof status.pr_reg);
    add_note(notes, "CORE", NT_PRSTATUS, &status, sizeof status);
    if (thread == target->threads.at && target->signal_info.number)
        add_signal(notes, target->signal_info);
    uint8_t vectors[sizeof(elf_fpregset_t)] = {0};
    thread_store_vectors(thread, target->machine, vectors);
    add_note(notes, "CORE", NT_FPREGSET, vectors, sizeof vectors);
    if (target->machine == EM_AARCH64)
        add_note(notes, "LINUX", NT_ARM_TLS, &thread->thread_pointer, WORD);
}

static void add_files(byte_vec *notes, const struct target *target)
{
    AUTO_VEC u64_vec words = {0};
    AUTO_VEC byte_vec all = {0};
    AUTO_VEC byte_vec names = {0};
    vec_append(&words, ((uint64_t[]){0, PAGE}), 2);
    vec_each (mapping, &target->mappings.list) {
        if (!mapping_is_file(mapping))
            continue;
        uint64_t entry[] = {mapping->range.start, mapping->range.end, mapping->offset / PAGE};
        words.at[0]++;
        vec_append(&words, entry, COUNT_OF(entry));
        vec_append(&names, (const uint8_t *)mapping->path, strlen(mapping->path) + 1);
    }
    vec_append(&all, (const uint8_t *)words.at, words.len * WORD);
    vec_append(&all, names.at, names.len);
    add_note(notes, "CORE", NT_FILE, all.at, all.len);
}

static void add_notes(byte_vec *notes, const struct target *target, const struct process *process)
{
    struct elf_prpsinfo info = {.pr_pid = target->pid,
                                .pr_flag = target->is_forked ? TASK_IS_FORKED : 0};
    memcpy(info.pr_fname, target->name, sizeof info.pr_fname - 1);
    memcpy(info.pr_psargs, target->name, sizeof info.pr_fname - 1);
    add_note(notes, "CORE", NT_PRPSINFO, &info, sizeof info);
    add_note(notes, "CORE", NT_AUXV, process->auxv, process->auxv_size);
    add_files(notes, target);
    vec_each (thread, &target->threads)
        add_thread(notes, target, thread);
    uint32_t flags =
        (target->is_torn ? COPY_IS_TORN : 0) | (target->is_last_copy ? COPY_IS_LAST : 0);
    add_note(notes, COPY_NOTE_OWNER, COPY_NOTE_TYPE, &flags, sizeof flags);
}

static void write_run(const struct memory_copy *copy, struct range range, struct zstd_file *out)
{
    AUTO_FREE uint8_t *chunk = alloc_zeroed(CHUNK, 1);
    for (uint64_t at = range.start, size; at < range.end && !out->failure; at += size) {
        size = MIN(CHUNK, range.end - at);
        if (!memory_read(&copy->memory, at, chunk, size))
            out->failure = EIO;
        zstd_file_write(out, chunk, size);
    }
}

typedef VEC(Elf64_Phdr) header_vec;

/* The stored runs follow each other from `offset` on, and the missing ones would follow those. */
static void add_segments(header_vec *headers, const run_vec *runs, uint64_t offset)
{
    uint64_t beyond = offset;
    vec_each (run, runs)
        beyond += run->storage == STORED ? run->range.end - run->range.start : 0;
    vec_each (run, runs) {
        uint64_t size = run->range.end - run->range.start,
                 *place = run->storage == MISSING ? &beyond : &offset;
        vec_push(headers, {.p_type = PT_LOAD,
                           .p_flags = run->access,
                           .p_offset = *place,
                           .p_vaddr = run->range.start,
                           .p_filesz = run->storage == LEFT_OUT ? 0 : size,
                           .p_memsz = size,
                           .p_align = PAGE});
        *place += vec_last(headers)->p_filesz;
    }
}

void core_write(const struct target *target, const struct memory_copy *copy, struct zstd_file *out)
{
    static const uint8_t padding[PAGE];
    AUTO_VEC run_vec runs = {0};
    AUTO_VEC byte_vec notes = {0};
    AUTO_VEC header_vec headers = {0};
    vec_each (mapping, &target->mappings.list)
        if (mapping->range.end <= ADDRESS_LIMIT)
            list_runs(copy, mapping, &runs);
    add_notes(&notes, target, copy->process);

    size_t count = runs.len + 1;
    bool is_extended = count >= PN_XNUM;
    Elf64_Shdr extension = {.sh_size = 1, .sh_info = (uint32_t)count};
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = (uint16_t)target->machine,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header + sizeof extension,
        .e_shoff = is_extended ? sizeof header : 0,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = (uint16_t)MIN(count, PN_XNUM),
        .e_shentsize = is_extended ? sizeof extension : 0,
        .e_shnum = is_extended};
    uint64_t start = header.e_phoff + count * sizeof(Elf64_Phdr), end = start + notes.len;
    vec_push(&headers, {.p_type = PT_NOTE, .p_offset = start, .p_filesz = notes.len, .p_align = 4});
    add_segments(&headers, &runs, align_up(end, PAGE));

    zstd_file_write(out, &header, sizeof header);
    zstd_file_write(out, &extension, sizeof extension);
    zstd_file_write(out, headers.at, count * sizeof *headers.at);
    zstd_file_write(out, notes.at, notes.len);
    zstd_file_write(out, padding, align_up(end, PAGE) - end);
    vec_each (run, &runs)
        if (run->storage == STORED)
            write_run(copy, run->range, out);
}
