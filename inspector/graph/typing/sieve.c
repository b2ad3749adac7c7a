#include "graph/typing/sieve.h"

/* Pointers are sifted in batches, so that the processor can wait for the memory of many at once. */
enum { BATCH = 128, MIN_QUEUE_THINNED = 1 << 16 };

/* These are added to a mark, for an object that a pointer of the type is waiting to go to. */
enum { WAITS = 1, WAITS_IN_DOUBT, MARKS_OF_A_TYPE };

/* If the marks have run out, this gives 0, which drops nothing. */
static uint16_t mark_of(struct sieve *sieve, struct plan *plan)
{
    if (!plan->mark && sieve->last_mark <= UINT16_MAX - 2 * MARKS_OF_A_TYPE)
        plan->mark = sieve->last_mark += MARKS_OF_A_TYPE;
    return plan->mark;
}

void sieve_settle(struct typer *typer, uint32_t object, struct plan *plan)
{
    typer->sieve.marks[object] = mark_of(&typer->sieve, plan);
}

/* Finds the objects that the pointers lead into, and asks for their marks. */
static void find_targets(const struct typer *typer, const struct pending *pointers, size_t count,
                         uint32_t *objects, bool *is_at_start)
{
    pending_warm(typer, pointers, count);
    for (size_t i = 0; i < count; i++) {
        struct slot slot = index_find(&typer->graph->index, pointers[i].value);
        objects[i] = slot.object;
        is_at_start[i] = slot.start == pointers[i].value;
        if (slot.object != NONE)
            __builtin_prefetch(&typer->sieve.marks[slot.object]);
    }
}

void sieve_drop_settled(const struct typer *typer, pending_vec *pointers)
{
    struct pending *all = pointers->at;
    size_t kept = 0;
    for (size_t first = 0, count; first < pointers->len; first += count) {
        uint32_t objects[BATCH];
        bool is_at_start[BATCH];
        find_targets(typer, all + first, count = MIN(pointers->len - first, BATCH), objects,
                     is_at_start);
        for (size_t i = 0; i < count; i++) {
            bool is_needed =
                objects[i] == NONE || !sieve_is_settled(typer, objects[i], all[first + i].step);
            all[kept] = all[first + i];
            kept += is_needed;
        }
    }
    pointers->len = kept;
}

/* In a dense graph most pointers lead where another of their type is waiting to go. Once more of
 * them wait than half the objects, such repeats are dropped too, so that the queues stay in
 * proportion. */
static bool is_crowded(const struct typer *typer, size_t waiting)
{
    return waiting > typer->graph->count / 2 + MIN_QUEUE_THINNED;
}

static bool is_first_in_crowd(struct typer *typer, const struct pending *pointer, uint32_t object,
                              bool is_at_start)
{
    uint16_t mark = mark_of(&typer->sieve, step_target(&typer->planner, pointer->step)),
             own = (uint16_t)(mark + (pointer->source.is_doubtful ? WAITS_IN_DOUBT : WAITS));
    if (object == NONE || !mark || !is_at_start || object == pointer->source.holder)
        return object != NONE;
    bool is_first = typer->sieve.marks[object] != own;
    typer->sieve.marks[object] = own;
    return is_first;
}

/* Sifts the last batch of the queue. */
static void sift(struct typer *typer, pending_vec *queue)
{
    size_t first = queue->len - BATCH, kept = 0;
    struct pending *batch = queue->at + first;
    uint32_t objects[BATCH];
    bool is_at_start[BATCH];
    find_targets(typer, batch, BATCH, objects, is_at_start);
    for (size_t i = 0; i < BATCH; i++) {
        const struct pending *pointer = &batch[i];
        if (pointer->step->action != DO_POINTER ||
            ((objects[i] == NONE || !sieve_is_settled(typer, objects[i], pointer->step)) &&
             (!is_crowded(typer, first) ||
              is_first_in_crowd(typer, pointer, objects[i], is_at_start[i]))))
            batch[kept++] = *pointer;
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

void sieve_append(struct typer *typer, const pending_vec *pointers)
{
    pending_vec *waiting = &typer->queues[QUEUE_PLAIN];
    if (is_crowded(typer, waiting->len)) {
        vec_each (pointer, pointers)
            sieve_push(typer, QUEUE_PLAIN, pointer);
        return;
    }
    vec_append(waiting, pointers->at, pointers->len);
    typer->sieve.sifted[QUEUE_PLAIN] = waiting->len;
}
