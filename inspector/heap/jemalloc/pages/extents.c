#include "heap/jemalloc/pages/extents.h"

#include "base/sort.h"

/* Runs are sorted in batches of 2^BATCH_BITS. In e_bits of 5.1.0 to 5.3.1, the arena's index takes
 * the low ARENA_BITS, and the slab flag follows. */
enum { BATCH_BITS = 20, ARENA_BITS = 12, SLAB_BIT = 12, LG_SMALLEST_REGION = 3 };
/* jemalloc marks an extent without a class by the number of classes, SC_NSIZES. That number depends
 * on the quantum and the page size, but is not below this. */
enum { LAST_REAL_CLASS = 224 };

static size_t record_bytes(const struct layout *layout)
{
    int32_t last = 0;
    for (enum field field = EXTENT_BITS; field <= EXTENT_REQUESTED; field++)
        last = MAX(last, layout->at[field]);
    return (size_t)last + 8;
}

static unsigned bit_field(uint64_t bits, unsigned start, unsigned end)
{
    return (unsigned)((bits >> start) % (1ULL << (end - start)));
}

static uint64_t large_pad(const struct layout *layout)
{
    return layout->padding == PADDING_PAGE ? layout_page_size(layout) : 0;
}

static bool parse_slab(const struct layout *layout, uint64_t bits, struct extent *extent)
{
    unsigned start = layout->bits.free_regions;
    uint64_t free_regions =
        bit_field(bits, start, start + layout->map.lg_page - LG_SMALLEST_REGION + 1);
    extent->regions = extent_size(extent) / extent->usable;
    extent->used = extent->regions - free_regions;
    return extent->size_class < layout->classes.small && extent->regions &&
           free_regions <= extent->regions &&
           extent->regions <= layout_page_size(layout) >> LG_SMALLEST_REGION;
}

static bool parse_object(const struct layout *layout, const uint8_t *bytes, struct extent *extent)
{
    uint64_t available = extent_size(extent) - large_pad(layout);
    /* 5.3.1 rounds a large object up to pages and not to its class, but never down to the class
     * before. */
    if (extent->size_class >= layout->classes.small &&
        available > layout->classes.size[extent->size_class - 1])
        extent->usable = MIN(extent->usable, available);
    extent->regions = extent->used = 1;
    extent->tctx = layout_get(layout, bytes, EXTENT_TCTX, 8);
    extent->time = layout_get(layout, bytes, EXTENT_TIME, 8);
    extent->requested = layout_get(layout, bytes, EXTENT_REQUESTED, 8);
    return extent->usable <= available;
}

bool extent_read(struct reader reader, uint64_t record, struct extent *extent)
{
    const struct layout *layout = reader.layout;
    uint8_t bytes[MAX_RECORD_BYTES];
    if (!memory_read(reader.memory, record, bytes, record_bytes(layout)))
        return false;
    uint64_t address = layout_get(layout, bytes, EXTENT_ADDR, 8),
             start = align_down(address, layout_page_size(layout));
    uint64_t size = align_down(layout_get(layout, bytes, EXTENT_SIZE, 8), layout_page_size(layout));
    if (!size || (address | size) >= ADDRESS_LIMIT)
        return false;
    uint64_t bits = layout_get(layout, bytes, EXTENT_BITS, 8);
    unsigned state = bit_field(bits, layout->bits.state, layout->bits.size_class);
    *extent = (struct extent){
        .record = record,
        .pages = {start, start + size},
        .state = (enum extent_state)MIN(state, EXTENT_IN_TRANSIT),
        .arena = bit_field(bits, 0, ARENA_BITS),
        .size_class = bit_field(bits, layout->bits.size_class, layout->bits.free_regions),
        .is_slab = bits >> SLAB_BIT & 1,
        .address = address,
    };
    /* An extent is active for an instant before it has a class, and while it is purged. */
    if (extent->state == EXTENT_ACTIVE && extent->size_class >= layout->classes.count &&
        extent->size_class >= LAST_REAL_CLASS)
        extent->state = EXTENT_IN_TRANSIT;
    if (extent->state != EXTENT_ACTIVE)
        return true;
    if (extent->size_class >= layout->classes.count)
        return false;
    extent->usable = layout->classes.size[extent->size_class];
    return extent->is_slab ? parse_slab(layout, bits, extent) : parse_object(layout, bytes, extent);
}

bool extent_of_run(struct reader reader, struct run run, struct extent *extent)
{
    return extent_read(reader, run.record, extent) && extent->pages.start == run.first_page &&
           extent->pages.end == run.last_page + layout_page_size(reader.layout);
}

bool extent_fits_its_class(const struct layout *layout, const struct extent *extent)
{
    uint64_t page = layout_page_size(layout);
    if (extent->is_slab)
        return extent_size(extent) % extent->usable == 0;
    return extent_size(extent) <= MAX(extent->usable, PAGES_IN_SMALLEST_LARGE * page) + page;
}

uint64_t extent_free_bits(struct reader reader, const struct extent *slab, uint64_t index)
{
    uint64_t bits = memory_pointer(
        reader.memory, slab->record + layout_offset(reader.layout, EXTENT_BITMAP) + 8 * index);
    uint64_t left = slab->regions - 64 * index;
    return left < 64 ? bits % (1ULL << left) : bits;
}

uint64_t extent_counted_bytes(const struct layout *layout, const struct extent *extent)
{
    if (extent->state != EXTENT_ACTIVE || extent->is_slab ||
        extent->size_class >= layout->classes.small)
        return extent->used * extent->usable;
    /* Up to 5.3.0, a sampled small object always counts as the smallest large class. Since then it
     * does only if it takes that many pages. */
    uint64_t smallest_large = PAGES_IN_SMALLEST_LARGE * layout_page_size(layout);
    return extent_size(extent) - large_pad(layout) >= smallest_large ? smallest_large : 0;
}

static bool want_run(void *context, struct run run)
{
    const struct reader *reader = context;
    uint64_t bitmap_bytes = layout_page_size(reader->layout) >> LG_SMALLEST_REGION >> 3;
    memory_want(reader->memory, run.record,
                MAX(record_bytes(reader->layout),
                    layout_offset(reader->layout, EXTENT_BITMAP) + bitmap_bytes));
    return true;
}

void extents_prefetch(struct reader reader)
{
    page_map_each_run(reader.memory, reader.layout->map, want_run, &reader);
}

struct batch {
    struct reader reader;
    extent_visitor *visit;
    void *context;
    VEC(struct run) runs;
    struct extent_losses losses;
};

/* Visits the batch in the order of the records' addresses, since reuse scatters the records. The
 * sort key is the record's 8 KiB block, with the run's index in the low bits. */
static void flush(struct batch *batch)
{
    AUTO_VEC u64_vec order = {0};
    for (size_t i = 0; i < batch->runs.len; i++) {
        vec_push(&order, batch->runs.at[i].record >> 13 << BATCH_BITS | i);
        want_run(&batch->reader, batch->runs.at[i]);
    }
    sort_unique(&order);
    vec_each (key, &order) {
        struct run run = batch->runs.at[*key % (1 << BATCH_BITS)];
        struct extent extent;
        if (extent_of_run(batch->reader, run, &extent) &&
            (extent.state != EXTENT_ACTIVE ||
             extent_fits_its_class(batch->reader.layout, &extent))) {
            batch->visit(batch->context, &extent);
        } else {
            batch->losses.extents++;
            batch->losses.bytes +=
                run.last_page - run.first_page + layout_page_size(batch->reader.layout);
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

struct extent_losses extents_each(struct reader reader, extent_visitor *visit, void *context)
{
    struct batch batch = {.reader = reader, .visit = visit, .context = context};
    batch.losses.map_is_unreadable =
        !page_map_each_run(reader.memory, reader.layout->map, batch_run, &batch);
    flush(&batch);
    vec_free(&batch.runs);
    return batch.losses;
}
