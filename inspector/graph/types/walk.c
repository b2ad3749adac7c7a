#include "graph/types/walk.h"

#include "graph/types/boxes.h"
#include "graph/types/buffers.h"
#include "graph/types/judge.h"
#include "graph/types/nodes.h"
#include "graph/types/pointers.h"

/* A long array is taken in parts, so that little waits at any time. */
enum { VALUES_AT_ONCE = 1024 };
enum { FEWEST_WORTH_ORDERING = 8192, AREA_SHIFT = 16, AREAS = 1 << 16, LOOK_AHEAD = 16 };

struct walk {
    struct typer *typer;
    uint64_t limit;      /* where an open array ends; 0 if it has no room to go on */
    uint64_t last_value; /* of a pointer into the heap */
};

static void follow_container(struct typer *typer, struct step *step, uint64_t address,
                             struct source source)
{
    struct reading reading = container_read(typer, step, address);
    enum shape shape = step->container->shape;
    if (shape == SHAPE_NODES && reading.verdict != VERDICT_BAD)
        nodes_follow(typer, step, address, &reading, source);
    else if (reading.verdict != VERDICT_GOOD)
        return;
    else if (shape <= SHAPE_OLD_STRING)
        sequence_follow(typer, step, &reading, source);
    else if (shape <= SHAPE_LLVM_DEQUE)
        deque_follow(typer, step, address, &reading, source);
    else if (shape == SHAPE_SWISS_TABLE)
        swiss_table_follow(typer, step, &reading, source);
    else if (shape == SHAPE_B_TREE)
        b_tree_follow(typer, step, &reading, source);
    else
        (shape == SHAPE_SHARED ? shared_follow : box_follow)(typer, step, address, &reading,
                                                             source);
}

static void meet_container(struct typer *typer, struct step *step, uint64_t address,
                           struct source source)
{
    const struct container *row = step->container;
    uint64_t value = peek_word(&typer->peeker, address + step->parts[0]);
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
    struct pending pointer = {address, peek_word(&typer->peeker, address), step, source};
    if (!range_has(typer->graph->index.extent, pointer.value))
        return;
    if (step->may_be_end) {
        struct slot last = index_find(&typer->graph->index, walk->last_value);
        if (pointer.value == last.start + last.size)
            return;
    }
    walk->last_value = pointer.value;
    if (step->owns)
        pointer_follow(typer, pointer, RANK_OWNED);
    else
        vec_push(&typer->queues[source.is_doubtful ? QUEUE_DOUBTFUL : QUEUE_PLAIN], pointer);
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
           !judge_steps(typer, step + 1, step + 1 + step->nested, base + i * step->stride).bad;
         i++)
        run_nested(walk, step, base + i * step->stride, source);
}

static void run_choice(struct walk *walk, struct step *step, uint64_t base, struct source source)
{
    struct step *chosen = judge_choose(walk->typer, step, base);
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
        if (!values.source.is_doubtful || !i || judge_is_sound(typer, plan, base))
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

/* A new array, or null for a few. Going through the heap area by area is many times faster than
 * jumping about, and pointers to one object keep their order. */
static uint32_t *order_by_area(const pending_vec *waiting)
{
    if (waiting->len < FEWEST_WORTH_ORDERING || waiting->len > UINT32_MAX)
        return NULL;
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

void walk_queue(struct typer *typer, enum queue queue)
{
    pending_vec waiting = typer->queues[queue];
    typer->queues[queue] = typer->spare_queue;
    AUTO_FREE uint32_t *order = order_by_area(&waiting);
    for (size_t i = 0; i < waiting.len; i++) {
        if (order && i + LOOK_AHEAD < waiting.len)
            __builtin_prefetch(&waiting.at[order[i + LOOK_AHEAD]]);
        struct pending each = waiting.at[order ? order[i] : i];
        if (queue == QUEUE_UNTYPED)
            pointer_follow_untyped(typer, each);
        else if (each.step->action == DO_CONTAINER)
            follow_container(typer, each.step, each.address, each.source);
        else
            pointer_follow(typer, each, RANK_DECLARED);
        walk_owned(typer);
    }
    waiting.len = 0;
    typer->spare_queue = waiting;
}

bool walk_waiting(struct typer *typer, enum queue last)
{
    enum queue queue = 0;
    while (queue <= last && !typer->queues[queue].len)
        queue++;
    if (queue > last || !typer->budget)
        return false;
    walk_queue(typer, queue);
    return true;
}
