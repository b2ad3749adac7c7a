#include "graph/typing/sieve.h"

/* Pointers are sifted in batches, so that the processor can wait for the memory of many at once. */
enum { BATCH = 128, MIN_QUEUE_THINNED = 1 << 16 };

/* A mark is even. One more stands for the doubtful pointers alone. If the marks have run out, this
 * gives 0, which drops nothing. */
static uint16_t mark_of(struct sieve *sieve, struct plan *plan)
{
    if (!plan->mark && sieve->last_mark < UINT16_MAX - 2)
        plan->mark = sieve->last_mark += 2;
    return plan->mark;
}

void sieve_settle(struct typer *typer, uint32_t object, struct plan *plan)
{
    typer->sieve.marks[object] = mark_of(&typer->sieve, plan);
}

/* In a dense graph most pointers lead where another of their type is waiting to go. Once more of
 * them wait than half the objects, such repeats are dropped too, so that the queues stay in
 * proportion. */
static bool passes(struct typer *typer, const struct pending *pointer, uint32_t object,
                   bool is_at_start, bool is_crowded)
{
    if (pointer->step->action != DO_POINTER)
        return true;
    if (object == NONE)
        return !is_crowded;
    uint16_t mark = mark_of(&typer->sieve, plan_of(&typer->planner, pointer->step->type)),
             own = mark + pointer->source.is_doubtful, *known = &typer->sieve.marks[object];
    if (mark && (*known == mark || *known == own))
        return false;
    if (is_crowded && is_at_start && object != pointer->source.holder)
        *known = own;
    return true;
}

/* Sifts the last batch of the queue. */
static void sift(struct typer *typer, pending_vec *queue)
{
    size_t first = queue->len - BATCH;
    const struct object_index *index = &typer->graph->index;
    struct pending *batch = queue->at + first;
    uint64_t values[BATCH];
    uint32_t objects[BATCH];
    bool is_at_start[BATCH], is_crowded = first > index->count / 2 + MIN_QUEUE_THINNED;
    size_t kept = 0;
    for (size_t i = 0; i < BATCH; i++)
        values[i] = batch[i].value;
    index_warm(index, values, BATCH);
    for (size_t i = 0; i < BATCH; i++) {
        struct slot slot = index_find(index, values[i]);
        objects[i] = slot.object;
        is_at_start[i] = slot.start == values[i];
        if (slot.object != NONE)
            __builtin_prefetch(&typer->sieve.marks[slot.object]);
    }
    for (size_t i = 0; i < BATCH; i++) {
        batch[kept] = batch[i];
        kept += passes(typer, &batch[kept], objects[i], is_at_start[i], is_crowded);
    }
    queue->len = first + kept;
}

void sieve_push(struct typer *typer, enum queue queue, const struct pending *pointer)
{
    pending_vec *waiting = &typer->queues[queue];
    *vec_extend(waiting, 1) = *pointer;
    if (waiting->len < typer->sieve.sifted[queue] + BATCH)
        return;
    sift(typer, waiting);
    typer->sieve.sifted[queue] = waiting->len;
}
