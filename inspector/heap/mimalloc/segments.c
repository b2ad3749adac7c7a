/* mimalloc 2.x. A segment is aligned to its size, and starts with a descriptor for each slice. */
#include "base/units.h"
#include "heap/mimalloc/mimalloc.h"
#include "heap/module_search.h"

/* Up to 2.0.7, a segment has twice these bytes and entries. */
enum { SEGMENT_BYTES = 32 << 20, MAX_ENTRIES = SEGMENT_BYTES / SLICE_BYTES, HEADER_WORDS = 56 };
/* Address space beyond this in one mapping is a reservation of some other part of the program. */
enum { MAX_SEGMENTS_IN_MAPPING = 1 << 15 };
/* A descriptor's 32 bits for the size of a block stop at this. */
#define HUGE_BLOCK_SIZE (1ULL << 31)

static const struct page_layout layouts[] = {
    {"2.0.3 to 2.1.2", 80, 10, 16, 32, 40, 28, 0, 48, 0, FIRST_BY_RULE},
    {"free-threaded CPython's", 96, 10, 16, 32, 40, 28, 0, 48, 0, FIRST_BY_RULE},
    {"2.1.4 and later 2.x", 96, 10, 16, 24, 56, 40, 48, 64, 0, FIRST_BY_ADDRESS},
};

/* The words before the descriptors. */
struct segment {
    uint64_t slices, info_slices;
    uint32_t kind;
    uint64_t entries, thread;
};

/* How far into a page its first block lies, by the rules of 2.0.9, of 2.1, and of two earlier. */
enum { RULES = 4 };
static uint64_t first_by_rule(unsigned rule, uint64_t size)
{
    const uint64_t offsets[RULES] = {size <= 1024 ? 384 : 0,
                                     size <= 64    ? 3 * size
                                     : size <= 512 ? size
                                                   : 0,
                                     size <= 1024 ? 128 : 0, 0};
    return offsets[rule];
}

/* Returns whether the words are those of a segment. Up to 2.0.7 the last two are in the other
 * order, and this swaps them. */
static bool normalize(struct segment *segment)
{
    if (!segment->info_slices || segment->info_slices > 4 ||
        segment->info_slices >= segment->slices || segment->slices >= 1ULL << 31 ||
        segment->kind > 1)
        return false;
    if (segment->entries == MIN(segment->slices, MAX_ENTRIES))
        return true;
    uint64_t thread = segment->entries;
    segment->entries = segment->thread;
    segment->thread = thread;
    return segment->entries == MIN(segment->slices, 2 * MAX_ENTRIES);
}

static bool read_segment(const struct mimalloc *self, const struct memory *memory, uint64_t address,
                         struct segment *segment)
{
    return memory_pointer(memory, address + self->cookie_offset) == (address ^ self->cookie) &&
           memory_read(memory, address + self->slices_offset - sizeof *segment, segment,
                       sizeof *segment) &&
           normalize(segment);
}

/* Calls `visit` for each aligned address that could start a segment, until it returns 0. Otherwise
 * it returns the address to go on from. */
static void each_candidate(const struct heap_scope *scope,
                           uint64_t (*visit)(void *context, uint64_t address), void *context)
{
    uint64_t next = 1;
    vec_each (mapping, &scope->target->mappings.list) {
        size_t left = is_heap_memory(scope, mapping->range.end - 1) ? MAX_SEGMENTS_IN_MAPPING : 0;
        for (uint64_t at;
             next && left-- &&
             (at = align_up(MAX(next, mapping->range.start), SEGMENT_BYTES)) < mapping->range.end;)
            next = visit(context, at);
    }
}

/* Calls `visit` for each page in use. Returns false unless the pages and the free runs between them
 * tile the segment. */
static bool each_page(const struct mimalloc *self, const struct memory *memory, uint64_t address,
                      struct segment segment,
                      void (*visit)(void *context, struct page page, struct range pages,
                                    uint64_t descriptor),
                      void *context)
{
    const struct page_layout *layout = self->layout;
    uint64_t slice = segment.info_slices;
    for (uint32_t run[2]; slice < segment.entries; slice += run[0]) {
        uint64_t descriptor = address + self->slices_offset + slice * layout->bytes;
        struct page page;
        /* A descriptor starts with its count of slices, and its distance from the page's first. */
        if (!memory_read(memory, descriptor, run, sizeof run) || !run[0] || run[1] ||
            slice + run[0] > segment.slices || !page_read(layout, memory, descriptor, &page))
            return false;
        struct range pages = {address + slice * SLICE_BYTES,
                              address + (slice + run[0]) * SLICE_BYTES};
        if (layout->first_is == FIRST_BY_RULE) {
            page.first = pages.start + first_by_rule(self->rule, page.block_size);
            page.block_size =
                page.block_size < HUGE_BLOCK_SIZE ? page.block_size : pages.end - pages.start;
        }
        if (page.block_size && page.reserved)
            visit(context, page, pages, descriptor);
        if (segment.kind)
            break;
    }
    return true;
}

/* Finding it. */

struct vote {
    struct mimalloc *self;
    int64_t score;
    size_t segments_left;
};

static void vote_on_page(void *context, struct page page, struct range pages, uint64_t descriptor)
{
    (void)descriptor;
    bool fits = page_is_sound(page) && range_has(pages, page.first) &&
                (page.reserved == 1 || page.reserved == (pages.end - page.first) / page.block_size);
    ((struct vote *)context)->score += fits ? 1 : -3;
}

static uint64_t vote_on_segment(void *context, uint64_t address)
{
    struct vote *vote = context;
    const struct memory *memory = &vote->self->heap.scope->target->memory;
    struct segment segment;
    if (!read_segment(vote->self, memory, address, &segment))
        return address + 1;
    vote->score += each_page(vote->self, memory, address, segment, vote_on_page, vote) ? 1 : -3;
    return --vote->segments_left ? address + 1 : 0;
}

/* Keeps the layout that most pages agree with. It must fit three in four at least. */
static void choose_layout(struct mimalloc *self)
{
    enum { SEGMENTS_ASKED = 8 };
    struct mimalloc trial = *self;
    int64_t best = 0;
    for (trial.layout = layouts; trial.layout < layouts + COUNT_OF(layouts); trial.layout++) {
        for (trial.rule = 0; trial.rule < (trial.layout->first_is == FIRST_BY_RULE ? RULES : 1);
             trial.rule++) {
            struct vote vote = {&trial, 0, SEGMENTS_ASKED};
            each_candidate(self->heap.scope, vote_on_segment, &vote);
            if (vote.score > best) {
                best = vote.score;
                *self = trial;
            }
        }
    }
}

struct search {
    struct mimalloc *self;
    struct range variables;
    uint64_t address, words[HEADER_WORDS];
    size_t sizes; /* The index of the word that starts a `struct segment`. */
};

/* The cookie lies just before the sizes, or before two links. It is proved by the main heap, a
 * variable of the module, which has the same. That also tells two copies of mimalloc apart. */
static bool match_cookie(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct search *search = context;
    for (size_t at = search->sizes - 3; at < search->sizes; at += 2) {
        if (search->words[at] && words[0] == (search->words[at] ^ search->address)) {
            search->self->cookie = words[0];
            search->self->cookie_offset = (unsigned)(at * WORD);
            search->self->slices_offset = (unsigned)(search->sizes * WORD + sizeof(struct segment));
        }
    }
    return !search->self->cookie;
}

static uint64_t match_segment(void *context, uint64_t address)
{
    struct search *search = context;
    const struct memory *memory = &search->self->heap.scope->target->memory;
    search->address = address;
    if (!memory_read(memory, address, search->words, sizeof search->words))
        return address + 1;
    for (search->sizes = 4; search->sizes * WORD + sizeof(struct segment) < sizeof search->words;
         search->sizes++) {
        struct segment segment;
        memcpy(&segment, search->words + search->sizes, sizeof segment);
        if (normalize(&segment) && !search->self->cookie)
            memory_scan(memory, search->variables, match_cookie, search);
    }
    return search->self->cookie ? 0 : address + 1;
}

bool segments_find(struct mimalloc *self, struct range variables)
{
    each_candidate(self->heap.scope, match_segment,
                   &(struct search){.self = self, .variables = variables});
    if (!self->cookie)
        return false;
    self->major = 2;
    choose_layout(self);
    return true;
}

/* Walking it. */

struct walk {
    const struct mimalloc *self;
    struct slab_map *map;
    struct map heaps;
    word_vec owners; /* Each heap that has a page, and the ID of its thread. */
    uint64_t thread; /* Of the segment at hand. */
    size_t pages;    /* In that segment. */
};

static void add_page(void *context, struct page page, struct range pages, uint64_t descriptor)
{
    struct walk *walk = context;
    walk->pages++;
    if (page.capacity > page.reserved || !slabs_add(walk->map, page_slab(page, pages, descriptor)))
        fault_log_add(&walk->map->log, "descriptor of a page", descriptor);
    else if (page.heap && walk->thread && map_add(&walk->heaps, page.heap))
        vec_push(&walk->owners, {page.heap, walk->thread});
}

/* A freed segment keeps its header. Others may since have been made in what it covered. */
static uint64_t add_segment(void *context, uint64_t address)
{
    struct walk *walk = context;
    struct slab_map *map = walk->map;
    struct segment segment;
    if (!read_segment(walk->self, map->memory, address, &segment))
        return address + 1;
    walk->thread = segment.thread;
    walk->pages = 0;
    /* The count of pages in use lies just before the cookie. */
    bool is_used = memory_pointer(map->memory, address + walk->self->cookie_offset - WORD);
    if (is_used && !each_page(walk->self, map->memory, address, segment, add_page, walk))
        fault_log_add(&map->log, "segment", address);
    uint64_t end = address + (walk->pages ? segment.slices : segment.entries) * SLICE_BYTES;
    if (!mappings_find(&walk->self->heap.scope->target->mappings, end - 1))
        return address + 1;
    vec_push(&map->regions, {address, end});
    vec_push(&map->metadata, {address, address + segment.info_slices * SLICE_BYTES});
    return end;
}

/* A block that another thread frees into a full page goes on a list of the page's heap. The head of
 * that list lies just before the ID of the heap's thread, at one of two offsets. */
static void mark_delayed(struct slab_map *map, struct word_at owner)
{
    static const uint64_t offsets[] = {8, 2840};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        uint64_t head = owner.address + offsets[i];
        if (memory_pointer(map->memory, head + WORD) == owner.value) {
            slabs_mark_list(map, NULL, head, memory_pointer(map->memory, head), SLOT_CACHED);
            return;
        }
    }
}

void segments_walk(const struct mimalloc *self, struct slab_map *map)
{
    struct walk walk = {.self = self, .map = map};
    each_candidate(self->heap.scope, add_segment, &walk);
    slabs_settle(map);
    pages_mark_free(self->layout, map);
    vec_each (owner, &walk.owners)
        mark_delayed(map, *owner);
    map_free(&walk.heaps);
    vec_free(&walk.owners);
}
