#include "graph/typing/queues.h"

#include "base/parallel.h"
#include "graph/typing/plain_structs.h"
#include "graph/typing/sieve.h"
#include "graph/typing/walk.h"

enum { MIN_WORTH_ORDERING = 8192, AREA_SHIFT = 16, AREAS = 1 << 16 };
/* Pointers are taken in batches, so that the processor can wait for the memory of many at once. */
enum { BATCH = 64 };
/* The jobs are the same for any number of processors, and so the result is too. */
enum { POINTERS_IN_A_JOB = 2048, MAX_JOBS = 32 };

struct sweep {
    struct typer *typer;
    const pending_vec *waiting;
    const uint32_t *order;
    struct plain_job jobs[MAX_JOBS];
};

static size_t area_of(const struct pending *pointer)
{
    return (pointer->value >> AREA_SHIFT) % AREAS;
}

/* A new array. Going through the heap area by area is many times faster than jumping about, and
 * pointers to one object keep their order. */
static uint32_t *order_by_area(const pending_vec *waiting)
{
    AUTO_FREE uint32_t *starts = alloc_zeroed(AREAS + 1, sizeof *starts);
    uint32_t *order = alloc_table(waiting->len, sizeof *order);
    vec_each (each, waiting)
        starts[area_of(each) + 1]++;
    for (size_t area = 1; area < AREAS; area++)
        starts[area] += starts[area - 1];
    for (uint32_t i = 0; i < waiting->len; i++)
        order[starts[area_of(&waiting->at[i])]++] = i;
    return order;
}

static void walk_batch(struct typer *typer, enum queue queue, const struct pending *pointers,
                       size_t count)
{
    const struct graph *graph = typer->graph;
    pending_warm(typer, pointers, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t object = index_find(&graph->index, pointers[i].value).object;
        if (object == NONE)
            continue;
        if (queue != QUEUE_UNTYPED)
            __builtin_prefetch(cache_place(&typer->cache, pointers[i].value, 1));
        __builtin_prefetch(&typer->ranks[object]);
        __builtin_prefetch(&typer->result->claimants[object]);
        __builtin_prefetch(&typer->sieve.marks[object]);
        __builtin_prefetch(&graph->class_of[object]);
    }
    for (size_t i = 0; i < count; i++)
        walk_pending(typer, queue, &pointers[i]);
}

static void walk_each(struct typer *typer, enum queue queue, const pending_vec *waiting,
                      const uint32_t *order)
{
    for (size_t first = 0, count; first < waiting->len; first += count) {
        struct pending batch[BATCH];
        count = MIN(waiting->len - first, BATCH);
        for (size_t i = 0; i < count; i++)
            batch[i] = waiting->at[order ? order[first + i] : first + i];
        walk_batch(typer, queue, batch, count);
    }
}

/* A job ends with an area, so that all the pointers to the start of an object are in one job. */
static size_t end_of_job(const struct sweep *sweep, size_t first)
{
    const struct pending *all = sweep->waiting->at;
    size_t end = MIN(first + POINTERS_IN_A_JOB, sweep->waiting->len);
    while (end < sweep->waiting->len &&
           area_of(&all[sweep->order[end]]) == area_of(&all[sweep->order[end - 1]]))
        end++;
    return end;
}

static void claim_plain_structs(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct sweep *sweep = context;
    plain_structs_claim(sweep->typer, sweep->waiting->at, sweep->order, &sweep->jobs[index]);
}

static void sift_onward(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct sweep *sweep = context;
    sieve_drop_settled(sweep->typer, &sweep->jobs[index].onward);
}

static void sweep_plain(struct typer *typer, const pending_vec *waiting, const uint32_t *order)
{
    struct sweep sweep = {.typer = typer, .waiting = waiting, .order = order};
    size_t workers = processor_count();
    for (size_t next = 0; next < waiting->len && typer->budget;) {
        size_t count = 0;
        for (; count < MAX_JOBS && next < waiting->len; count++) {
            sweep.jobs[count].first = next;
            sweep.jobs[count].end = next = end_of_job(&sweep, next);
        }
        parallel_for_on(workers, count, claim_plain_structs, &sweep);
        parallel_for_on(workers, count, sift_onward, &sweep);
        for (const struct plain_job *job = sweep.jobs; job < sweep.jobs + count; job++) {
            sieve_append(typer, &job->onward);
            walk_each(typer, QUEUE_PLAIN, &job->left, NULL);
        }
    }
    for (size_t i = 0; i < MAX_JOBS; i++) {
        vec_free(&sweep.jobs[i].left);
        vec_free(&sweep.jobs[i].onward);
    }
}

void queues_walk(struct typer *typer, enum queue queue)
{
    pending_vec waiting = typer->queues[queue];
    typer->queues[queue] = typer->spare_queue;
    typer->sieve.sifted[queue] = 0;
    AUTO_FREE uint32_t *order = waiting.len >= MIN_WORTH_ORDERING && waiting.len <= UINT32_MAX
                                    ? order_by_area(&waiting)
                                    : NULL;
    if (order && queue == QUEUE_PLAIN)
        sweep_plain(typer, &waiting, order);
    else
        walk_each(typer, queue, &waiting, order);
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
