/* A jemalloc's base, page map and extents, built by hand in memory of our own. */
#pragma once

#include <sys/mman.h>

#include "heap/jemalloc/layout/infer_extents.h"
#include "heap/jemalloc/pages/base.h"
#include "heap/jemalloc/pages/extents.h"

/* The module's data, then one block of the base. Objects lie above both, and are never read. */
enum {
    TOY_DATA = 16 << 20,
    TOY_DATA_BYTES = 8 << 20,
    TOY_BLOCK = TOY_DATA + TOY_DATA_BYTES,
    TOY_BLOCK_BYTES = 16 << 20
};
enum {
    TOY_ARENAS = TOY_DATA + 4096,
    TOY_ROOT = TOY_DATA + (1 << 20),
    TOY_BASE_AT = TOY_BLOCK + 192,
    TOY_ARENA = TOY_BLOCK + 8192
};
#define TOY_OBJECTS 0x7f1234000000ULL

struct toy_heap {
    uint8_t *bytes;
    struct memory memory;
    struct layout layout;
    uint64_t unused, next_object;
};

static inline bool toy_heap_read(void *self, uint64_t address, void *buffer, size_t size)
{
    struct cursor cursor =
        cursor_at((struct bytes){self, TOY_DATA_BYTES + TOY_BLOCK_BYTES}, address - TOY_DATA);
    const uint8_t *bytes = cursor_take(&cursor, size);
    return bytes && memcpy(buffer, bytes, size);
}

static inline uint64_t *toy_word(const struct toy_heap *toy, uint64_t address)
{
    return (uint64_t *)(void *)(toy->bytes + (address - TOY_DATA));
}

static inline uint64_t toy_take(struct toy_heap *toy, uint64_t size)
{
    toy->unused += size;
    return toy->unused - size;
}

static inline void toy_heap_open(struct toy_heap *toy, size_t known_layout, unsigned lg_page,
                                 unsigned address_bits, uint64_t quantum)
{
    uint8_t *bytes = mmap(NULL, TOY_DATA_BYTES + TOY_BLOCK_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *toy = (struct toy_heap){bytes,
                             {.read = toy_heap_read, .self = bytes},
                             .unused = TOY_BLOCK + (1 << 20),
                             .next_object = TOY_OBJECTS % (1ULL << MIN(address_bits, 48))};
    layout_set_known(&toy->layout, known_layout);
    toy->layout.map = (struct page_map){TOY_ROOT, lg_page, address_bits};
    toy->layout.bits = known_layout <= LAYOUT_5_3_0 ? (struct extent_bits){17, 20, 28}
                                                    : (struct extent_bits){16, 18, 26};
    size_classes_compute(&toy->layout, quantum);
    const uint64_t words[][2] = {
        {TOY_BLOCK, TOY_BLOCK_BYTES},
        {TOY_BLOCK + 24, TOY_BLOCK + TOY_BLOCK_BYTES - 64},
        {TOY_BLOCK + 32, 64},
        {TOY_BASE_AT + 8, TOY_DATA},
        {TOY_BASE_AT + 160, TOY_BLOCK},
        {TOY_ARENA + 20000, TOY_BASE_AT},
        {TOY_ARENAS, TOY_ARENA},
        {TOY_ARENAS - 1024, TOY_ARENA},
        {TOY_ARENAS - 1016, TOY_BASE_AT},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        *toy_word(toy, words[i][0]) = words[i][1];
}

static inline void toy_heap_close(struct toy_heap *toy)
{
    munmap(toy->bytes, TOY_DATA_BYTES + TOY_BLOCK_BYTES);
}

/* The place of the entry for this page. */
static inline uint64_t toy_entry(struct toy_heap *toy, uint64_t page)
{
    struct levels levels = page_map_levels(toy->layout.map);
    uint64_t node = toy->layout.map.root;
    for (unsigned i = 0; i + 1 < levels.count; i++) {
        uint64_t *child =
            toy_word(toy, node + 8 * ((page >> levels.shift[i]) % (1ULL << levels.bits[i])));
        *child = *child ? *child : toy_take(toy, 16ULL << levels.bits[i + 1]);
        node = *child;
    }
    return node + levels.entry_bytes *
                      ((page >> toy->layout.map.lg_page) % (1ULL << levels.bits[levels.count - 1]));
}

/* A slab if `free_regions` is not negative. Returns its record. */
static inline uint64_t toy_add_extent(struct toy_heap *toy, enum extent_state state,
                                      unsigned size_class, uint64_t pages, int free_regions,
                                      uint64_t offset)
{
    const struct layout *layout = &toy->layout;
    uint64_t page = layout_page_size(layout), start = toy->next_object,
             record = toy_take(toy, 2048), is_slab = free_regions >= 0;
    *toy_word(toy, record) = is_slab << 12 | (uint64_t)state << layout->bits.state |
                             (uint64_t)size_class << layout->bits.size_class |
                             (is_slab ? (uint64_t)free_regions : 0) << layout->bits.free_regions;
    *toy_word(toy, record + 8) = start + offset;
    *toy_word(toy, record + 16) = pages * page;
    *toy_word(toy, record + 64) = is_slab ? (1ULL << free_regions) - 1 : 0;
    uint64_t class_above =
        layout->map.address_bits <= 56 ? (uint64_t)size_class << layout->map.address_bits : 0;
    for (uint64_t i = 0; i < pages; i++)
        if (is_slab || !i || i + 1 == pages)
            *toy_word(toy, toy_entry(toy, start + i * page)) = class_above | record | is_slab;
    toy->next_object += pages * page;
    return record;
}

/* Three slabs with 5 regions free in each, the smallest large object, and a dirty extent. */
static inline void toy_fill(struct toy_heap *toy, bool is_padded)
{
    const struct size_classes *classes = &toy->layout.classes;
    for (unsigned size_class = 1; size_class <= 3; size_class++) {
        uint64_t size = classes->size[size_class];
        toy_add_extent(toy, EXTENT_ACTIVE, size_class, size >> __builtin_ctzll(size), 5, 0);
    }
    toy_add_extent(toy, EXTENT_ACTIVE, classes->small, PAGES_IN_SMALLEST_LARGE + is_padded, -1,
                   is_padded ? 192 : 0);
    toy_add_extent(toy, EXTENT_DIRTY, 232, 100, -1, 0);
}
