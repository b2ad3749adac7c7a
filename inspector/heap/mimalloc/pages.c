/* Reads the descriptor of a page, in any release. */
#include "base/units.h"
#include "heap/mimalloc/mimalloc.h"

/* The low bits of the list of other threads' frees are flags. */
enum { THREAD_FREE_FLAGS = 3, MAX_DESCRIPTOR_BYTES = 96 };

bool page_read(const struct page_layout *layout, const struct memory *memory, uint64_t descriptor,
               struct page *page)
{
    uint8_t bytes[MAX_DESCRIPTOR_BYTES];
    if (descriptor % WORD || !memory_read(memory, descriptor, bytes, layout->bytes))
        return false;
    *page = (struct page){.block_size = load_u64(bytes + layout->block_size),
                          .capacity = load_u32(bytes + layout->capacity) & UINT16_MAX,
                          .reserved = load_u32(bytes + layout->capacity) >> 16,
                          .free = load_u64(bytes + layout->free),
                          .local_free = load_u64(bytes + layout->local_free),
                          .thread_free =
                              load_u64(bytes + layout->thread_free) & ~(uint64_t)THREAD_FREE_FLAGS,
                          .thread = load_u64(bytes + layout->thread),
                          .heap = layout->heap ? load_u64(bytes + layout->heap) : 0};
    const uint8_t *first = bytes + layout->first;
    if (layout->first_is == FIRST_BY_RULE)
        page->block_size &= UINT32_MAX;
    else if (layout->first_is == FIRST_BY_WORDS)
        page->first = descriptor + WORD * (uint64_t)load_u32(first);
    else
        page->first = load_u64(first) + (layout->first_is == FIRST_BY_BYTES ? descriptor : 0);
    return page->block_size < ADDRESS_LIMIT && page->first < ADDRESS_LIMIT;
}

static bool is_block_or_null(struct page page, uint64_t address)
{
    return !address || ((address - page.first) % page.block_size == 0 &&
                        (address - page.first) / page.block_size < page.reserved);
}

bool page_is_sound(struct page page)
{
    return page.block_size && page.block_size % WORD == 0 && page.reserved &&
           page.capacity <= page.reserved && page.reserved <= ADDRESS_LIMIT / page.block_size &&
           is_block_or_null(page, page.free) && is_block_or_null(page, page.local_free) &&
           is_block_or_null(page, page.thread_free);
}

struct slab page_slab(struct page page, struct range pages, uint64_t descriptor)
{
    /* There are four sizes to a doubling, but small ones are 16 bytes apart. */
    uint64_t step = page.block_size > 64 ? 1ULL << (61 - __builtin_clzll(page.block_size - 1)) : 16;
    pages.end =
        MIN(pages.end, align_up(page.first + MAX(page.capacity * page.block_size, 1), PAGE));
    return (struct slab){.pages = pages,
                         .first = page.first,
                         .size = page.block_size,
                         .step = step,
                         .record = descriptor,
                         .slots = (uint32_t)page.capacity,
                         .is_single = page.reserved == 1};
}

void pages_mark_free(const struct page_layout *layout, struct slab_map *map)
{
    vec_each (slab, &map->slabs) {
        struct page page;
        if (!page_read(layout, map->memory, slab->record, &page))
            continue;
        slabs_mark_list(map, slab, slab->record + layout->free, page.free, SLOT_VACANT);
        slabs_mark_list(map, slab, slab->record + layout->local_free, page.local_free, SLOT_VACANT);
        slabs_mark_list(map, slab, slab->record + layout->thread_free, page.thread_free,
                        SLOT_CACHED);
    }
}
