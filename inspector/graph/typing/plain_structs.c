#include "graph/typing/plain_structs.h"

#include "graph/typing/container_state.h"
#include "graph/typing/sieve.h"

/* MAX_POINTERS bounds the memory of a job. Pointers are taken in batches, so that the processor can
 * wait for the memory of many at once. */
enum { MAX_POINTERS = 32, BATCH = 64 };

static bool list_pointers(struct plan *plan, struct step *first, struct step *end, uint64_t base)
{
    steps_each (step, first, end) {
        if (step->action == DO_ARRAY && !step->is_open && step->value <= MAX_POINTERS) {
            for (uint64_t i = 0; i < step->value; i++)
                if (!step->nested || !list_pointers(plan, step + 1, step + 1 + step->nested,
                                                    base + i * step->stride))
                    return false;
            continue;
        }
        uint64_t offset = base + step->offset;
        if (step->action > DO_CHECK || step->owns || step->may_be_end || plan->size < WORD ||
            offset > plan->size - WORD || plan->pointers.len == MAX_POINTERS)
            return false;
        vec_push(&plan->pointers, {offset, step});
    }
    return true;
}

void plain_structs_learn(struct typer *typer, const struct pending *pointer, struct slot slot)
{
    const struct graph *graph = typer->graph;
    struct step *step = pointer->step;
    struct plan *plan = step->target;
    const struct object_class *class = graph_class(graph, slot.object);
    if (typer->ranks[slot.object] != RANK_DECLARED || !class->type_info ||
        class->type_info != plan->type_infos[AS_ONE][EVIDENCE_DWARF] || class->label != step->label)
        return;
    if (!plan->is_judged)
        plan->is_plain = !plan->is_polymorphic && !plan->has_tail &&
                         (!plan->steps.len ||
                          list_pointers(plan, plan->steps.at, plan->steps.at + plan->steps.len, 0));
    plan->is_judged = true;
    step->usual_class = plan->is_plain ? graph->class_of[slot.object] : 0;
}

struct arrival {
    const struct pending *pointer;
    uint32_t object;      /* NONE unless a plain pointer leads to the start of one */
    const uint8_t *bytes; /* null unless the object may be a plain struct */
};

struct claimer {
    const struct typer *typer;
    struct plain_job *job;
    struct mapped_range mapped;
    struct range last_mapping;
};

static const uint8_t *find_bytes(struct claimer *self, uint64_t address, uint64_t size)
{
    return memory_in_place(&self->typer->cache.memory, &self->mapped, address, size);
}

static void look_at(struct claimer *self, struct arrival *arrival)
{
    const struct typer *typer = self->typer;
    const struct pending *pointer = arrival->pointer;
    struct slot slot = index_find(&typer->graph->index, pointer->value);
    arrival->object =
        pointer->step->action == DO_POINTER && slot.start == pointer->value ? slot.object : NONE;
    arrival->bytes = NULL;
    if (arrival->object == NONE)
        return;
    __builtin_prefetch(&typer->sieve.marks[slot.object]);
    if (!pointer->step->usual_class || pointer->source.is_doubtful ||
        pointer->source.holder >= typer->graph->count || pointer->source.holder == slot.object ||
        !slot_fits(slot, pointer->step->target->size))
        return;
    arrival->bytes = find_bytes(self, slot.start, pointer->step->target->size);
    __builtin_prefetch(arrival->bytes);
    __builtin_prefetch(&typer->ranks[slot.object]);
    __builtin_prefetch(&typer->graph->class_of[slot.object]);
    __builtin_prefetch(&typer->result->claimants[slot.object], 1);
}

/* Lists the struct's pointers, unless one of them is no pointer. */
static bool list_onward(struct claimer *self, const struct arrival *arrival)
{
    const struct graph *graph = self->typer->graph;
    const struct pending *pointer = arrival->pointer;
    const struct plan *plan = pointer->step->target;
    struct source inside =
        source_within((struct slot){.object = arrival->object}, pointer->step, pointer->source);
    pending_vec *onward = &self->job->onward;
    size_t length = onward->len;
    vec_reserve(onward, MAX_POINTERS);
    vec_each (field, &plan->pointers) {
        uint64_t value;
        memcpy(&value, arrival->bytes + field->offset, WORD);
        if (pointer_validity(graph, &self->last_mapping, value) == VALIDITY_BAD)
            return false;
        onward->at[length] =
            (struct pending){pointer->value + field->offset, value, field->step, inside};
        length += field->step->action == DO_POINTER && range_has(graph->index.extent, value);
    }
    onward->len = length;
    return true;
}

/* Returns false if the pointer is left to pointer_follow. */
static bool claim(struct claimer *self, const struct arrival *arrival)
{
    const struct typer *typer = self->typer;
    const struct graph *graph = typer->graph;
    const struct step *step = arrival->pointer->step;
    uint32_t object = arrival->object;
    if (object == NONE)
        return false;
    if (sieve_is_settled(typer, object, step))
        return true;
    if (!arrival->bytes || typer->ranks[object] ||
        graph->class_of[object] != graph->classes.list.at[step->usual_class].bare ||
        !list_onward(self, arrival))
        return false;
    graph->class_of[object] = step->usual_class;
    typer->ranks[object] = RANK_DECLARED;
    typer->result->claimants[object] = arrival->pointer->source.holder;
    typer->sieve.marks[object] = step->target->mark;
    return true;
}

void plain_structs_claim(const struct typer *typer, const struct pending *waiting,
                         const uint32_t *order, struct plain_job *shared)
{
    /* Neighbouring jobs share a cache line, so this works on a copy. */
    struct plain_job job = *shared;
    struct claimer self = {.typer = typer, .job = &job};
    job.left.len = job.onward.len = 0;
    for (size_t first = job.first, count; first < job.end; first += count) {
        struct pending pointers[BATCH];
        struct arrival batch[BATCH];
        count = MIN(job.end - first, BATCH);
        for (size_t i = 0; i < count; i++)
            pointers[i] = waiting[order[first + i]];
        pending_warm(typer, pointers, count);
        for (size_t i = 0; i < count; i++) {
            if (first + count + i < job.end)
                __builtin_prefetch(&waiting[order[first + count + i]]);
            batch[i].pointer = &pointers[i];
            look_at(&self, &batch[i]);
        }
        for (size_t i = 0; i < count; i++)
            if (!claim(&self, &batch[i]))
                vec_push(&job.left, pointers[i]);
    }
    *shared = job;
}
