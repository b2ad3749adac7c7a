#include "jemalloc/extents.h"

#include "base/sort.h"
#include "jemalloc/page_map.h"

enum { BATCH_BITS = 20, PAGES_IN_SMALLEST_LARGE = 4, ARENA_BITS = 12, CLASS_BITS = 8 };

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

bool extent_read(const struct heap *heap, uint64_t record, struct extent *extent)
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

static bool want_run(void *context, struct run run)
{
    const struct heap *heap = context;
    memory_want(heap->reader.memory, run.record, record_bytes(heap->reader.layout));
    return true;
}

void extents_gather(const struct heap *heap)
{
    page_map_each_run(heap->reader, want_run, (void *)heap);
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
        if (extent_read(batch->heap, run.record, &extent) && extent.pages.start == run.first_page &&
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
    batch.losses.map_is_unreadable = !page_map_each_run(heap->reader, batch_run, &batch);
    flush(&batch);
    vec_free(&batch.runs);
    return batch.losses;
}
