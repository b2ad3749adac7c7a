#include "heap/jemalloc/pages/allocated.h"

#include <math.h>

#include "base/map.h"
#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/pages/arenas.h"

/* These keep the time nearly independent of the heap's size. About RECORDS_READ extents are
 * sampled. If the rtree has more than MAX_RUNS_WALKED runs, addresses are probed instead, first few
 * and then many. */
enum { RECORDS_READ = 4096, MAX_RUNS_WALKED = 1 << 15, FEW_PROBES = 1024, MANY_PROBES = 2048 };

/* A Horvitz-Thompson estimate: each extent is read with a known probability, and is weighted by its
 * inverse. The probability grows with the extent's size. It has a floor, because after a peak most
 * pages may belong to a few free extents. */
struct estimate {
    struct reader reader;
    double runs, bytes; /* of the whole map */
    double allocated, variance;
    size_t read, lost;
    double max_runs;
};

static double run_bytes(const struct estimate *estimate, struct run run)
{
    return (double)(run.last_page - run.first_page + layout_page_size(estimate->reader.layout));
}

static bool add_run(void *context, struct run run)
{
    struct estimate *estimate = context;
    estimate->runs++;
    estimate->bytes += run_bytes(estimate, run);
    return estimate->runs < estimate->max_runs;
}

static bool sample_run(void *context, struct run run)
{
    struct estimate *estimate = context;
    double chance =
        RECORDS_READ * MAX(1 / estimate->runs, run_bytes(estimate, run) / estimate->bytes);
    /* A hash decides, so that no regular pattern can fall between the samples. */
    if ((double)(uint32_t)hash_word(run.first_page) >= chance * 0x1p32)
        return true;
    struct extent extent;
    estimate->read++;
    if (!extent_of_run(estimate->reader, run, &extent)) {
        estimate->lost++;
        return true;
    }
    chance = MIN(chance, 1);
    double share = (double)(extent.used * extent.usable) / chance;
    estimate->allocated += share;
    estimate->variance += share * share * (1 - chance);
    return true;
}

static bool may_be_heap(const struct mapping *mapping)
{
    return !mapping_is_file(mapping) && (mapping->access & MAY_WRITE);
}

/* Estimates from `count` evenly spread addresses, since even counting the runs of a large heap
 * takes long. This works if the heap is dense. Returns false unless the standard error is under a
 * thirtieth of the estimate. */
static bool probe(struct estimate *estimate, const struct mappings *mappings, uint64_t count)
{
    *estimate = (struct estimate){.reader = estimate->reader, .runs = estimate->runs};
    uint64_t size = 0, passed = 0, probes = 0;
    vec_each (mapping, &mappings->list)
        size += may_be_heap(mapping) ? mapping->range.end - mapping->range.start : 0;
    uint64_t step = size / count + 1, next = hash_word(0) % step;
    struct extent extent = {0};
    vec_each (mapping, &mappings->list) {
        uint64_t end =
            passed + (may_be_heap(mapping) ? mapping->range.end - mapping->range.start : 0);
        for (; next < end; probes++, next = probes * step + hash_word(probes) % step) {
            uint64_t address = mapping->range.start + (next - passed);
            uint64_t record = address < extent.pages.end
                                  ? extent.record
                                  : page_map_find_next(estimate->reader.memory,
                                                       estimate->reader.layout->map, address);
            if (!record)
                extent = (struct extent){.pages = {ADDRESS_LIMIT, ADDRESS_LIMIT}};
            else if (address >= extent.pages.end && !extent_read(estimate->reader, record, &extent))
                estimate->lost++;
            double share = range_has(extent.pages, address)
                               ? (double)step * (double)(extent.used * extent.usable) /
                                     (double)extent_size(&extent)
                               : 0;
            estimate->read++;
            estimate->allocated += share;
            estimate->variance += share * share;
        }
        passed = end;
    }
    estimate->variance =
        fmax(estimate->variance - estimate->allocated * estimate->allocated / (double)count, 0);
    return estimate->allocated > 30 * sqrt(estimate->variance);
}

static bool estimate_allocated(struct estimate *estimate, const struct mappings *mappings)
{
    struct reader reader = estimate->reader;
    estimate->max_runs = MAX_RUNS_WALKED;
    if (!page_map_each_run(reader.memory, reader.layout->map, add_run, estimate))
        return false;
    if (estimate->runs >= MAX_RUNS_WALKED) {
        if (probe(estimate, mappings, FEW_PROBES) || probe(estimate, mappings, MANY_PROBES))
            return true;
        *estimate = (struct estimate){.reader = reader, .max_runs = INFINITY};
        page_map_each_run(reader.memory, reader.layout->map, add_run, estimate);
    }
    return page_map_each_run(reader.memory, reader.layout->map, sample_run, estimate);
}

struct overhead {
    struct map seen;
    uint64_t cached, internal;
};

static void add_internal(void *context, const struct arena *arena)
{
    ((struct overhead *)context)->internal += arena->internal;
}

static void add_cached(void *context, uint64_t size, uint64_t address)
{
    struct overhead *overhead = context;
    overhead->cached += map_add(&overhead->seen, address) ? size : 0;
}

struct heap_size allocated_measure(const struct heap *heap, const struct memory *cached)
{
    struct layout layout;
    if (!heap->has_census)
        return (struct heap_size){0};
    struct estimate estimate = {
        .reader = jemalloc_extent_reader(heap, &heap->scope->target->memory, &layout)};
    if (!estimate_allocated(&estimate, &heap->scope->target->mappings) ||
        estimate.lost > estimate.read / 100)
        return (struct heap_size){0};
    /* The caches are many small reads of a few pages. */
    struct reader reader = {cached, &layout};
    struct overhead overhead = {0};
    struct arenas_read read = arenas_each(
        reader, heap->scope->target,
        &(struct arena_visitor){.arena = add_internal,
                                .caches = {.cached = add_cached, .context = &overhead}});
    map_free(&overhead.seen);
    return (struct heap_size){.bytes = estimate.allocated - (double)overhead.cached,
                              .error = sqrt(estimate.variance),
                              .own_bytes = overhead.internal,
                              .is_known = true,
                              .is_exact =
                                  read.arenas && read.caches && estimate.runs <= RECORDS_READ};
}
