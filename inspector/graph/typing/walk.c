#include "graph/typing/walk.h"

#include "graph/typing/boxes.h"
#include "graph/typing/buffers.h"
#include "graph/typing/nodes.h"
#include "graph/typing/pointers.h"
#include "graph/typing/sieve.h"
#include "graph/typing/validate.h"

/* A long array is taken in parts, so that little waits at any time. */
enum { VALUES_AT_ONCE = 1024 };

struct walk {
    struct typer *typer;
    uint64_t limit;      /* where an open array ends; 0 if it has no room to go on */
    uint64_t last_value; /* of a pointer into the heap */
};

static void follow_container(struct typer *typer, struct step *step, uint64_t address,
                             struct source source)
{
    struct container_state state = container_read(typer, step, address);
    enum shape shape = step->container->shape;
    state.is_busy = busy_has(&typer->busy, (struct range){address, address});
    /* An empty hash table may still have its buckets. */
    if (state.validity == VALIDITY_BAD ||
        (state.validity == VALIDITY_NEUTRAL && shape != SHAPE_NODES))
        return;
    switch (shape) {
    case SHAPE_NODES:
        nodes_follow(typer, step, address, &state, source);
        break;
    case SHAPE_ITERATOR_DEQUE:
    case SHAPE_INDEXED_DEQUE:
        deque_follow(typer, step, address, &state, source);
        break;
    case SHAPE_SWISS_TABLE:
        swiss_table_follow(typer, step, &state, source);
        break;
    case SHAPE_B_TREE:
        b_tree_follow(typer, step, &state, source);
        break;
    case SHAPE_SHARED:
        shared_follow(typer, step, address, &state, source);
        break;
    case SHAPE_COUNTED_BOX:
    case SHAPE_WIDE:
        box_follow(typer, step, address, &state, source);
        break;
    default:
        sequence_follow(typer, step, address, &state, source);
    }
}

static void meet_container(struct typer *typer, struct step *step, uint64_t address,
                           struct source source)
{
    const struct container *row = step->container;
    uint64_t value = cache_word(&typer->cache, address + step->parts[0]);
    enum queue queue = row->is_weak ? QUEUE_WEAK : step->owns ? QUEUE_SHARED : QUEUE_PLAIN;
    if (step->owns && row->shape != SHAPE_SHARED && row->shape != SHAPE_COUNTED_BOX)
        follow_container(typer, step, address, source);
    else if (value)
        vec_push(&typer->queues[queue], {address, value, step, source});
}

static void meet_pointer(struct walk *walk, struct step *step, uint64_t address,
                         struct source source)
{
    struct typer *typer = walk->typer;
    struct pending pointer = {address, cache_word(&typer->cache, address), step, source};
    if (!range_has(typer->graph->index.extent, pointer.value))
        return;
    if (step->may_be_end) {
        struct slot last = index_find(&typer->graph->index, walk->last_value);
        if (pointer.value == last.start + last.size)
            return;
    }
    walk->last_value = pointer.value;
    if (step->owns)
        pointer_follow(typer, &pointer, RANK_OWNED);
    else
        sieve_push(typer, source.is_doubtful ? QUEUE_DOUBTFUL : QUEUE_PLAIN, &pointer);
}

static void run(struct walk *walk, struct step *first, struct step *end, uint64_t base,
                struct source source);

static void run_nested(struct walk *walk, struct step *step, uint64_t base, struct source source)
{
    run(walk, step + 1, step + 1 + step->nested, base, source);
}

static void run_array(struct walk *walk, struct step *step, uint64_t base, struct source source)
{
    struct typer *typer = walk->typer;
    uint64_t start = base + step->offset, i = 0;
    for (; i < step->value && typer->budget; i++)
        run_nested(walk, step, base + i * step->stride, source);
    source.is_doubtful = true;
    for (; step->is_open && start + (i + 1) * step->stride <= walk->limit && typer->budget &&
           !validate_steps(typer, step + 1, step + 1 + step->nested, base + i * step->stride).bad;
         i++)
        run_nested(walk, step, base + i * step->stride, source);
}

static void run_choice(struct walk *walk, struct step *step, uint64_t base, struct source source)
{
    struct step *chosen = validate_choose(walk->typer, step, base);
    source.is_doubtful |= step->action == DO_UNION;
    if (chosen)
        run_nested(walk, chosen, base, source);
}

static void run(struct walk *walk, struct step *first, struct step *end, uint64_t base,
                struct source source)
{
    struct typer *typer = walk->typer;
    steps_each (step, first, end) {
        if (!typer->budget)
            return;
        typer->budget--;
        uint64_t offset;
        if (step->action == DO_POINTER)
            meet_pointer(walk, step, base + step->offset, source);
        else if (step->action == DO_CONTAINER)
            meet_container(typer, step, base + step->offset, source);
        else if (step->action == DO_ARRAY)
            run_array(walk, step, base, source);
        else if (step->action >= DO_SWITCH)
            run_choice(walk, step, base, source);
        else if (step->action == DO_VIRTUAL_BASE &&
                 (offset = virtual_base_offset(typer, step, base)))
            run_nested(walk, step, base + offset, source);
    }
}

static void walk_values(struct typer *typer, struct values values)
{
    struct plan *plan = values.plan;
    struct walk walk = {.typer = typer};
    if (values.count == 1 && plan->has_tail) {
        struct slot slot = index_find(&typer->graph->index, values.address);
        walk.limit = slot.start == values.address ? slot.start + slot.size : 0;
    }
    for (uint64_t i = 0; i < values.count; i++) {
        uint64_t base = values.address + i * plan->size;
        if (!values.source.is_doubtful || !i || validate_pointers(typer, plan, base))
            run(&walk, plan->steps.at, plan->steps.at + plan->steps.len, base, values.source);
    }
}

void walk_owned(struct typer *typer)
{
    while (typer->work.len && typer->budget) {
        struct values *last = vec_last(&typer->work), values = *last;
        if (values.count > 2 * VALUES_AT_ONCE) {
            values.count = VALUES_AT_ONCE;
            last->count -= VALUES_AT_ONCE;
            last->address += VALUES_AT_ONCE * values.plan->size;
        } else {
            typer->work.len--;
        }
        walk_values(typer, values);
    }
}

void walk_pending(struct typer *typer, enum queue queue, const struct pending *pending)
{
    if (queue == QUEUE_UNTYPED)
        pointer_follow_untyped(typer, *pending);
    else if (pending->step->action == DO_CONTAINER)
        follow_container(typer, pending->step, pending->address, pending->source);
    else
        pointer_follow(typer, pending, RANK_DECLARED);
    walk_owned(typer);
}
