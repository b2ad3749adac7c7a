#include "target/link_map.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/elf_header.h"
#include "base/sort.h"
#include "base/text.h"

/* The offsets of r_debug.r_map, and of link_map's l_addr, l_name and l_next. They are ABI, and the
 * same in glibc and musl. */
enum { DEBUG_MAP = 8, LINK_BIAS = 0, LINK_NAME = 8, LINK_NEXT = 24 };
/* The distances in words from l_tls_initimage to l_tls_blocksize, l_tls_offset and l_tls_modid in
 * glibc's link_map. The offset of l_tls_initimage itself differs in each release, so it is searched
 * for in the first LINK_WORDS words. musl's record has the same words, but for one before the last.
 */
enum {
    TLS_BLOCK_SIZE = 2,
    TLS_OFFSET = 5,
    TLS_NUMBER = 6,
    MUSL_TLS_NUMBER = 5,
    LINK_WORDS = 192,
    MAX_TLS_OFFSET = 1 << 30
};
/* These bound the walks of a damaged list and a damaged dynamic section. */
enum { MAX_IMAGES = 1 << 14, MAX_DYNAMIC_ENTRIES = 1024 };

struct image {
    uint64_t bias;
    struct elf_header header;
    char *path;
};

typedef VEC(struct image) image_vec;

static uint64_t first_link(const struct memory *memory, uint64_t dynamic)
{
    uint64_t entry = dynamic, tag;
    for (size_t i = 0; dynamic && i < MAX_DYNAMIC_ENTRIES; i++, entry += 16) {
        if (!memory_uint(memory, entry, 8, &tag) || tag == DT_NULL)
            break;
        if (tag == DT_DEBUG)
            return memory_pointer(memory, memory_pointer(memory, entry + 8) + DEBUG_MAP);
    }
    return 0;
}

static void read_link_map(const struct memory *memory, image_vec *images, uint64_t link)
{
    char path[PATH_MAX];
    for (size_t i = 0; link && i < MAX_IMAGES; i++) {
        uint64_t bias = memory_pointer(memory, link + LINK_BIAS);
        uint64_t name = memory_pointer(memory, link + LINK_NAME);
        if (memory_string(memory, name, path, sizeof path) && path[0])
            vec_each (image, images)
                if (image->bias == bias && !image->path)
                    image->path = text_copy(path);
        link = memory_pointer(memory, link + LINK_NEXT);
    }
}

static void name_main_program(struct target *target, struct image *image, uint64_t program_name)
{
    char path[PATH_MAX];
    if (memory_string(&target->memory, program_name, path, sizeof path) && path[0])
        image->path = text_copy(path);
    else if (target->command[0])
        image->path = text_copy_n(target->command, strcspn(target->command, " "));
}

static void label_mappings(struct target *target, const struct image *image, const char *path)
{
    struct mappings *mappings = &target->mappings;
    for (size_t s = 0; s < image->header.segment_count; s++) {
        const struct elf_segment *segment = &image->header.segments[s];
        uint64_t start = image->bias + segment->range.start;
        uint64_t first_page = align_down(start, target->page_size);
        size_t i = vec_rank(&mappings->list, range.start, first_page - 1);
        for (; i < mappings->list.len && mappings->list.at[i].range.start < start + segment->stored;
             i++) {
            struct mapping *mapping = &mappings->list.at[i];
            if (mapping->path[0])
                break;
            mapping->path = intern_copy(&mappings->strings, path);
            mapping->offset = segment->offset + mapping->range.start - start;
        }
    }
}

void link_map_name_mappings(struct target *target, uint64_t program_name)
{
    AUTO_VEC image_vec images = {0};
    uint64_t covered = 0;
    vec_each (mapping, &target->mappings.list) {
        struct image image = {0};
        if (mapping->range.start < covered || (mapping->access & MAY_WRITE) ||
            images.len == MAX_IMAGES ||
            !elf_header_read(&target->memory, mapping->range.start, &image.header))
            continue;
        image.bias = elf_header_bias(&image.header, mapping->range.start);
        covered = image.bias + image.header.extent.end;
        vec_push(&images, image);
    }
    vec_each (image, &images) {
        if (range_has(image->header.extent, target->program_headers - image->bias)) {
            name_main_program(target, image, program_name);
            read_link_map(&target->memory, &images,
                          first_link(&target->memory, image->header.dynamic
                                                          ? image->bias + image->header.dynamic
                                                          : 0));
            break;
        }
    }
    vec_each (image, &images) {
        if (!image->path)
            image->path = text_format("module-%" PRIx64, image->bias + image->header.extent.start);
        bool is_vdso = image->header.segment_count == 1;
        label_mappings(target, image, is_vdso ? "[vdso]" : image->path);
        alloc_free(image->path);
    }
    notes_add(&target->notes, NOTE_NO_FILE_LIST,
              "the core has no list of mapped files (NT_FILE); %zu modules were found by their "
              "ELF headers instead",
              images.len);
}

struct tls_place link_map_find_tls(const struct memory *memory, uint64_t dynamic, uint64_t bias,
                                   struct range image, bool is_musl)
{
    uint64_t link = first_link(memory, dynamic);
    size_t number = is_musl ? MUSL_TLS_NUMBER : TLS_NUMBER;
    for (size_t i = 0; link && i < MAX_IMAGES && memory_pointer(memory, link + LINK_BIAS) != bias;
         i++)
        link = memory_pointer(memory, link + LINK_NEXT);
    for (uint64_t at = link, words[TLS_NUMBER + 1]; link && at < link + 8 * LINK_WORDS; at += 8)
        if (memory_read(memory, at, words, sizeof words) && words[0] == image.start &&
            words[TLS_BLOCK_SIZE] == image.end - image.start && words[number] < MAX_IMAGES)
            return (struct tls_place){
                !is_musl && words[TLS_OFFSET] < MAX_TLS_OFFSET ? words[TLS_OFFSET] : 0,
                words[number]};
    return (struct tls_place){0};
}
