#include "jemalloc/allocated.h"

#include "jemalloc/page_map.h"

enum { EXACT_UP_TO = 2048, PROBES = 1024 };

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
            if ((*record = page_map_record(heap->reader.layout, entries[i - 1]))) {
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
    if (!extent_read(estimate->heap, record, &extent)) {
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

bool allocated_estimate(const struct heap *heap, double *bytes, bool *is_exact)
{
    struct estimate estimate = {.heap = heap};
    bool whole = page_map_each_run(heap->reader, keep_run, &estimate);
    *is_exact = estimate.runs.len <= EXACT_UP_TO;
    if (*is_exact) {
        vec_each (run, &estimate.runs)
            count_probe(&estimate, run->record, 0);
    } else {
        page_map_each_leaf(heap->reader, measure_leaf, &estimate);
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
