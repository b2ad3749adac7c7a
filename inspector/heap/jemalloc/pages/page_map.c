#include "heap/jemalloc/pages/page_map.h"

/* Words in a root that point at no leaf. A few may be damage. */
enum { MOST_STRANGERS = 8 };
enum { MOST_LEAVES = 1 << 14, E_ADDR_IN_ALL_RELEASES = 8, RECOGNITION_TRIES = 32 };

struct scan {
    struct reader reader;
    bool (*take)(void *context, struct run run);
    void *context;
    uint64_t leaf, leaf_page;
    struct run run;
    bool stopped, unreadable;
};

/* The low bits of an entry are flags: one up to 5.2, seven from 5.3 on. Records of the older
 * releases are aligned to 64. */
static uint64_t record_of(uint64_t entry, bool has_seven_flags)
{
    return align_down(entry % (1ULL << ADDRESS_BITS), has_seven_flags ? 128 : 2);
}

uint64_t page_map_record(const struct layout *layout, uint64_t entry)
{
    return record_of(entry, layout->quirks.extents_are_edata);
}

static bool scan_entry(void *context, uint64_t address, const uint64_t *words)
{
    struct scan *scan = context;
    uint64_t record = page_map_record(scan->reader.layout, words[0]);
    uint64_t page =
        scan->leaf_page + (address - scan->leaf) / 8 * (1ULL << scan->reader.layout->lg_page);
    if (!record)
        return true;
    if (record != scan->run.record) {
        scan->stopped = scan->run.record && !scan->take(scan->context, scan->run);
        scan->run = (struct run){record, page, page};
    }
    scan->run.last_page = page;
    return !scan->stopped;
}

struct leaves {
    struct reader reader;
    bool (*visit)(void *context, uint64_t leaf, uint64_t first_page);
    void *context;
    size_t count;
};

static bool scan_root_entry(void *context, uint64_t address, const uint64_t *words)
{
    struct leaves *leaves = context;
    const struct layout *layout = leaves->reader.layout;
    uint64_t page = (address - layout->page_map) / 8
                    << (layout->lg_page + level_bits(layout->lg_page));
    return ++leaves->count <= MOST_LEAVES && leaves->visit(leaves->context, words[0], page);
}

bool page_map_each_leaf(struct reader reader, bool (*visit)(void *, uint64_t, uint64_t),
                        void *context)
{
    const struct layout *layout = reader.layout;
    struct leaves leaves = {reader, visit, context, 0};
    struct range root = {layout->page_map, layout->page_map + level_bytes(layout->lg_page)};
    memory_want(reader.memory, root.start, root.end - root.start);
    return memory_scan(reader.memory, root, scan_root_entry, &leaves) &&
           leaves.count <= MOST_LEAVES;
}

static bool scan_leaf(void *context, uint64_t leaf, uint64_t first_page)
{
    struct scan *scan = context;
    const struct memory *memory = scan->reader.memory;
    uint64_t size = level_bytes(scan->reader.layout->lg_page), word;
    scan->leaf = leaf;
    scan->leaf_page = first_page;
    if (!is_pointer(leaf) || !memory_uint(memory, leaf, 8, &word)) {
        scan->unreadable = true;
        return true;
    }
    memory_want(memory, leaf, size);
    scan->unreadable |= !memory_scan(memory, (struct range){leaf, leaf + size}, scan_entry, scan);
    return !scan->stopped;
}

bool page_map_each_run(struct reader reader, bool (*take)(void *, struct run), void *context)
{
    struct scan scan = {.reader = reader, .take = take, .context = context};
    bool whole = page_map_each_leaf(reader, scan_leaf, &scan);
    if (scan.run.record && !scan.stopped)
        take(context, scan.run);
    return whole && !scan.unreadable;
}

bool page_map_holds(const struct memory *memory, uint64_t root, unsigned lg_page, uint64_t address)
{
    uint64_t page = address % (1ULL << ADDRESS_BITS) >> lg_page;
    uint64_t leaf = memory_pointer(memory, root + 8 * (page >> level_bits(lg_page)));
    return is_pointer(leaf) &&
           memory_pointer(memory, leaf + 8 * (page % (1ULL << level_bits(lg_page))));
}

struct recognition {
    const struct memory *memory;
    uint64_t slot, leaf, root;
    unsigned lg_page, tries;
};

static bool recognize_entry(void *context, uint64_t address, const uint64_t *words)
{
    struct recognition *self = context;
    for (int flags = 0; flags < 2; flags++) {
        uint64_t start =
            memory_pointer(self->memory, record_of(words[0], flags) + E_ADDR_IN_ALL_RELEASES);
        for (unsigned lg_page = 12; start && !(start >> ADDRESS_BITS) && lg_page <= 16;
             lg_page += 2) {
            uint64_t page = start >> lg_page, index = page % (1ULL << level_bits(lg_page));
            if (index * 8 != address - self->leaf)
                continue;
            self->root = self->slot - 8 * (page >> level_bits(lg_page));
            self->lg_page = lg_page;
            return false;
        }
    }
    return ++self->tries < RECOGNITION_TRIES;
}

bool page_map_recognize(const struct memory *memory, uint64_t slot, uint64_t leaf, uint64_t *root,
                        unsigned *lg_page)
{
    struct recognition self = {.memory = memory, .slot = slot, .leaf = leaf};
    uint64_t word;
    if (memory_uint(memory, leaf, 8, &word))
        memory_scan(memory, (struct range){leaf, leaf + level_bytes(12)}, recognize_entry, &self);
    *root = self.root;
    *lg_page = self.lg_page;
    return self.lg_page;
}

static bool count_stranger(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    size_t *strangers = context;
    *strangers += !is_pointer(words[0]) || words[0] % 64;
    return *strangers <= MOST_STRANGERS;
}

bool page_map_is_plausible(const struct memory *memory, uint64_t root, unsigned lg_page,
                           struct range data)
{
    struct range entries = {root, root + level_bytes(lg_page)};
    size_t strangers = 0;
    if (!range_has(data, entries.start) || entries.end > data.end)
        return false;
    memory_scan(memory, entries, count_stranger, &strangers);
    return strangers <= MOST_STRANGERS;
}
