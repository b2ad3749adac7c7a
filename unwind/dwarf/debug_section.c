#include "unwind/dwarf/debug_section.h"

#include <stdio.h>
#include <zlib.h>
#include <zstd.h>
#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>
#endif

#include "base/alloc.h"
#include "base/parallel.h"

/* COMPRESS_ZSTD is ELFCOMPRESS_ZSTD, which older headers lack. A section that claims to expand more
 * than RATIO_OF_ZEROS times, a little more than zlib achieves on zeros, is refused. */
enum { COMPRESS_ZSTD = 2, RATIO_OF_ZEROS = 1100 };

struct debug_section debug_section_find(const struct elf_file *file, const char *name)
{
    char full[SECTION_NAME_ROOM];
    struct debug_section section = {.name = name};
    snprintf(full, sizeof full, ".debug_%s", name);
    const Elf64_Shdr *header = elf_file_find(file, full);
    if (!header)
        snprintf(full, sizeof full, ".zdebug_%s", name);
    struct cursor cursor = cursor_at(elf_file_section(file, full), 0);
    if (header && (header->sh_flags & SHF_COMPRESSED)) {
        section.method = (unsigned)cursor_uint(&cursor, 8);
        section.size = cursor_uint(&cursor, 8);
        cursor_take(&cursor, 8);
    } else if (!header && cursor_take(&cursor, strlen("ZLIB"))) {
        section.method = ELFCOMPRESS_ZLIB;
        section.size = __builtin_bswap64(cursor_uint(&cursor, 8));
    }
    section.source = (struct bytes){cursor.at, cursor.left};
    if (section.method == SECTION_STORED)
        section.size = cursor.left;
    if (section.size / RATIO_OF_ZEROS > cursor.left || !cursor.left)
        section.size = 0;
    return section;
}

static bool inflate_whole(const struct debug_section *section)
{
#ifdef HAVE_LIBDEFLATE
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    bool done = state && libdeflate_zlib_decompress(state, section->source.at, section->source.len,
                                                    section->place, section->size,
                                                    NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return done;
#else
    uLongf size = section->size;
    return uncompress(section->place, &size, section->source.at, section->source.len) == Z_OK;
#endif
}

static void *unpack(void *context)
{
    struct debug_section *section = context;
    if (section->method == SECTION_STORED)
        memcpy(section->place, section->source.at, section->size);
    else if (section->method == COMPRESS_ZSTD)
        section->has_failed = ZSTD_decompress(section->place, section->size, section->source.at,
                                              section->source.len) != section->size;
    else
        section->has_failed = section->method != ELFCOMPRESS_ZLIB || !inflate_whole(section);
    section->is_busy = false;
    return NULL;
}

bool debug_section_start(struct debug_section *section)
{
    section->is_busy = true;
    section->has_thread =
        parallel_workers(2) > 1 && !thread_start(&section->thread, unpack, section);
    if (!section->has_thread)
        section->is_busy = false;
    return section->has_thread;
}

bool debug_section_finish(struct debug_section *section)
{
    if (!section->has_thread && !section->is_whole && section->size)
        unpack(section);
    debug_section_close(section);
    section->is_whole = true;
    return !section->has_failed;
}

/* zlib can stop anywhere, but takes about three times as long for each byte as libdeflate does. So
 * it is used only within the first third. */
bool debug_section_reach(struct debug_section *section, uint64_t end)
{
    if (section->is_whole)
        return !section->has_failed && end <= section->size;
    if (section->has_thread || section->method != ELFCOMPRESS_ZLIB || end > section->size / 3 ||
        MAX(section->size, section->source.len) > UINT32_MAX)
        return false;
    z_stream *stream = section->stream;
    if (!stream) {
        section->stream = stream = alloc_zeroed(1, sizeof *stream);
        *stream = (z_stream){.next_in = (Bytef *)section->source.at,
                             .avail_in = (uInt)section->source.len,
                             .next_out = section->place};
        if (inflateInit(stream) != Z_OK)
            out_of_memory();
    }
    stream->avail_out = (uInt)(end - MIN(end, stream->total_out));
    if (stream->avail_out)
        inflate(stream, Z_SYNC_FLUSH);
    return stream->total_out >= end;
}

void debug_section_close(struct debug_section *section)
{
    if (section->has_thread)
        pthread_join(section->thread, NULL);
    if (section->stream)
        inflateEnd(section->stream);
    alloc_free(section->stream);
    section->stream = NULL;
    section->has_thread = false;
}
