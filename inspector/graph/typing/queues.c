#include "graph/typing/queues.h"

#include "graph/typing/walk.h"

enum { MIN_WORTH_ORDERING = 8192, AREA_SHIFT = 16, AREAS = 1 << 16 };
/* Pointers are taken in batches, so that the processor can wait for the memory of many at once. */
enum { BATCH = 64 };

/* A new array. Going through the heap area by area is many times faster than jumping about, and
 * pointers to one object keep their order. */
static uint32_t *order_by_area(const pending_vec *waiting)
{
    AUTO_FREE uint32_t *starts = alloc_zeroed(AREAS + 1, sizeof *starts);
    uint32_t *order = alloc_table(waiting->len, sizeof *order);
    vec_each (each, waiting)
        starts[(each->value >> AREA_SHIFT) % AREAS + 1]++;
    for (size_t area = 1; area < AREAS; area++)
        starts[area] += starts[area - 1];
    for (uint32_t i = 0; i < waiting->len; i++)
        order[starts[(waiting->at[i].value >> AREA_SHIFT) % AREAS]++] = i;
    return order;
}

static void walk_batch(struct typer *typer, enum queue queue, const struct pending *pointers,
                       size_t count)
{
    const struct graph *graph = typer->graph;
    uint64_t values[BATCH] = {0};
    for (size_t i = 0; i < count; i++)
        values[i] = pointers[i].value;
    index_warm(&graph->index, values, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t object = index_find(&graph->index, values[i]).object;
        if (object == NONE)
            continue;
        if (queue != QUEUE_UNTYPED)
            __builtin_prefetch(cache_place(&typer->cache, values[i]));
        __builtin_prefetch(&typer->ranks[object]);
        __builtin_prefetch(&typer->result->claimants[object]);
        __builtin_prefetch(&typer->sieve.marks[object]);
        __builtin_prefetch(&graph->class_of[object]);
    }
    for (size_t i = 0; i < count; i++)
        walk_pending(typer, queue, &pointers[i]);
}

void queues_walk(struct typer *typer, enum queue queue)
{
    pending_vec waiting = typer->queues[queue];
    typer->queues[queue] = typer->spare_queue;
    typer->sieve.sifted[queue] = 0;
    AUTO_FREE uint32_t *order = waiting.len >= MIN_WORTH_ORDERING && waiting.len <= UINT32_MAX
                                    ? order_by_area(&waiting)
                                    : NULL;
    for (size_t first = 0, count; first < waiting.len; first += count) {
        struct pending batch[BATCH];
        count = MIN(waiting.len - first, BATCH);
        for (size_t i = 0; i < count; i++) {
            if (order)
                __builtin_prefetch(&waiting.at[order[MIN(first + i + BATCH, waiting.len - 1)]]);
            batch[i] = waiting.at[order ? order[first + i] : first + i];
        }
        walk_batch(typer, queue, batch, count);
    }
    waiting.len = 0;
    typer->spare_queue = waiting;
}

bool queues_walk_first(struct typer *typer, enum queue last)
{
    enum queue queue = 0;
    while (queue <= last && !typer->queues[queue].len)
        queue++;
    if (queue > last || !typer->budget)
        return false;
    queues_walk(typer, queue);
    return true;
}
