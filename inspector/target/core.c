#include "target/core.h"

#include <elf.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/mapped_file.h"
#include "base/sort.h"
#include "base/text.h"
#include "target/core_notes.h"

/* The cache has BLOCKS blocks of BLOCK_SIZE bytes. The limits keep a damaged header from making us
 * allocate without bound. */
enum { BLOCK_SIZE = 8 << 10, BLOCKS = 64, MAX_SEGMENTS = 1 << 21, MAX_NOTE_BYTES = 128 << 20 };
/* Larger offsets and sizes are rejected, so that their sums cannot overflow. */
#define MAX_CORE_BYTES (1ULL << 48)

struct core_block {
    uint64_t number_plus_one;
    uint8_t bytes[BLOCK_SIZE];
};

typedef VEC(Elf64_Phdr) header_vec;

/* Reads bytes that the file is known to have. A failure is therefore the disk's fault, and is
 * recorded so that it is not taken for memory that the process lacked. */
static bool read_stored(struct core *core, void *out, size_t size, uint64_t offset)
{
    if (core_file_read(&core->file, out, size, offset))
        return true;
    core->target.read_error = errno;
    return false;
}

static bool read_file(struct core *core, uint64_t offset, uint8_t *out, size_t size)
{
    if (size >= BLOCK_SIZE)
        return read_stored(core, out, size, offset);
    for (size_t step; size; offset += step, out += step, size -= step) {
        uint64_t number = offset / BLOCK_SIZE, start = number * BLOCK_SIZE;
        struct core_block *block = &core->blocks[number % BLOCKS];
        if (block->number_plus_one != number + 1) {
            block->number_plus_one = 0;
            if (!read_stored(core, block->bytes, MIN(BLOCK_SIZE, core->file.size - start), start))
                return false;
            block->number_plus_one = number + 1;
        }
        step = MIN(size, start + BLOCK_SIZE - offset);
        memcpy(out, block->bytes + (offset - start), step);
    }
    return true;
}

static bool read_segments(struct core *core, uint64_t address, uint8_t *out, size_t size,
                          bool may_cache)
{
    for (size_t step; size; address += step, out += step, size -= step) {
        size_t rank = vec_rank(&core->segments, range.start, address);
        if (!rank)
            return false;
        const struct core_segment *segment = &core->segments.at[rank - 1];
        uint64_t into = address - segment->range.start;
        if (into >= segment->stored)
            return false;
        step = MIN(size, segment->stored - into);
        if (may_cache ? !read_file(core, segment->offset + into, out, step)
                      : !read_stored(core, out, step, segment->offset + into))
            return false;
    }
    return true;
}

static bool read_memory(void *self, uint64_t address, void *buffer, size_t size)
{
    return read_segments(self, address, buffer, size, true);
}

static bool read_shared(void *self, uint64_t address, void *buffer, size_t size)
{
    return read_segments(self, address, buffer, size, false);
}

static struct mapped_range mapped_at(void *self, uint64_t address)
{
    const struct core *core = self;
    size_t rank = vec_rank(&core->segments, range.start, address);
    const struct core_segment *segment = rank ? &core->segments.at[rank - 1] : NULL;
    if (!segment || address - segment->range.start >= segment->stored)
        return (struct mapped_range){0};
    return (struct mapped_range){segment->range.start, segment->stored,
                                 core->mapping.at + segment->offset};
}

/* A hole in a sparse file counts as zeros. What lies beyond the end of the file, or was never
 * dumped, is absent. */
static struct region region_at(void *self, uint64_t address)
{
    struct core *core = self;
    size_t rank = vec_rank(&core->segments, range.start, address);
    const struct core_segment *segment = rank ? &core->segments.at[rank - 1] : NULL;
    if (!segment || address - segment->range.start >= segment->stored)
        return (struct region){CONTENT_ABSENT, rank < core->segments.len
                                                   ? vec_at(&core->segments, rank).range.start
                                                   : ADDRESS_LIMIT};

    uint64_t end = segment->range.start + segment->stored;
    uint64_t here = segment->offset + (address - segment->range.start),
             zeros = core_file_end_of_hole(&core->file, here) - here;
    if (zeros >= 8)
        return (struct region){CONTENT_ZEROS, address + MIN(zeros, end - address)};
    return (struct region){CONTENT_DATA, end};
}

bool core_check_header(struct bytes start, struct error *error)
{
    Elf64_Ehdr header = {0};
    memcpy(&header, start.at, MIN(start.len, sizeof header));
    if (header.e_ident[EI_DATA] == ELFDATA2MSB) {
        header.e_type = __builtin_bswap16(header.e_type);
        header.e_machine = __builtin_bswap16(header.e_machine);
    }
    if (start.len < sizeof header || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return fail(error, "the core is cut inside its ELF header; copy it again, or check "
                           "'ulimit -c' and the free space where it was written");
    if (header.e_type != ET_CORE)
        return fail(error, "this is a program or a library, not a core dump; give the core, or "
                           "use -p PID for a running process");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
        return fail(error,
                    "the core is of an unsupported architecture (%s, ELF machine %u%s); only "
                    "x86-64 and aarch64 can be read, so have jemalloc write a .heap file "
                    "(prof.dump) and give that",
                    machine_name(header.e_machine), header.e_machine,
                    header.e_ident[EI_CLASS] == ELFCLASS32 ? ", 32-bit" : "");
    if (header.e_phentsize != sizeof(Elf64_Phdr) || !header.e_phnum ||
        header.e_phoff > MAX_CORE_BYTES)
        return fail(error, "the core's ELF header is damaged; copy the core again");
    return true;
}

static uint64_t count_segments(const struct core_file *file, const Elf64_Ehdr *header)
{
    if (header->e_phnum != PN_XNUM)
        return header->e_phnum;
    Elf64_Shdr extension;
    if (header->e_shoff && core_file_read(file, &extension, sizeof extension, header->e_shoff))
        return extension.sh_info;
    /* With PN_XNUM, the real count is in a section header at the end of the file, which a cut core
     * lacks. The kernel puts its notes right after the table of segments, so their offset gives the
     * count too. */
    Elf64_Phdr notes;
    if (!core_file_read(file, &notes, sizeof notes, header->e_phoff) ||
        notes.p_offset < header->e_phoff)
        return PN_XNUM;
    return (notes.p_offset - header->e_phoff) / sizeof notes;
}

static bool read_headers(const struct core_file *file, Elf64_Ehdr *header, header_vec *table,
                         struct error *error)
{
    size_t length = MIN(file->size, sizeof *header);
    if (!core_file_read(file, header, length, 0))
        return fail(error, "cannot read the core: %s; check the disk", strerror(errno));
    if (!core_check_header((struct bytes){(const uint8_t *)header, length}, error))
        return false;
    uint64_t count = count_segments(file, header), bytes = count * sizeof *table->at;
    if (count > MAX_SEGMENTS)
        return fail(error,
                    "the core claims %s segments and the limit is %s; it is damaged, so "
                    "copy it again",
                    human_count((double)count).text, human_count(MAX_SEGMENTS).text);
    if (header->e_phoff + bytes > file->size ||
        !core_file_read(file, vec_extend(table, count), bytes, header->e_phoff))
        return fail(error, "the core is cut inside its list of segments and holds no memory; "
                           "raise 'ulimit -c', free disk space, or copy it again");
    return true;
}

static bool is_possible(const Elf64_Phdr *header)
{
    return header->p_offset < MAX_CORE_BYTES && header->p_filesz < MAX_CORE_BYTES;
}

static uint64_t promised_size(const header_vec *table)
{
    uint64_t end = 0;
    vec_each (header, table)
        if (header->p_filesz && is_possible(header))
            end = MAX(end, header->p_offset + header->p_filesz);
    return end;
}

uint64_t core_promised_size(const struct core_file *file)
{
    Elf64_Ehdr header;
    AUTO_VEC header_vec table = {0};
    struct error ignored;
    return read_headers(file, &header, &table, &ignored) ? promised_size(&table) : 0;
}

static int by_address(const void *left, const void *right)
{
    const struct core_segment *a = left, *b = right;
    return COMPARE(a->range.start, b->range.start);
}

static void add_segments(struct core *core, const header_vec *table, byte_vec *notes)
{
    /* Bound the total of the stored bytes. Otherwise segments that share bytes of the file could
     * make a small core take very long to scan. */
    uint64_t unclaimed = 2 * core->file.size;
    vec_each (header, table) {
        uint64_t stored = 0;
        if (is_possible(header) && header->p_offset < core->file.size)
            stored = MIN(header->p_filesz, core->file.size - header->p_offset);
        if (header->p_type == PT_NOTE) {
            stored = MIN(stored, MAX_NOTE_BYTES - notes->len);
            if (!core_file_read(&core->file, vec_extend(notes, stored), stored, header->p_offset))
                notes->len -= stored;
        } else if (header->p_type == PT_LOAD && header->p_memsz &&
                   header->p_vaddr < ADDRESS_LIMIT &&
                   header->p_memsz <= ADDRESS_LIMIT - header->p_vaddr) {
            stored = MIN(MIN(stored, header->p_memsz), unclaimed);
            unclaimed -= stored;
            vec_push(&core->segments, {{header->p_vaddr, header->p_vaddr + header->p_memsz},
                                       header->p_offset,
                                       stored,
                                       header->p_flags & (PF_R | PF_W | PF_X)});
        }
    }
    vec_sort(&core->segments, by_address);
}

static void note_losses(struct core *core, uint64_t promised)
{
    struct target *target = &core->target;
    target->is_cut = promised > core->file.size;
    if (target->is_cut)
        notes_add(&target->notes, NOTE_INPUT_CUT,
                  "the core is cut: %s of %s (%.1f%%) are missing; for a whole one, raise "
                  "'ulimit -c' or systemd-coredump's size limits, or free disk space",
                  human_bytes((double)(promised - core->file.size)).text,
                  human_bytes((double)promised).text,
                  100.0 * (double)(promised - core->file.size) / (double)promised);

    target->lacks_own_data = !target->is_cut;
    vec_each (segment, &core->segments) {
        const struct mapping *mapping = mappings_find(&target->mappings, segment->range.start);
        if (segment->stored && (segment->access & MAY_WRITE) && mapping &&
            !mapping_is_file(mapping))
            target->lacks_own_data = false;
    }
}

bool core_open(struct core *core, struct core_file file, struct error *error)
{
    *core = (struct core){.file = file, .blocks = alloc_zeroed(BLOCKS, sizeof *core->blocks)};
    struct stat status;
    if (fstat(file.fd, &status))
        return fail(error, "cannot read the core: %s; check the disk", strerror(errno));
    core->file.size = file.is_packed ? file.size : (uint64_t)status.st_size;

    Elf64_Ehdr header;
    AUTO_VEC header_vec table = {0};
    if (!read_headers(&core->file, &header, &table, error))
        return false;
    if (!file.is_packed)
        core->mapping = mapped_file_open(file.fd, core->file.size);
    core->target = (struct target){
        .memory = {.read = read_memory,
                   .region_at = region_at,
                   .read_shared = read_shared,
                   .mapped_at = core->mapping.at ? mapped_at : NULL,
                   .self = core},
        .machine = header.e_machine,
        .page_size = 4096,
        .has_holes = !file.is_packed && status.st_blocks < status.st_size / 512,
        /* A spooled core is an unlinked temporary file, whose time is not that of the crash. */
        .time_nanos = status.st_nlink ? timespec_nanos(status.st_mtim) : 0,
    };
    AUTO_VEC byte_vec notes = {0};
    add_segments(core, &table, &notes);
    core_describe(core, (struct bytes){notes.at, notes.len});
    note_losses(core, promised_size(&table));
    return true;
}

void core_close(struct core *core)
{
    if (!core->blocks)
        return;
    target_free(&core->target);
    vec_free(&core->segments);
    alloc_free(core->blocks);
    mapped_file_close(&core->mapping);
    core_file_close(&core->file);
    core->blocks = NULL;
}
