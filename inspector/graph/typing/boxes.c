#include "graph/typing/boxes.h"

#include "base/units.h"
#include "graph/typing/pointers.h"

/* Marks the words of a weak pointer as stale, and returns a source that holds nothing. A weak
 * pointer keeps nothing while its object lives, but it still tells the type. */
static struct source mark_weak(struct typer *typer, const struct step *step, uint64_t address,
                               struct source source)
{
    for (size_t i = 0; i < step->part_count; i++)
        claim_stale_words(typer,
                          (struct range){address + step->parts[i], address + step->parts[i] + WORD},
                          !source.is_doubtful);
    source.holder = NONE;
    return source;
}

void control_follow(struct typer *typer, struct slot slot, struct dynamic_type *dynamic)
{
    if (dynamic->role != DYNAMIC_BLOCK_WITH_POINTER ||
        control_is_expired(typer, slot, dynamic->header))
        return;
    uint64_t value = cache_word(&typer->cache, slot.start + dynamic->header);
    struct claim claim = {.slot = index_find(&typer->graph->index, value),
                          .rank = RANK_LIKELY,
                          .source.holder = NONE};
    if (claim.slot.object == NONE || claim.slot.start != value || claim_by_vtable(typer, claim) ||
        (dynamic->type && !slot_fits(claim.slot, dynamic->type->size)))
        return;
    if (!dynamic->pointee_type_info)
        dynamic->pointee_type_info = classes_add_type_info(
            &typer->graph->classes, (struct type_info){.name = dynamic->name,
                                                       .evidence = EVIDENCE_VTABLE,
                                                       .type = dynamic->type});
    claim.type_info = dynamic->pointee_type_info;
    if (claim_object(typer, claim) && dynamic->type)
        claim_values(typer, (struct values){value,
                                            1,
                                            plan_of(&typer->planner, dynamic->type),
                                            {.holder = claim.slot.object}});
}

void shared_follow(struct typer *typer, struct step *step, uint64_t address,
                   const struct container_state *state, struct source source)
{
    struct slot slot = state->slot;
    struct plan *plan = state->element;
    uint64_t object = state->parts[1], header = step->container->header,
             offset = object - slot.start;
    bool is_expired = control_is_expired(typer, slot, header), is_inside = offset < slot.size;
    if (step->container->is_weak && !is_expired)
        source = mark_weak(typer, step, address, source);
    if (is_expired && !is_inside)
        claim_stale_words(typer,
                          (struct range){address + step->parts[1], address + step->parts[1] + WORD},
                          !source.is_doubtful);
    else if (!is_inside)
        pointer_follow(typer, &(struct pending){address + step->parts[1], object, step, source},
                       RANK_DYNAMIC);

    struct claim claim = {slot, 0, step->label, RANK_DYNAMIC, source};
    bool is_new = typer->ranks[slot.object] < RANK_DYNAMIC;
    struct dynamic_type *dynamic = claim_by_vtable(typer, claim);
    if (dynamic && is_new)
        control_follow(typer, slot, dynamic);
    bool is_declared = is_inside && !is_expired && plan->size <= slot.size - offset;
    if (!dynamic && (!is_inside || is_expired || slot_fits(slot, offset + plan->size))) {
        claim.type_info = type_info_of_plan(typer, plan,
                                            !is_inside   ? AS_CONTROL
                                            : is_expired ? AS_EXPIRED
                                                         : AS_BOXED,
                                            EVIDENCE_CONTAINER);
        claim_object(typer, claim);
    }
    if (is_new && is_declared && !(dynamic && dynamic->type) &&
        typer->ranks[slot.object] >= RANK_DYNAMIC)
        claim_values(typer, (struct values){object, 1, plan, source_within(slot, step, source)});
}

static uint32_t type_info_of_box(struct typer *typer, struct step *step,
                                 const struct container_state *state, bool is_expired)
{
    struct plan *plan = state->element;
    bool is_slice = step->part_count > 1 && !step->is_dynamic;
    if (!plan || (is_slice && !step->owns))
        return plan ? type_info_of_plan(typer, plan, AS_ARRAY, EVIDENCE_DWARF) : 0;
    if (is_slice)
        return type_info_of_part(typer, step, false, "",
                                 (struct type_info){.is_text = step->is_text,
                                                    .type = step->is_text ? NULL : plan->type,
                                                    .offset = state->offset,
                                                    .is_array = true});
    return type_info_of_plan(typer, plan,
                             is_expired      ? AS_EXPIRED
                             : state->offset ? AS_BOXED
                                             : AS_ONE,
                             step->is_dynamic ? EVIDENCE_VTABLE : EVIDENCE_CONTAINER);
}

void box_follow(struct typer *typer, struct step *step, uint64_t address,
                const struct container_state *state, struct source source)
{
    struct slot slot = state->slot;
    bool is_counted = step->container->header,
         is_expired = is_counted && !cache_word(&typer->cache, slot.start);
    if (step->container->is_weak && !is_expired)
        source = mark_weak(typer, step, address, source);
    enum rank rank = !state->element    ? RANK_HELD
                     : is_counted       ? RANK_DYNAMIC
                     : step->owns       ? RANK_OWNED
                     : step->is_dynamic ? RANK_DECLARED
                                        : RANK_LOOSE;
    struct claim claim = {slot, type_info_of_box(typer, step, state, is_expired), step->label, rank,
                          source};
    if (!claim_buffer(typer, claim, 0) || !state->element)
        return;
    if (is_expired)
        claim_unused(typer, slot,
                     (struct range){slot.start + state->offset, slot.start + slot.size}, true);
    else
        claim_values(typer, (struct values){slot.start + state->offset, state->length,
                                            state->element, source_within(slot, step, source)});
}
