#include "heap/jemalloc/pages/page_map.h"

/* jemalloc uses two levels for up to 36 significant bits. It packs a leaf's entry into one word if
 * the class fits above the pointer. */
enum { MAX_BITS_OF_TWO_LEVELS = 36, CLASS_BITS = 8, RECORD_ALIGNMENT = 64 };
/* Looking up this many pages one by one is cheaper than starting a scan. */
enum { PAGES_TRIED_SINGLY = 16 };
/* A scan reads no more nodes than would cover this much memory, which bounds it on a damaged
 * map. */
#define MAX_MAPPED_BYTES (16ULL << 40)

struct levels page_map_levels(struct page_map map)
{
    unsigned bits = map.address_bits - map.lg_page, shift = map.address_bits;
    struct levels levels = {.count = bits <= MAX_BITS_OF_TWO_LEVELS ? 2 : 3,
                            .entry_bytes = map.address_bits + CLASS_BITS <= 64 ? 8 : 16};
    /* The lower levels take the bits that are left over. */
    for (unsigned i = 0; i < levels.count; i++) {
        levels.bits[i] = (bits + i) / levels.count;
        levels.shift[i] = shift -= levels.bits[i];
    }
    return levels;
}

struct range page_map_root(struct page_map map)
{
    return (struct range){map.root, map.root + (8ULL << page_map_levels(map).bits[0])};
}

/* In a packed entry, flags lie below the pointer and the size class above it. */
uint64_t page_map_record(struct page_map map, uint64_t entry)
{
    return align_down(entry & (UINT64_MAX >> (64 - map.address_bits)), RECORD_ALIGNMENT);
}

uint64_t page_map_find(const struct memory *memory, struct page_map map, uint64_t address)
{
    struct levels levels = page_map_levels(map);
    uint64_t node = map.root;
    for (unsigned i = 0; i < levels.count && node; i++) {
        uint64_t index = (address >> levels.shift[i]) % (1ULL << levels.bits[i]);
        node =
            memory_pointer(memory, node + index * (i + 1 == levels.count ? levels.entry_bytes : 8));
    }
    return page_map_record(map, node);
}

struct scan {
    const struct memory *memory;
    struct page_map map;
    struct levels levels;
    bool (*take)(void *context, struct run run);
    void *context;
    struct map *leaves; /* if set, the leaves are listed here and not read */
    struct run run;
    uint64_t from, nodes_left;
    bool stopped, unreadable;
};

struct node {
    struct scan *scan;
    unsigned level;
    uint64_t address, first_page;
};

static bool scan_leaf_entry(void *context, uint64_t address, const uint64_t *words)
{
    const struct node *leaf = context;
    struct scan *scan = leaf->scan;
    uint64_t offset = address - leaf->address, record = page_map_record(scan->map, words[0]);
    unsigned lg_entry = scan->levels.entry_bytes == 8 ? 3 : 4;
    if (!record || offset & (scan->levels.entry_bytes - 1))
        return true;
    uint64_t page = leaf->first_page + (offset >> lg_entry << scan->map.lg_page);
    if (record != scan->run.record) {
        scan->stopped = scan->run.record && !scan->take(scan->context, scan->run);
        scan->run = (struct run){record, page, page};
    }
    scan->run.last_page = page;
    return !scan->stopped;
}

static void scan_node(struct node node);

static bool scan_child(void *context, uint64_t address, const uint64_t *words)
{
    const struct node *parent = context;
    struct scan *scan = parent->scan;
    uint64_t index = (address - parent->address) / 8;
    scan_node((struct node){scan, parent->level + 1, words[0],
                            parent->first_page + (index << scan->levels.shift[parent->level])});
    return !scan->stopped && scan->nodes_left;
}

static void scan_node(struct node node)
{
    struct scan *scan = node.scan;
    bool is_leaf = node.level + 1 == scan->levels.count;
    uint64_t size = (uint64_t)(is_leaf ? scan->levels.entry_bytes : 8)
                    << scan->levels.bits[node.level],
             word;
    scan->nodes_left--;
    if (!is_pointer(node.address) ||
        !(memory_uint(scan->memory, node.address, 8, &word) ||
          memory_uint(scan->memory, node.address + size - 8, 8, &word))) {
        scan->unreadable = true;
        return;
    }
    if (is_leaf && scan->leaves) {
        map_add(scan->leaves, node.address);
        return;
    }
    uint64_t passed = scan->from > node.first_page
                          ? (scan->from - node.first_page) >> scan->levels.shift[node.level]
                          : 0;
    memory_want(scan->memory, node.address, size);
    scan->unreadable |=
        !memory_scan(scan->memory,
                     (struct range){node.address + passed * (size >> scan->levels.bits[node.level]),
                                    node.address + size},
                     is_leaf ? scan_leaf_entry : scan_child, &node);
}

static bool scan_map(struct scan scan)
{
    if (!scan.map.root)
        return false;
    scan.levels = page_map_levels(scan.map);
    scan.nodes_left = MAX_MAPPED_BYTES >> scan.levels.shift[scan.levels.count - 2];
    scan.nodes_left = MAX(scan.nodes_left, 1024);
    scan_node((struct node){&scan, 0, scan.map.root, 0});
    if (scan.run.record && !scan.stopped)
        scan.take(scan.context, scan.run);
    return !scan.unreadable && scan.nodes_left;
}

bool page_map_each_run(const struct memory *memory, struct page_map map,
                       bool (*take)(void *, struct run), void *context)
{
    return scan_map((struct scan){.memory = memory, .map = map, .take = take, .context = context});
}

void page_map_list_leaves(const struct memory *memory, struct page_map map, struct map *leaves)
{
    scan_map((struct scan){.memory = memory, .map = map, .leaves = leaves});
}

static bool take_first(void *context, struct run run)
{
    *(uint64_t *)context = run.record;
    return false;
}

uint64_t page_map_find_next(const struct memory *memory, struct page_map map, uint64_t address)
{
    uint64_t record = 0;
    for (uint64_t page = 0; page < PAGES_TRIED_SINGLY && !record; page++)
        record = page_map_find(memory, map, address + (page << map.lg_page));
    if (!record)
        scan_map((struct scan){
            .memory = memory, .map = map, .from = address, .take = take_first, .context = &record});
    return record;
}
