#include "unwind/dwarf/debug_image.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/parallel.h"
#include "unwind/dwarf/debug_section.h"

/* A section under MIN_THREADED_BYTES is not worth starting a thread for. */
enum { HEADER_BYTES = 4096, NAME_BYTES = SECTION_NAME_ROOM, MIN_THREADED_BYTES = 256 << 10 };

/* The order matters, and the enum below indexes this list. The first three sections have a separate
 * part for each unit, so a prefix of them is useful. The first NEEDED_FOR_NAMES suffice for
 * everything but stack frames. */
static const char *const needed[] = {"info",    "line",     "abbrev",   "str",         "line_str",
                                     "aranges", "ranges",   "rnglists", "str_offsets", "addr",
                                     "loc",     "loclists", "frame",    "types"};
enum { INFO, LINE, ABBREV, STR, LINE_STR, ARANGES, BY_UNIT = STR, NEEDED_FOR_NAMES = 10 };

static void write_headers(uint8_t *copy, const struct elf_file *file,
                          const struct debug_section *parts)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Shdr sections[COUNT_OF(needed) + 2];
        char names[COUNT_OF(needed) + 2][NAME_BYTES];
    } top = {.file = *elf64_getehdr(file->elf)};
    _Static_assert(sizeof top <= HEADER_BYTES, "the headers must end before the first section");

    uint16_t count = 2;
    top.sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                   .sh_offset = sizeof top.file + sizeof top.sections,
                                   .sh_size = sizeof top.names};
    for (const struct debug_section *part = parts; part < parts + COUNT_OF(needed); part++) {
        if (!part->size)
            continue;
        snprintf(top.names[count], NAME_BYTES, ".debug_%s", part->name);
        top.sections[count] = (Elf64_Shdr){.sh_name = (uint32_t)count * NAME_BYTES,
                                           .sh_type = SHT_PROGBITS,
                                           .sh_offset = (uint64_t)(part->place - copy),
                                           .sh_size = part->size};
        count++;
    }
    top.file.e_phoff = top.file.e_phnum = 0;
    top.file.e_shoff = sizeof top.file;
    top.file.e_shnum = count;
    top.file.e_shstrndx = 1;
    memcpy(copy, &top, sizeof top);
}

static void finish_one(void *parts, size_t index, size_t worker)
{
    (void)worker;
    debug_section_finish((struct debug_section *)parts + index);
}

static bool finish_some(struct debug_section *parts, size_t first, size_t end)
{
    uint64_t bytes = 0;
    for (size_t i = first; i < end; i++)
        bytes += parts[i].is_whole ? 0 : parts[i].size;
    if (!parts[INFO].has_thread && bytes > 4 * MIN_THREADED_BYTES)
        parallel_for(end - first, finish_one, parts + first);
    bool is_sound = true;
    for (size_t i = first; i < end; i++)
        is_sound &= debug_section_finish(&parts[i]);
    return is_sound;
}

static bool make_copy(struct debug_image *image, bool is_lazy)
{
    struct debug_section *parts = image->unfinished;
    size_t size = HEADER_BYTES;
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        size += align_up(parts[i].size + 1, 8);
    uint8_t *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    if (!is_lazy)
        madvise(copy, size, MADV_HUGEPAGE);
    image->copy = (struct bytes){copy, size};
    for (size_t i = 0, used = HEADER_BYTES; i < COUNT_OF(needed); i++) {
        parts[i].place = copy + used;
        used += align_up(parts[i].size + 1, 8);
    }
    write_headers(copy, image->file, parts);
    bool has_thread =
        !is_lazy && parts[INFO].size >= MIN_THREADED_BYTES && debug_section_start(&parts[INFO]);
    /* Everything waits for .debug_info, so this thread takes its page faults for the decompressing
     * thread. */
    if (has_thread)
        alloc_populate(parts[INFO].place, parts[INFO].size);
    return finish_some(parts, is_lazy ? BY_UNIT : has_thread ? LINE : INFO, COUNT_OF(needed));
}

static struct bytes bytes_of(const struct debug_section *part)
{
    return part->place ? (struct bytes){part->place, part->size} : part->source;
}

static void forget_sections(struct debug_image *image)
{
    for (size_t i = 0; image->unfinished && i < COUNT_OF(needed); i++)
        debug_section_close(&image->unfinished[i]);
    alloc_free(image->unfinished);
    image->unfinished = NULL;
}

bool debug_image_open(struct debug_image *image, const struct elf_file *file,
                      enum debug_extent extent)
{
    struct debug_section *parts = alloc_zeroed(COUNT_OF(needed), sizeof *parts);
    *image = (struct debug_image){.file = file, .unfinished = parts};
    bool needs_copy = file->fd < 0 || elf_file_find(file, ".gnu_debugaltlink");
    for (size_t i = 0; i < (extent == DEBUG_FRAMES_TOO ? COUNT_OF(needed) : NEEDED_FOR_NAMES);
         i++) {
        parts[i] = debug_section_find(file, needed[i]);
        needs_copy |= parts[i].method != SECTION_STORED;
    }
    if (needs_copy && !make_copy(image, extent == DEBUG_ADDRESSES))
        return false;
    image->line = bytes_of(&parts[LINE]);
    image->line_str = bytes_of(&parts[LINE_STR]);
    image->str = bytes_of(&parts[STR]);
    image->aranges = bytes_of(&parts[ARANGES]);
    if (!needs_copy)
        forget_sections(image);
    return true;
}

bool debug_image_finish(struct debug_image *image)
{
    if (!image->unfinished)
        return true;
    bool is_sound = finish_some(image->unfinished, INFO, BY_UNIT);
    forget_sections(image);
    /* Zero a damaged copy: zeros give no names, while damaged bytes could give wrong ones. */
    if (!is_sound)
        madvise((void *)image->copy.at, image->copy.len, MADV_DONTNEED);
    /* The packed bytes need not stay resident. */
    if (image->file->fd >= 0)
        madvise((void *)image->file->bytes.at, image->file->bytes.len, MADV_DONTNEED);
    return is_sound;
}

bool debug_image_is_busy(const struct debug_image *image)
{
    return image->unfinished && image->unfinished[INFO].is_busy;
}

/* Units and line programs start with their length. Returns the end, or 0. */
static uint64_t reach_record(struct debug_section *part, uint64_t start)
{
    if (start >= part->size || !debug_section_reach(part, start + 4))
        return 0;
    uint64_t end = start + 4 + load_u32(part->place + start);
    return debug_section_reach(part, end) ? end : 0;
}

/* Returns debug_abbrev_offset of the unit at `start`, or UINT64_MAX. It is at byte 8 of the unit's
 * header from DWARF 5 on, and at byte 6 before. */
static uint64_t abbreviations_of(struct debug_section *info, uint64_t start)
{
    if (!debug_section_reach(info, start + 12))
        return UINT64_MAX;
    return load_u32(info->place + start + (load_uint(info->place + start + 4, 2) >= 5 ? 8 : 6));
}

bool debug_image_reach_unit(struct debug_image *image, uint64_t unit)
{
    static const uint8_t end_of_table[3];
    struct debug_section *parts = image->unfinished;
    uint64_t end = unit < parts[INFO].size / 3 ? reach_record(&parts[INFO], unit) : 0;
    if (!end)
        return false;
    /* A linker puts the next unit's abbreviations right after this unit's, which gives their
     * end. */
    uint64_t own = abbreviations_of(&parts[INFO], unit), next = abbreviations_of(&parts[INFO], end);
    return next > own && next - own >= sizeof end_of_table &&
           debug_section_reach(&parts[ABBREV], next) &&
           !memcmp(parts[ABBREV].place + next - sizeof end_of_table, end_of_table,
                   sizeof end_of_table);
}

bool debug_image_reach_lines(struct debug_image *image, uint64_t offset)
{
    return reach_record(&image->unfinished[LINE], offset);
}

void debug_image_close(struct debug_image *image)
{
    forget_sections(image);
    if (image->copy.at)
        munmap((void *)image->copy.at, image->copy.len);
    *image = (struct debug_image){0};
}

Elf *debug_image_elf(const struct debug_image *image)
{
    if (image->copy.at)
        return elf_memory((char *)image->copy.at, image->copy.len);
    return elf_begin(image->file->fd, ELF_C_READ_MMAP, NULL);
}
