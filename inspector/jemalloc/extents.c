#include "jemalloc/extents.h"

#include "base/sort.h"

enum { ADDRESS_BITS = 48, BATCH_BITS = 20, PAGES_IN_SMALLEST_LARGE = 4, MOST_LEAVES = 1 << 14 };
enum { ARENA_BITS = 12, CLASS_BITS = 8, EXACT_UP_TO = 2048, PROBES = 1024 };
enum { E_ADDR_IN_ALL_RELEASES = 8, RECOGNITION_TRIES = 32 };

/* Adjacent entries that name one record. A slab fills its pages' entries; any other extent has just
 * its first and its last. */
struct run {
    uint64_t record, first_page, last_page;
};

struct scan {
    const struct heap *heap;
    bool (*take)(void *context, struct run run);
    void *context;
    uint64_t leaf, leaf_page;
    struct run run;
    bool stopped, unreadable;
};

static unsigned level_bits(unsigned lg_page)
{
    return (ADDRESS_BITS - lg_page) / 2;
}

static uint64_t level_bytes(unsigned lg_page)
{
    return 8ULL << level_bits(lg_page);
}

/* The low bits of an entry are flags: one up to 5.2, seven from 5.3 on. Records of the older
 * releases are aligned to 64. */
static uint64_t record_of(uint64_t entry, bool has_seven_flags)
{
    return align_down(entry % (1ULL << ADDRESS_BITS), has_seven_flags ? 128 : 2);
}

static uint64_t heap_record(const struct heap *heap, uint64_t entry)
{
    return record_of(entry, layout_has(heap->reader.layout, EXTENT_SN));
}

static void compute_size_classes(struct heap *heap)
{
    uint64_t size = 16;
    heap->class_size[0] = 8;
    for (unsigned i = 1; i < MOST_SIZE_CLASSES && size < ADDRESS_LIMIT; i++) {
        heap->class_size[i] = size;
        size += MAX(16, 1ULL << (63 - __builtin_clzll(size) - 2));
    }
}

bool heap_open(struct heap *heap, struct reader reader)
{
    const struct layout *layout = reader.layout;
    if (!layout->page_map || !layout_has_all(layout, EXTENT_BITS, EXTENT_REQUESTED))
        return false;
    *heap = (struct heap){.reader = reader, .page_size = 1ULL << layout->lg_page};
    /* A build can choose a finer quantum, as Redis does. 5.1 keeps the table among its constants,
     * which a core lacks. */
    if (!memory_read(reader.memory, layout->root[ROOT_SIZE_CLASSES], heap->class_size,
                     160 * sizeof *heap->class_size))
        compute_size_classes(heap);
    for (uint64_t last = 0; heap->classes < MOST_SIZE_CLASSES; heap->classes++) {
        uint64_t size = heap->class_size[heap->classes];
        if (size <= last || size >= ADDRESS_LIMIT)
            break;
        heap->small_classes += size < PAGES_IN_SMALLEST_LARGE * heap->page_size;
        last = size;
    }
    if (!memory_uint(reader.memory, layout->root[ROOT_LARGE_PAD], 8, &heap->large_pad) ||
        heap->large_pad)
        heap->large_pad = heap->page_size;
    return true;
}

static size_t record_bytes(const struct layout *layout)
{
    int32_t last = 0;
    for (enum field field = EXTENT_BITS; field <= EXTENT_REQUESTED; field++)
        last = MAX(last, layout->at[field]);
    return (size_t)last + 8;
}

static uint64_t take_bits(uint64_t *bits, unsigned count)
{
    uint64_t value = *bits % (1ULL << count);
    *bits >>= count;
    return value;
}

static bool parse_objects(const struct heap *heap, const uint8_t *bytes, uint64_t free_regions,
                          struct extent *extent)
{
    const struct layout *layout = heap->reader.layout;
    uint64_t size = extent->pages.end - extent->pages.start;
    bool is_small = extent->size_class < heap->small_classes;
    if (extent->size_class >= heap->classes || (extent->is_slab && !is_small))
        return false;
    extent->usable = heap->class_size[extent->size_class];
    if (extent->is_slab) {
        extent->regions = size / extent->usable;
        extent->used = extent->regions - MIN(free_regions, extent->regions);
        return extent->regions && free_regions <= extent->regions;
    }
    /* 5.3.1 rounds a large object to pages, not to its class. */
    if (!is_small && layout_has(layout, BIN_INFO))
        extent->usable = MIN(extent->usable, size - heap->large_pad);
    extent->regions = extent->used = 1;
    extent->tctx = layout_get(layout, bytes, EXTENT_TCTX, 8);
    extent->time = layout_get(layout, bytes, EXTENT_TIME, 8);
    extent->requested = layout_get(layout, bytes, EXTENT_REQUESTED, 8);
    return extent->usable <= size;
}

static bool read_extent(const struct heap *heap, uint64_t record, struct extent *extent)
{
    const struct layout *layout = heap->reader.layout;
    uint8_t bytes[MOST_RECORD_BYTES];
    if (!memory_read(heap->reader.memory, record, bytes, record_bytes(layout)))
        return false;
    uint64_t address = layout_get(layout, bytes, EXTENT_ADDR, 8);
    uint64_t size = align_down(layout_get(layout, bytes, EXTENT_SIZE, 8), heap->page_size);
    if (!size || (address | size) >> ADDRESS_BITS)
        return false;
    uint64_t start = align_down(address, heap->page_size);
    *extent = (struct extent){.record = record, .pages = {start, start + size}, .address = address};

    /* These positions are macros in jemalloc, so DWARF does not have them. */
    bool is_edata = layout_has(layout, EXTENT_SN);
    uint64_t bits = layout_get(layout, bytes, EXTENT_BITS, 8);
    extent->arena = (unsigned)take_bits(&bits, ARENA_BITS);
    extent->is_slab = take_bits(&bits, 1);
    take_bits(&bits, is_edata ? 4 : 3);
    uint64_t state = take_bits(&bits, is_edata ? 3 : 2);
    extent->state = (enum extent_state)MIN(state, EXTENT_IN_TRANSIT);
    extent->size_class = (unsigned)take_bits(&bits, CLASS_BITS);
    /* An extent is active for an instant before it has a class. */
    if (extent->state == EXTENT_ACTIVE && extent->size_class >= heap->classes &&
        extent->size_class > 224)
        extent->state = EXTENT_IN_TRANSIT;
    return extent->state != EXTENT_ACTIVE ||
           parse_objects(heap, bytes, take_bits(&bits, layout->lg_page - 2), extent);
}

bool extent_region_is_free(const struct heap *heap, const struct extent *slab, uint64_t region)
{
    uint64_t bitmap = slab->record + layout_offset(heap->reader.layout, EXTENT_BITMAP);
    return memory_pointer(heap->reader.memory, bitmap + region / 64 * 8) >> region % 64 & 1;
}

uint64_t extent_counted_bytes(const struct heap *heap, const struct extent *extent)
{
    if (extent->state != EXTENT_ACTIVE || extent->is_slab ||
        extent->size_class >= heap->small_classes)
        return extent->used * extent->usable;
    return layout_has(heap->reader.layout, BIN_INFO) ? 0
                                                     : PAGES_IN_SMALLEST_LARGE * heap->page_size;
}

static bool scan_entry(void *context, uint64_t address, const uint64_t *words)
{
    struct scan *scan = context;
    uint64_t record = heap_record(scan->heap, words[0]);
    uint64_t page = scan->leaf_page + (address - scan->leaf) / 8 * scan->heap->page_size;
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
    const struct heap *heap;
    bool (*visit)(void *context, uint64_t leaf, uint64_t first_page);
    void *context;
    size_t count;
};

static bool scan_root_entry(void *context, uint64_t address, const uint64_t *words)
{
    struct leaves *leaves = context;
    const struct layout *layout = leaves->heap->reader.layout;
    uint64_t page = (address - layout->page_map) / 8
                    << (layout->lg_page + level_bits(layout->lg_page));
    return ++leaves->count <= MOST_LEAVES && leaves->visit(leaves->context, words[0], page);
}

/* False if the root is unreadable, or has more leaves than 16 TiB need. */
static bool each_leaf(const struct heap *heap, bool (*visit)(void *, uint64_t, uint64_t),
                      void *context)
{
    const struct layout *layout = heap->reader.layout;
    struct leaves leaves = {heap, visit, context, 0};
    struct range root = {layout->page_map, layout->page_map + level_bytes(layout->lg_page)};
    uint64_t word;
    memory_want(heap->reader.memory, root.start, root.end - root.start);
    return memory_scan(heap->reader.memory, root, scan_root_entry, &leaves) &&
           memory_uint(heap->reader.memory, root.end - 8, 8, &word) && leaves.count <= MOST_LEAVES;
}

static bool scan_leaf(void *context, uint64_t leaf, uint64_t first_page)
{
    struct scan *scan = context;
    const struct memory *memory = scan->heap->reader.memory;
    uint64_t size = level_bytes(scan->heap->reader.layout->lg_page), word;
    scan->leaf = leaf;
    scan->leaf_page = first_page;
    if (!is_pointer(leaf) || !memory_uint(memory, leaf, 8, &word)) {
        scan->unreadable = true;
        return true;
    }
    memory_want(memory, leaf, size);
    scan->unreadable |= !memory_scan(memory, (struct range){leaf, leaf + size}, scan_entry, scan) ||
                        !memory_uint(memory, leaf + size - 8, 8, &word);
    return !scan->stopped;
}

/* False if part of the map could not be read. */
static bool each_run(const struct heap *heap, bool (*take)(void *, struct run), void *context)
{
    struct scan scan = {.heap = heap, .take = take, .context = context};
    bool whole = each_leaf(heap, scan_leaf, &scan);
    if (scan.run.record && !scan.stopped)
        take(context, scan.run);
    return whole && !scan.unreadable;
}

static bool want_run(void *context, struct run run)
{
    const struct heap *heap = context;
    memory_want(heap->reader.memory, run.record, record_bytes(heap->reader.layout));
    return true;
}

void extents_gather(const struct heap *heap)
{
    each_run(heap, want_run, (void *)heap);
}

struct batch {
    const struct heap *heap;
    extent_visitor *visit;
    void *context;
    VEC(struct run) runs;
    struct extent_losses losses;
};

/* Reuse scatters the records, so they are read in their own order and not in that of the pages. */
static void flush(struct batch *batch)
{
    AUTO_VEC u64_vec order = {0};
    for (size_t i = 0; i < batch->runs.len; i++) {
        vec_push(&order, batch->runs.at[i].record >> 12 << BATCH_BITS | i);
        want_run((void *)batch->heap, batch->runs.at[i]);
    }
    sort_unique(&order);
    vec_each (key, &order) {
        struct run run = batch->runs.at[*key % (1 << BATCH_BITS)];
        uint64_t end = run.last_page + batch->heap->page_size;
        struct extent extent;
        if (read_extent(batch->heap, run.record, &extent) && extent.pages.start == run.first_page &&
            extent.pages.end == end) {
            batch->visit(batch->context, &extent);
        } else {
            batch->losses.extents++;
            batch->losses.bytes += end - run.first_page;
        }
    }
    batch->runs.len = 0;
}

static bool batch_run(void *context, struct run run)
{
    struct batch *batch = context;
    vec_push(&batch->runs, run);
    if (batch->runs.len == 1 << BATCH_BITS)
        flush(batch);
    return true;
}

struct extent_losses extents_each(const struct heap *heap, extent_visitor *visit, void *context)
{
    struct batch batch = {.heap = heap, .visit = visit, .context = context};
    batch.losses.map_is_unreadable = !each_run(heap, batch_run, &batch);
    flush(&batch);
    vec_free(&batch.runs);
    return batch.losses;
}

struct span {
    uint64_t leaf, leaf_page, first, last; /* the entries in use */
};

struct estimate {
    const struct heap *heap;
    VEC(struct run) runs;
    VEC(struct span) spans;
    uint64_t entries, stride, counted_whole;
    size_t lost;
    double bytes;
};

static bool keep_run(void *context, struct run run)
{
    struct estimate *estimate = context;
    vec_push(&estimate->runs, run);
    return estimate->runs.len <= EXACT_UP_TO;
}

/* The last entry in use from `floor` to `index`, or false. */
static bool find_backwards(const struct heap *heap, uint64_t leaf, uint64_t floor, uint64_t *index,
                           uint64_t *record)
{
    uint64_t entries[512];
    for (uint64_t end = *index + 1, start; end > floor; end = start) {
        start = MAX(floor, align_down(end - 1, COUNT_OF(entries)));
        if (!memory_read(heap->reader.memory, leaf + 8 * start, entries, 8 * (end - start)))
            return false;
        for (uint64_t i = end - start; i; i--) {
            if ((*record = heap_record(heap, entries[i - 1]))) {
                *index = start + i - 1;
                return true;
            }
        }
    }
    return false;
}

static bool note_first(void *context, uint64_t address, const uint64_t *words)
{
    (void)words;
    struct span *span = context;
    span->first = (address - span->leaf) / 8;
    return false;
}

static bool measure_leaf(void *context, uint64_t leaf, uint64_t first_page)
{
    struct estimate *estimate = context;
    uint64_t size = level_bytes(estimate->heap->reader.layout->lg_page), record;
    struct span span = {leaf, first_page, 0, size / 8 - 1};
    if (!is_pointer(leaf) || !find_backwards(estimate->heap, leaf, 0, &span.last, &record))
        return true;
    memory_scan(estimate->heap->reader.memory, (struct range){leaf, leaf + size}, note_first,
                &span);
    span.first = MIN(span.first, span.last);
    estimate->entries += span.last - span.first + 1;
    vec_push(&estimate->spans, span);
    return true;
}

/* An extent so large that a probe must hit it counts whole, and once. Any other stands for the
 * stride in which it was hit. `page` is 0 to look only for the first kind. */
static void count_probe(struct estimate *estimate, uint64_t record, uint64_t page)
{
    struct extent extent;
    if (record == estimate->counted_whole)
        return;
    if (!read_extent(estimate->heap, record, &extent)) {
        estimate->lost++;
        return;
    }
    uint64_t size = extent.pages.end - extent.pages.start;
    uint64_t stride = estimate->stride * estimate->heap->page_size;
    double bytes = (double)(extent.used * extent.usable);
    if (size >= 2 * stride) {
        estimate->bytes += bytes;
        estimate->counted_whole = record;
    } else if (range_has(extent.pages, page)) {
        estimate->bytes += bytes * (double)stride / (double)size;
    }
}

static void probe_span(struct estimate *estimate, const struct span *span)
{
    uint64_t floor = span->first, record = 0, found;
    for (uint64_t start = span->first; floor <= span->last; start += estimate->stride) {
        /* A hash places the probe, so that no regular pattern can fall between the probes. */
        uint64_t wanted = start + hash_word(start) % estimate->stride;
        uint64_t probe = MIN(wanted, span->last), index = probe;
        if (find_backwards(estimate->heap, span->leaf, floor, &index, &found))
            record = found;
        if (record)
            count_probe(estimate, record,
                        wanted == probe ? span->leaf_page + probe * estimate->heap->page_size : 0);
        floor = probe + 1;
    }
}

bool extents_estimate_allocated(const struct heap *heap, double *bytes, bool *is_exact)
{
    struct estimate estimate = {.heap = heap};
    bool whole = each_run(heap, keep_run, &estimate);
    *is_exact = estimate.runs.len <= EXACT_UP_TO;
    if (*is_exact) {
        vec_each (run, &estimate.runs)
            count_probe(&estimate, run->record, 0);
    } else {
        each_leaf(heap, measure_leaf, &estimate);
        estimate.stride = estimate.entries / PROBES + 1;
        vec_each (span, &estimate.spans)
            probe_span(&estimate, span);
    }
    *bytes = estimate.bytes;
    whole &= estimate.lost <= estimate.runs.len / 100;
    vec_free(&estimate.runs);
    vec_free(&estimate.spans);
    return whole;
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
