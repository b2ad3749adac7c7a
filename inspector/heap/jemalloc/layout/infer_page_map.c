#include "heap/jemalloc/layout/infer_page_map.h"

#include "heap/jemalloc/pages/page_map.h"

/* Page sizes from 4 to 64 KiB are tried. The first ENTRIES_TRIED entries of a leaf vote, and no
 * node is larger than MAX_NODE_SIZE. */
enum { MIN_LG_PAGE = 12, PAGE_SIZES = 5, ENTRIES_TRIED = 32, MAX_NODE_SIZE = 4 << 20 };
/* Up to MAX_EMPTY_LEAVES empty leaves are skipped. An entry beyond MIN_LEAF_SIZE may belong to
 * whatever follows the leaf. No record lies below the address LOWEST_RECORD. */
enum { MAX_EMPTY_LEAVES = 16, MIN_LEAF_SIZE = 128 << 10, LOWEST_RECORD = 64 << 10 };
/* How many words of a root may point at no node. A few are allowed, since they may be damage. */
enum { MAX_STRAY_WORDS = 8 };
/* e_bits, e_addr and e_size_esn, which start an extent's record in 5.1.0 to 5.3.1. */
struct record_start {
    uint64_t bits, address, size;
};

/* The values of LG_VADDR to try, the usual one first. Where two fit equally well, they differ in
 * nothing that is read. */
static const unsigned address_widths[] = {48, 57, 47, 39, 42, 52, 56, 64};
enum { SHAPES = COUNT_OF(address_widths) * PAGE_SIZES };

static struct page_map shape(size_t index)
{
    return (struct page_map){0, MIN_LG_PAGE + (unsigned)(index % PAGE_SIZES),
                             address_widths[index / PAGE_SIZES]};
}

/* Each entry of a leaf votes for the shapes under which jemalloc would have put its extent at that
 * entry. */
struct tally {
    const struct memory *memory;
    uint64_t slot, leaf;
    unsigned levels;
    uint64_t middle_index; /* with three levels: where the leaf is in its node */
    unsigned entries, votes[SHAPES];
    uint64_t roots[SHAPES];
    uint64_t offsets[2]; /* of the first two entries; a scan may run on past the end of the leaf */
};

static void vote(struct tally *tally, size_t index, uint64_t offset, struct record_start record)
{
    struct page_map map = shape(index);
    struct levels levels = page_map_levels(map);
    unsigned leaf_shift = levels.shift[levels.count - 2];
    uint64_t first = align_down(record.address, 1ULL << map.lg_page),
             size = align_down(record.size, 1ULL << map.lg_page);
    if (levels.count != tally->levels || offset % levels.entry_bytes || !size ||
        first >= ADDRESS_LIMIT || size >= ADDRESS_LIMIT ||
        (map.address_bits < 64 && first >> map.address_bits))
        return;
    /* Only an extent's first and last page count. A large extent covers every index under any
     * shape. */
    uint64_t ends[] = {first, first + size - (1ULL << map.lg_page)};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (ends[i] % (1ULL << leaf_shift) >> map.lg_page != offset / levels.entry_bytes ||
            (levels.count == 3 &&
             (ends[i] >> leaf_shift) % (1ULL << levels.bits[1]) != tally->middle_index))
            continue;
        tally->votes[index]++;
        tally->roots[index] = tally->slot - 8 * (ends[i] >> levels.shift[0]);
        return;
    }
}

static bool take_entry(void *context, uint64_t address, const uint64_t *words)
{
    struct tally *tally = context;
    struct record_start record = {0};
    uint64_t loaded = 0;
    /* Where extents were merged, the entries between them keep a class and lose their record. */
    if (words[0] % (1ULL << 48) < LOWEST_RECORD)
        return true;
    for (size_t i = 0; i < SHAPES; i++) {
        uint64_t place = page_map_record(shape(i), words[0]);
        if (place != loaded &&
            !(is_pointer(place) && memory_read(tally->memory, place, &record, sizeof record)))
            record = (struct record_start){0};
        loaded = place;
        if (record.size)
            vote(tally, i, address - tally->leaf, record);
    }
    if (tally->entries < COUNT_OF(tally->offsets))
        tally->offsets[tally->entries] = address - tally->leaf;
    return ++tally->entries < ENTRIES_TRIED;
}

/* A quick test, since most pointers lead to no node. Two pages are tried, because a core may lack
 * one. */
static bool is_mapped(const struct memory *memory, uint64_t node)
{
    uint64_t word;
    return is_pointer(node) &&
           (memory_uint(memory, node, 8, &word) || memory_uint(memory, node + 4096, 8, &word));
}

static bool count_votes(struct tally *tally, struct page_map *map)
{
    size_t best = 0;
    if (!is_mapped(tally->memory, tally->leaf))
        return false;
    memory_scan(tally->memory, (struct range){tally->leaf, tally->leaf + MAX_NODE_SIZE}, take_entry,
                tally);
    for (size_t i = 1; i < SHAPES; i++)
        best = tally->votes[i] > tally->votes[best] ? i : best;
    *map = shape(best);
    map->root = tally->roots[best];
    struct levels levels = page_map_levels(*map);
    uint64_t leaf_bytes = (uint64_t)levels.entry_bytes << levels.bits[levels.count - 1];
    bool is_alone = tally->entries == 1 || tally->offsets[1] >= leaf_bytes;
    return tally->votes[best] >= 2 || (tally->votes[best] && is_alone);
}

struct word {
    uint64_t address, value;
};

static bool take_first(void *context, uint64_t address, const uint64_t *words)
{
    *(struct word *)context = (struct word){address, words[0]};
    return false;
}

static bool take_last(void *context, uint64_t address, const uint64_t *words)
{
    return !take_first(context, address, words);
}

static bool add_leaf(struct tally *tally, uint64_t node, struct word child, struct page_map *map)
{
    tally->leaf = child.value;
    tally->middle_index = (child.address - node) / 8;
    tally->entries = 0;
    return count_votes(tally, map);
}

/* With three levels the leaves are small, and the first may hold only the start of one large
 * extent. That single vote tells how long the middle node is, and the node's last leaf then has to
 * agree. */
static bool fits_three_levels(const struct memory *memory, uint64_t slot, uint64_t node,
                              struct page_map *map)
{
    struct tally tally = {.memory = memory, .slot = slot, .levels = 3};
    struct word first = {0}, last = {0};
    *map = (struct page_map){0};
    if (is_mapped(memory, node))
        memory_scan(memory, (struct range){node, node + MAX_NODE_SIZE}, take_first, &first);
    for (unsigned tried = 0; tried < MAX_EMPTY_LEAVES; tried++) {
        if (add_leaf(&tally, node, first, map))
            return true;
        /* Without retain, a leaf stays when all its extents have been unmapped. */
        struct word next = {0};
        if (map->root || !is_mapped(memory, first.value) ||
            (tally.entries && tally.offsets[0] < MIN_LEAF_SIZE))
            break;
        memory_scan(memory, (struct range){first.address + 8, node + MAX_NODE_SIZE}, take_first,
                    &next);
        first = next;
    }
    if (map->root)
        memory_scan(
            memory,
            (struct range){first.address + 8, node + (8ULL << page_map_levels(*map).bits[1])},
            take_last, &last);
    return add_leaf(&tally, node, last, map);
}

struct root_words {
    size_t nodes, stray;
};

static bool classify_word(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct root_words *count = context;
    *(is_pointer(words[0]) && words[0] % 64 == 0 ? &count->nodes : &count->stray) += 1;
    return count->stray <= MAX_STRAY_WORDS;
}

size_t infer_page_map(const struct memory *memory, uint64_t slot, struct range data,
                      struct page_map *map)
{
    uint64_t node = memory_pointer(memory, slot);
    if (!count_votes(&(struct tally){.memory = memory, .slot = slot, .leaf = node, .levels = 2},
                     map) &&
        !fits_three_levels(memory, slot, node, map))
        return 0;
    struct range root = page_map_root(*map);
    struct root_words count = {0};
    if (!range_has(data, root.start) || root.end > data.end)
        return 0;
    memory_scan(memory, root, classify_word, &count);
    return count.stray <= MAX_STRAY_WORDS ? count.nodes : 0;
}
