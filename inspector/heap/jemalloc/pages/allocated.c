#include "heap/jemalloc/pages/allocated.h"

#include "base/map.h"
#include "heap/jemalloc/pages/arenas.h"
#include "heap/jemalloc/pages/page_map.h"

enum { EXACT_UP_TO = 2048, PROBES = 1024 };

struct span {
    uint64_t leaf, leaf_page, first, last; /* the entries in use */
};

struct estimate {
    const struct extent_reader *pages;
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
static bool find_backwards(const struct extent_reader *pages, uint64_t leaf, uint64_t floor,
                           uint64_t *index, uint64_t *record)
{
    uint64_t entries[512];
    for (uint64_t end = *index + 1, start; end > floor; end = start) {
        start = MAX(floor, align_down(end - 1, COUNT_OF(entries)));
        if (!memory_read(pages->reader.memory, leaf + 8 * start, entries, 8 * (end - start)))
            return false;
        for (uint64_t i = end - start; i; i--) {
            if ((*record = page_map_record(pages->reader.layout, entries[i - 1]))) {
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
    uint64_t size = level_bytes(estimate->pages->reader.layout->lg_page), record;
    struct span span = {leaf, first_page, 0, size / 8 - 1};
    if (!is_pointer(leaf) || !find_backwards(estimate->pages, leaf, 0, &span.last, &record))
        return true;
    memory_scan(estimate->pages->reader.memory, (struct range){leaf, leaf + size}, note_first,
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
    if (!extent_read(estimate->pages, record, &extent)) {
        estimate->lost++;
        return;
    }
    uint64_t size = extent.pages.end - extent.pages.start;
    uint64_t stride = estimate->stride * estimate->pages->page_size;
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
        if (find_backwards(estimate->pages, span->leaf, floor, &index, &found))
            record = found;
        if (record)
            count_probe(estimate, record,
                        wanted == probe ? span->leaf_page + probe * estimate->pages->page_size : 0);
        floor = probe + 1;
    }
}

static bool estimate_objects(const struct extent_reader *pages, double *bytes, bool *is_exact)
{
    struct estimate estimate = {.pages = pages};
    bool whole = page_map_each_run(pages->reader, keep_run, &estimate);
    *is_exact = estimate.runs.len <= EXACT_UP_TO;
    if (*is_exact) {
        vec_each (run, &estimate.runs)
            count_probe(&estimate, run->record, 0);
    } else {
        page_map_each_leaf(pages->reader, measure_leaf, &estimate);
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

struct overhead {
    uint64_t cached, internal;
};

static void add_internal(void *context, unsigned index, uint64_t metadata, uint64_t internal)
{
    (void)index;
    (void)metadata;
    ((struct overhead *)context)->internal += internal;
}

static void add_cached(void *context, uint64_t size, uint64_t address)
{
    (void)address;
    ((struct overhead *)context)->cached += size;
}

bool allocated_measure(const struct heap *heap, uint64_t own_bytes, struct page_cache *scratch,
                       struct live_total *total)
{
    struct extent_reader pages;
    struct overhead overhead = {0};
    double allocated;
    extent_reader_open(&pages, heap, &heap->scope->target->memory);
    if (!estimate_objects(&pages, &allocated, &total->is_exact))
        return false;
    /* The caches are many small reads of a few pages. */
    if (scratch)
        pages.reader.memory = &scratch->memory;
    total->is_exact &= arenas_each(
        &pages,
        &(struct arena_visitor){.arena = add_internal, .cached = add_cached, .context = &overhead});
    total->bytes = allocated - (double)(overhead.cached + MAX(overhead.internal, own_bytes));
    /* The error of an estimate would swamp what is left after so large a subtraction. */
    return total->is_exact || total->bytes >= allocated / 4;
}
