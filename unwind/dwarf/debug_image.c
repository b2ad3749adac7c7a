#include "unwind/dwarf/debug_image.h"

#include <stdio.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>
#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif

#include "base/alloc.h"
#include "base/parallel.h"

enum { STORED = 0, COMPRESS_ZSTD = 2, MOST_RATIO = 1100, HEADER_ROOM = 4096, NAME_ROOM = 32 };

/* The largest comes first, so that the rest is unpacked beside it. */
static const char *const needed[] = {"info",   "str",      "line",     "abbrev",      "addr",
                                     "ranges", "rnglists", "line_str", "str_offsets", "aranges",
                                     "loc",    "loclists", "frame"};
enum { NEEDED_FOR_NAMES = 10 };

struct part {
    const char *name;
    struct bytes source;
    uint64_t size;
    uint8_t *place;
    unsigned method;
    bool failed;
};

struct deferred {
    struct part part;
    z_stream stream;
};

static struct part find_part(const struct elf_file *file, const char *name)
{
    char full[NAME_ROOM];
    struct part part = {.name = name};
    snprintf(full, sizeof full, ".debug_%s", name);
    const Elf64_Shdr *header = elf_file_find(file, full);
    if (!header)
        snprintf(full, sizeof full, ".zdebug_%s", name);
    struct cursor cursor = cursor_at(elf_file_section(file, full), 0);
    if (header && (header->sh_flags & SHF_COMPRESSED)) {
        part.method = (unsigned)cursor_uint(&cursor, 8);
        part.size = cursor_uint(&cursor, 8);
        cursor_take(&cursor, 8);
    } else if (!header && cursor_take(&cursor, strlen("ZLIB"))) {
        part.method = ELFCOMPRESS_ZLIB;
        part.size = __builtin_bswap64(cursor_uint(&cursor, 8));
    }
    part.source = (struct bytes){cursor.at, cursor.left};
    if (part.method == STORED)
        part.size = cursor.left;
    if (part.size / MOST_RATIO > cursor.left || !cursor.left)
        part.size = 0;
    return part;
}

static bool inflate_part(const struct part *part)
{
#ifdef HAVE_LIBDEFLATE
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    bool done =
        state && libdeflate_zlib_decompress(state, part->source.at, part->source.len, part->place,
                                            part->size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return done;
#else
    uLongf size = part->size;
    return uncompress(part->place, &size, part->source.at, part->source.len) == Z_OK;
#endif
}

static void unpack_part(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct part *part = (struct part *)context + index;
    if (!part->size)
        return;
    if (part->method == STORED)
        memcpy(part->place, part->source.at, part->size);
    else if (part->method == COMPRESS_ZSTD)
        part->failed = ZSTD_decompress(part->place, part->size, part->source.at,
                                       part->source.len) != part->size;
    else
        part->failed = part->method != ELFCOMPRESS_ZLIB || !inflate_part(part);
}

static void write_headers(uint8_t *copy, const struct elf_file *file, const struct part *parts)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Shdr sections[COUNT_OF(needed) + 2];
        char names[COUNT_OF(needed) + 2][NAME_ROOM];
    } top = {.file = *elf64_getehdr(file->elf)};
    _Static_assert(sizeof top <= HEADER_ROOM, "the headers must end before the first section");

    uint16_t count = 2;
    top.sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                   .sh_offset = sizeof top.file + sizeof top.sections,
                                   .sh_size = sizeof top.names};
    for (const struct part *part = parts; part < parts + COUNT_OF(needed); part++) {
        if (!part->size)
            continue;
        snprintf(top.names[count], NAME_ROOM, ".debug_%s", part->name);
        top.sections[count] = (Elf64_Shdr){.sh_name = (uint32_t)count * NAME_ROOM,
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

static bool make_copy(struct debug_image *image, struct part *parts, bool defers_info)
{
    size_t size = HEADER_ROOM;
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        size += align_up(parts[i].size + 1, 8);
    uint8_t *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    if (!defers_info)
        madvise(copy, size, MADV_HUGEPAGE);
    image->copy = (struct bytes){copy, size};
    for (size_t i = 0, used = HEADER_ROOM; i < COUNT_OF(needed); i++) {
        parts[i].place = copy + used;
        used += align_up(parts[i].size + 1, 8);
    }
    if (defers_info) {
        image->deferred = alloc_zeroed(1, sizeof *image->deferred);
        *image->deferred = (struct deferred){parts[0],
                                             {.next_in = (Bytef *)parts->source.at,
                                              .avail_in = (uInt)parts->source.len,
                                              .next_out = parts->place}};
        if (inflateInit(&image->deferred->stream) != Z_OK)
            out_of_memory();
    }
    parallel_for(COUNT_OF(needed) - defers_info, unpack_part, parts + defers_info);
    /* The packed bytes need not stay resident. */
    if (image->file->fd >= 0)
        madvise((void *)image->file->bytes.at, image->file->bytes.len, MADV_DONTNEED);
    write_headers(copy, image->file, parts);
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        if (parts[i].failed)
            return false;
        parts[i].source = (struct bytes){parts[i].place, parts[i].size};
    }
    return true;
}

bool debug_image_open(struct debug_image *image, const struct elf_file *file,
                      enum debug_extent extent)
{
    *image = (struct debug_image){.file = file};
    struct part parts[COUNT_OF(needed)];
    bool needs_copy = file->fd < 0 || elf_file_find(file, ".gnu_debugaltlink");
    for (size_t i = 0; i < COUNT_OF(needed); i++) {
        bool is_wanted = i < NEEDED_FOR_NAMES || extent == DEBUG_FRAMES_TOO;
        parts[i] = is_wanted ? find_part(file, needed[i]) : (struct part){.name = needed[i]};
        needs_copy |= parts[i].method != STORED;
    }
    bool defers_info = extent == DEBUG_ADDRESSES && parts->method == ELFCOMPRESS_ZLIB &&
                       parts->size && MAX(parts->size, parts->source.len) <= UINT32_MAX;
    if (needs_copy && !make_copy(image, parts, defers_info))
        return false;
    for (const struct part *part = parts; part < parts + COUNT_OF(needed); part++) {
        if (!strcmp(part->name, "line"))
            image->line = part->source;
        else if (!strcmp(part->name, "line_str"))
            image->line_str = part->source;
        else if (!strcmp(part->name, "str"))
            image->str = part->source;
        else if (!strcmp(part->name, "aranges"))
            image->aranges = part->source;
    }
    return true;
}

static void end_deferring(struct debug_image *image)
{
    if (image->deferred)
        inflateEnd(&image->deferred->stream);
    free(image->deferred);
    image->deferred = NULL;
}

/* zlib can stop anywhere, but takes about three times as long for each byte. */
static bool inflate_up_to(struct deferred *deferred, uint64_t end)
{
    if (end > deferred->part.size / 3)
        return false;
    deferred->stream.avail_out = (uInt)(end - MIN(end, deferred->stream.total_out));
    if (deferred->stream.avail_out)
        inflate(&deferred->stream, Z_SYNC_FLUSH);
    return deferred->stream.total_out >= end;
}

bool debug_image_reach(struct debug_image *image, uint64_t offset)
{
    struct deferred *deferred = image->deferred;
    if (!deferred)
        return true;
    /* Each unit starts with its length. */
    for (uint64_t end = 0; offset < deferred->part.size / 3 && inflate_up_to(deferred, end + 4);
         end += 4 + load_uint(deferred->part.place + end, 4))
        if (end > offset)
            return true;
    bool is_whole = inflate_part(&deferred->part);
    end_deferring(image);
    return is_whole;
}

void debug_image_close(struct debug_image *image)
{
    end_deferring(image);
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
