#include "heap/jemalloc/pages/extents.h"

#include "base/sort.h"
#include "heap/jemalloc/pages/page_map.h"

enum { BATCH_BITS = 20, PAGES_IN_SMALLEST_LARGE = 4, ARENA_BITS = 12, CLASS_BITS = 8 };

static void compute_size_classes(struct extent_reader *pages)
{
    uint64_t size = 16;
    pages->class_size[0] = 8;
    for (unsigned i = 1; i < MOST_SIZE_CLASSES && size < ADDRESS_LIMIT; i++) {
        pages->class_size[i] = size;
        size += MAX(16, 1ULL << (63 - __builtin_clzll(size) - 2));
    }
}

void extent_reader_open(struct extent_reader *pages, const struct heap *heap,
                        const struct memory *memory)
{
    struct reader reader = jemalloc_reader(heap, memory);
    const struct layout *layout = reader.layout;
    *pages = (struct extent_reader){
        .reader = reader, .target = heap->scope->target, .page_size = 1ULL << layout->lg_page};
    /* A build can choose a finer quantum, as Redis does. 5.1 keeps the table among its constants,
     * which a core lacks. */
    if (!memory_read(reader.memory, layout->root[ROOT_SIZE_CLASSES], pages->class_size,
                     160 * sizeof *pages->class_size))
        compute_size_classes(pages);
    for (uint64_t last = 0; pages->classes < MOST_SIZE_CLASSES; pages->classes++) {
        uint64_t size = pages->class_size[pages->classes];
        if (size <= last || size >= ADDRESS_LIMIT)
            break;
        pages->small_classes += size < PAGES_IN_SMALLEST_LARGE * pages->page_size;
        last = size;
    }
    if (!memory_uint(reader.memory, layout->root[ROOT_LARGE_PAD], 8, &pages->large_pad) ||
        pages->large_pad)
        pages->large_pad = pages->page_size;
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

static bool parse_objects(const struct extent_reader *pages, const uint8_t *bytes,
                          uint64_t free_regions, struct extent *extent)
{
    const struct layout *layout = pages->reader.layout;
    uint64_t size = extent->pages.end - extent->pages.start;
    bool is_small = extent->size_class < pages->small_classes;
    if (extent->size_class >= pages->classes || (extent->is_slab && !is_small))
        return false;
    extent->usable = pages->class_size[extent->size_class];
    if (extent->is_slab) {
        extent->regions = size / extent->usable;
        extent->used = extent->regions - MIN(free_regions, extent->regions);
        return extent->regions && free_regions <= extent->regions;
    }
    if (!is_small && layout->quirks.large_sizes_in_pages)
        extent->usable = MIN(extent->usable, size - pages->large_pad);
    extent->regions = extent->used = 1;
    extent->tctx = layout_get(layout, bytes, EXTENT_TCTX, 8);
    extent->time = layout_get(layout, bytes, EXTENT_TIME, 8);
    extent->requested = layout_get(layout, bytes, EXTENT_REQUESTED, 8);
    return extent->usable <= size;
}

bool extent_read(const struct extent_reader *pages, uint64_t record, struct extent *extent)
{
    const struct layout *layout = pages->reader.layout;
    uint8_t bytes[MOST_RECORD_BYTES];
    if (!memory_read(pages->reader.memory, record, bytes, record_bytes(layout)))
        return false;
    uint64_t address = layout_get(layout, bytes, EXTENT_ADDR, 8);
    uint64_t size = align_down(layout_get(layout, bytes, EXTENT_SIZE, 8), pages->page_size);
    if (!size || (address | size) >> ADDRESS_BITS)
        return false;
    uint64_t start = align_down(address, pages->page_size);
    *extent = (struct extent){.record = record, .pages = {start, start + size}, .address = address};

    /* These positions are macros in jemalloc, so DWARF does not have them. */
    bool is_edata = layout->quirks.extents_are_edata;
    uint64_t bits = layout_get(layout, bytes, EXTENT_BITS, 8);
    extent->arena = (unsigned)take_bits(&bits, ARENA_BITS);
    extent->is_slab = take_bits(&bits, 1);
    take_bits(&bits, is_edata ? 4 : 3);
    uint64_t state = take_bits(&bits, is_edata ? 3 : 2);
    extent->state = (enum extent_state)MIN(state, EXTENT_IN_TRANSIT);
    extent->size_class = (unsigned)take_bits(&bits, CLASS_BITS);
    /* An extent is active for an instant before it has a class. */
    if (extent->state == EXTENT_ACTIVE && extent->size_class >= pages->classes &&
        extent->size_class > 224)
        extent->state = EXTENT_IN_TRANSIT;
    return extent->state != EXTENT_ACTIVE ||
           parse_objects(pages, bytes, take_bits(&bits, layout->lg_page - 2), extent);
}

bool extent_region_is_free(const struct extent_reader *pages, const struct extent *slab,
                           uint64_t region)
{
    uint64_t bitmap = slab->record + layout_offset(pages->reader.layout, EXTENT_BITMAP);
    return memory_pointer(pages->reader.memory, bitmap + region / 64 * 8) >> region % 64 & 1;
}

uint64_t extent_counted_bytes(const struct extent_reader *pages, const struct extent *extent)
{
    if (extent->state != EXTENT_ACTIVE || extent->is_slab ||
        extent->size_class >= pages->small_classes)
        return extent->used * extent->usable;
    /* Up to 5.3.0 it always becomes a large object; since then only if its pages make it one. */
    uint64_t smallest_large = PAGES_IN_SMALLEST_LARGE * pages->page_size;
    return extent->pages.end - extent->pages.start - pages->large_pad >= smallest_large
               ? smallest_large
               : 0;
}

static bool want_run(void *context, struct run run)
{
    const struct extent_reader *pages = context;
    memory_want(pages->reader.memory, run.record, record_bytes(pages->reader.layout));
    return true;
}

void extents_prefetch(const struct extent_reader *pages)
{
    page_map_each_run(pages->reader, want_run, (void *)pages);
}

struct batch {
    const struct extent_reader *pages;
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
        want_run((void *)batch->pages, batch->runs.at[i]);
    }
    sort_unique(&order);
    vec_each (key, &order) {
        struct run run = batch->runs.at[*key % (1 << BATCH_BITS)];
        uint64_t end = run.last_page + batch->pages->page_size;
        struct extent extent;
        if (extent_read(batch->pages, run.record, &extent) &&
            extent.pages.start == run.first_page && extent.pages.end == end) {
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

struct extent_losses extents_each(const struct extent_reader *pages, extent_visitor *visit,
                                  void *context)
{
    struct batch batch = {.pages = pages, .visit = visit, .context = context};
    batch.losses.map_is_unreadable = !page_map_each_run(pages->reader, batch_run, &batch);
    flush(&batch);
    vec_free(&batch.runs);
    return batch.losses;
}
