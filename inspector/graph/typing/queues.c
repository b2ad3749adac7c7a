#include "graph/typing/queues.h"

#include "base/parallel.h"
#include "graph/typing/walk.h"

enum { MIN_WORTH_ORDERING = 8192, AREA_SHIFT = 16, AREAS = 1 << 16, BATCH = 1 << 15 };

struct arrival {
    struct pending pending;
    uint32_t object; /* that it points into, or else 0 */
};
typedef VEC(struct arrival) arrival_vec;

/* While one batch of pointers is followed, another thread reads the pages of the next, and puts the
 * one after that in order. */
struct sweep {
    struct typer *typer;
    enum queue queue;
    const pending_vec *waiting;
    const uint32_t *order;
    size_t gathered;
    arrival_vec current, next, after;
    struct page_order pages;
};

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

static void gather(struct sweep *sweep, arrival_vec *batch)
{
    const struct pending *all = sweep->waiting->at;
    const uint32_t *order = sweep->order + sweep->gathered;
    size_t count = MIN(sweep->waiting->len - sweep->gathered, BATCH);
    batch->len = 0;
    struct arrival *out = vec_extend(batch, count);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&all[order[MIN(i + AHEAD, count - 1)]]);
        uint32_t object = index_find(&sweep->typer->graph->index, all[order[i]].value).object;
        out[i] = (struct arrival){all[order[i]], object == NONE ? 0 : object};
    }
    sweep->gathered += count;
}

static void do_part(void *context, size_t part, size_t worker)
{
    (void)worker;
    struct sweep *sweep = context;
    struct typer *typer = sweep->typer;
    if (part) {
        read_cache_fetch(&typer->cache, &sweep->pages);
        gather(sweep, &sweep->after);
        return;
    }
    const arrival_vec batch = sweep->current;
    for (size_t i = 0; i < batch.len; i++) {
        const struct arrival *soon = &batch.at[MIN(i + AHEAD, batch.len - 1)];
        __builtin_prefetch(read_cache_place(&typer->cache, soon->pending.value));
        __builtin_prefetch(&typer->ranks[soon->object]);
        __builtin_prefetch(&typer->result->claimants[soon->object]);
        __builtin_prefetch(&typer->graph->class_of[soon->object]);
        walk_pending(typer, sweep->queue, batch.at[i].pending);
    }
}

static void sweep_by_area(struct typer *typer, enum queue queue, const pending_vec *waiting)
{
    AUTO_FREE uint32_t *order = order_by_area(waiting);
    struct sweep sweep = {.typer = typer, .queue = queue, .waiting = waiting, .order = order};
    gather(&sweep, &sweep.current);
    gather(&sweep, &sweep.next);
    while (sweep.current.len) {
        for (size_t i = 0; queue != QUEUE_UNTYPED && i < sweep.next.len; i++)
            read_cache_order(&typer->cache, sweep.next.at[i].pending.value, &sweep.pages);
        parallel_for(2, do_part, &sweep);
        read_cache_receive(&typer->cache, &sweep.pages);
        arrival_vec done = sweep.current;
        sweep.current = sweep.next;
        sweep.next = sweep.after;
        sweep.after = done;
    }
    vec_free(&sweep.current);
    vec_free(&sweep.next);
    vec_free(&sweep.after);
    vec_free(&sweep.pages.pages);
    vec_free(&sweep.pages.tags);
}

void queues_walk(struct typer *typer, enum queue queue)
{
    pending_vec waiting = typer->queues[queue];
    typer->queues[queue] = typer->spare_queue;
    if (waiting.len >= MIN_WORTH_ORDERING && waiting.len <= UINT32_MAX)
        sweep_by_area(typer, queue, &waiting);
    else
        vec_each (pending, &waiting)
            walk_pending(typer, queue, *pending);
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
