/* mimalloc 3.x. A page map leads from each slice to the descriptor of its page. */
#include "base/units.h"
#include "heap/mimalloc/mimalloc.h"
#include "heap/module_search.h"

enum { LEAF_BITS = 13, LEAF_BYTES = WORD << LEAF_BITS, PAGES_ASKED = 64 };
/* The offset of the count of blocks in use, in 3.0. */
enum { USED = 16 };
/* From 3.6 on, mimalloc keeps its records of threads in pages that have this ID for a thread. */
enum { OWN_THREAD = 8, THREAD_FLAGS = 3 };

static const struct page_layout layouts[] = {
    {"3.0 to 3.3", 56, 18, 8, 24, 32, 40, 48, 0, 0, FIRST_BY_ADDRESS},
    {"3.4", 56, 18, 8, 24, 32, 40, 48, 0, 0, FIRST_BY_WORDS},
    {"3.6", 72, 56, 16, 24, 64, 32, 48, 0, 8, FIRST_BY_BYTES},
};

/* The slices of a page. Its descriptor lies at their start, or apart. An entry of the map must be
 * one of them, or else the result is empty. */
static struct range slices_of(struct page page, struct radix_entry entry)
{
    if (!page.block_size || page.reserved > ADDRESS_LIMIT / page.block_size)
        return (struct range){0};
    struct range slices = {align_down(page.first, SLICE_BYTES),
                           align_up(page.first + page.reserved * page.block_size, SLICE_BYTES)};
    if (entry.descriptor < page.first && page.first - entry.descriptor <= SLICE_BYTES)
        slices.start = align_down(entry.descriptor, SLICE_BYTES);
    return range_has(slices, entry.page) ? slices : (struct range){0};
}

struct vote {
    const struct page_layout *layout;
    const struct memory *memory;
    unsigned asked, agreed, plausible;
};

static uint64_t vote_on_page(void *context, struct radix_entry entry)
{
    struct vote *vote = context;
    struct page page;
    bool is_read = page_read(vote->layout, vote->memory, entry.descriptor, &page);
    struct range slices =
        is_read && page_is_sound(page) ? slices_of(page, entry) : (struct range){0};
    vote->agreed += slices.end != 0;
    /* Whatever its layout, a descriptor often starts the first slice that leads to it. */
    vote->plausible += entry.descriptor == entry.page;
    return ++vote->asked < PAGES_ASKED ? slices.end : ADDRESS_LIMIT;
}

/* The root is a mapping of its own. From 3.6 on, a header comes before its entries. */
static bool match_page_map(void *context, uint64_t address, const uint64_t *words)
{
    static const uint64_t headers[] = {0, 80};
    (void)address;
    struct mimalloc *self = context;
    const struct heap_scope *scope = self->heap.scope;
    if (words[0] % PAGE || !is_heap_memory(scope, words[0]))
        return true;
    for (size_t i = 0; i < COUNT_OF(headers) * COUNT_OF(layouts); i++) {
        struct radix_map map = {words[0] + headers[i / COUNT_OF(layouts)], SLICE_SHIFT, LEAF_BITS,
                                0};
        struct vote vote = {.layout = &layouts[i % COUNT_OF(layouts)],
                            .memory = &scope->target->memory};
        /* The first entry always has a leaf, for the address 0. */
        uint64_t first_leaf = memory_pointer(vote.memory, map.root);
        if (first_leaf % PAGE || !is_heap_memory(scope, first_leaf))
            continue;
        radix_map_each(map, scope, vote.memory, vote_on_page, &vote);
        /* The release that keeps stale entries is the one with an entry for the address 0. */
        self->keeps_stale_entries =
            range_has(self->heap.module, memory_pointer(vote.memory, first_leaf));
        if (4 * vote.agreed > (self->keeps_stale_entries ? 0 : 3 * vote.asked))
            self->layout = vote.layout;
        if (self->layout || vote.plausible)
            self->page_map = map;
        if (self->layout)
            return false;
    }
    return true;
}

bool mapped_pages_find(struct mimalloc *self, struct range variables)
{
    memory_scan(&self->heap.scope->target->memory, variables, match_page_map, self);
    self->major = self->page_map.root ? 3 : 0;
    return self->major;
}

struct walk {
    const struct mimalloc *self;
    struct slab_map *map;
    uint64_t leaf;
};

static uint64_t add_page(void *context, struct radix_entry entry)
{
    struct walk *walk = context;
    struct slab_map *map = walk->map;
    struct page page;
    if (entry.leaf != walk->leaf &&
        is_heap_memory(walk->self->heap.scope, entry.leaf + LEAF_BYTES - 1))
        vec_push(&map->metadata, {entry.leaf, entry.leaf + LEAF_BYTES});
    walk->leaf = entry.leaf;
    /* The slices of a page may reach beyond its last block. */
    if (map->slabs.len && vec_last(&map->slabs)->record == entry.descriptor)
        return 0;
    struct range slices = page_read(walk->self->layout, map->memory, entry.descriptor, &page)
                              ? slices_of(page, entry)
                              : (struct range){0};
    uint64_t used;
    if (walk->self->keeps_stale_entries &&
        !(slices.end && memory_uint(map->memory, entry.descriptor + USED, 2, &used) && used))
        return 0;
    if (slices.end && (page.thread & ~(uint64_t)THREAD_FLAGS) == OWN_THREAD &&
        is_heap_memory(walk->self->heap.scope, slices.end - 1)) {
        vec_push(&map->metadata, slices);
        return slices.end;
    }
    if (!slices.end || page.capacity > page.reserved ||
        !slabs_add(map, page_slab(page, slices, entry.descriptor))) {
        fault_log_add(&map->log, "descriptor of a page", entry.descriptor);
        return 0;
    }
    /* A page with a large alignment lies far behind its descriptor, and in no arena. */
    if (!range_has(slices, entry.descriptor))
        vec_push(&map->metadata,
                 {align_down(entry.descriptor, PAGE), align_up(entry.descriptor + 1, PAGE)});
    return slices.end;
}

void mapped_pages_walk(const struct mimalloc *self, struct slab_map *map)
{
    if (!radix_map_each(self->page_map, self->heap.scope, map->memory, add_page,
                        &(struct walk){self, map, 0}))
        fault_log_add(&map->log, "page map", self->page_map.root);
    slabs_settle(map);
    /* Once its thread has ended, a page of 3.0 forgets that it has aligned objects, and puts such
     * an object on its list by the address that the program had. */
    map->links_may_point_inside = true;
    pages_mark_free(self->layout, map);
}
