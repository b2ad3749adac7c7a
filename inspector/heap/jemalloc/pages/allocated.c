#include "heap/jemalloc/pages/allocated.h"

#include <math.h>

#include "base/map.h"
#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/pages/arenas.h"

enum { RECORDS_READ = 4096 };

/* Each extent is read with a known chance, and stands for the inverse of it. The chance grows with
 * its size, but has a floor: after a peak, most pages may belong to a few extents that hold
 * nothing. */
struct estimate {
    struct reader reader;
    double runs, bytes; /* of the whole map */
    double allocated, variance;
    size_t read, lost;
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
    return true;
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

bool allocated_measure(const struct heap *heap, uint64_t own_bytes, struct page_cache *scratch,
                       struct live_total *total)
{
    struct layout layout;
    struct estimate estimate = {
        .reader = jemalloc_extent_reader(heap, &heap->scope->target->memory, &layout)};
    if (!page_map_each_run(estimate.reader.memory, layout.map, add_run, &estimate) ||
        !page_map_each_run(estimate.reader.memory, layout.map, sample_run, &estimate) ||
        estimate.lost > estimate.read / 100)
        return false;
    /* The caches are many small reads of a few pages. */
    struct reader reader = {scratch ? &scratch->memory : estimate.reader.memory, &layout};
    struct overhead overhead = {0};
    struct arenas_read read = arenas_each(
        reader, heap->scope->target,
        &(struct arena_visitor){.arena = add_internal,
                                .caches = {.cached = add_cached, .context = &overhead}});
    map_free(&overhead.seen);
    total->bytes =
        estimate.allocated - (double)(overhead.cached + MAX(overhead.internal, own_bytes));
    total->is_exact = read.arenas && read.caches && estimate.runs <= RECORDS_READ;
    /* After a large subtraction, the error of an estimate can swamp what is left. */
    return total->is_exact || total->bytes >= 20 * sqrt(estimate.variance);
}
