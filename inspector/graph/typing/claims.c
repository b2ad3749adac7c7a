#include "graph/typing/claims.h"

enum { MAX_NESTING = 32 };

void pending_warm(const struct typer *typer, const struct pending *pointers, size_t count)
{
    uint64_t values[MAX_WORDS_WARMED];
    count = MIN(count, MAX_WORDS_WARMED);
    for (size_t i = 0; i < count; i++)
        values[i] = pointers[i].value;
    if (count > 1)
        index_warm(&typer->graph->index, values, count);
}

/* Returns the claim's holder as the graph numbers owners, or NONE. A source names a variable, and
 * this finds that variable's root which points at the object. */
static uint32_t find_holder(const struct typer *typer, struct claim claim)
{
    uint32_t holder = claim.source.holder, count = typer->graph->count;
    if (holder < count || holder == NONE)
        return holder == claim.slot.object ? NONE : holder;
    uint32_t root = map_get(&typer->root_of_pair, key_pair(holder - count, claim.slot.object));
    return root == NONE ? NONE : count + root;
}

static void set_class(struct typer *typer, uint32_t object, uint32_t type_info, uint32_t label)
{
    struct graph *graph = typer->graph;
    graph->class_of[object] =
        classes_change(&graph->classes, graph->class_of[object], type_info, label);
}

/* Whether the type starts with a member, a base or an element of the type with this name, at any
 * depth. */
static bool begins_with(struct typer *typer, const struct type *type, uint32_t name)
{
    for (unsigned depth = 0; type && depth < MAX_NESTING; depth++) {
        const member_vec *members = type_members(type);
        const struct type *first = type->form == TYPE_ARRAY ? type_target(type) : NULL;
        vec_each (member, members) {
            if (member->offset || member->role == MEMBER_VIRTUAL_BASE)
                continue;
            if (plan_name(&typer->planner, plan_of(&typer->planner, member->type)) == name)
                return true;
            first = !first || member->type->size > first->size ? member->type : first;
        }
        type = first;
    }
    return false;
}

/* Two declared pointers disagree. Unless one type begins with the other, one of them is stale. */
static bool settle_conflict(struct typer *typer, struct claim claim, struct object_class old)
{
    const struct object_classes *classes = &typer->graph->classes;
    struct type_info was = classes->type_infos.at[old.type_info],
                     now = classes->type_infos.at[claim.type_info];
    if (!was.name || begins_with(typer, was.type, now.name))
        return false;
    bool is_larger = begins_with(typer, now.type, was.name);
    set_class(typer, claim.slot.object, is_larger ? claim.type_info : 0, old.label);
    return is_larger;
}

static struct provisional_claim *provisional_of(struct typer *typer, uint32_t object)
{
    uint32_t index = typer->ranks[object] == RANK_LIKELY
                         ? map_get(&typer->result->provisional_of_object, object)
                         : NONE;
    struct provisional_claim *provisional =
        index == NONE ? NULL : &vec_at(&typer->result->provisional_claims, index);
    return provisional && !provisional->is_revoked ? provisional : NULL;
}

bool claim_object(struct typer *typer, struct claim claim)
{
    struct graph *graph = typer->graph;
    uint32_t object = claim.slot.object, *claimant = &typer->result->claimants[object];
    if (graph_type_info(graph, object)->kind)
        return false;
    struct object_class old = *graph_class(graph, object);
    enum rank old_rank = typer->ranks[object];
    uint32_t name = graph->classes.type_infos.at[claim.type_info].name;
    bool is_same = name && name == graph_type_info(graph, object)->name;
    if (claim.rank == RANK_DECLARED && old_rank == RANK_DECLARED && !is_same)
        return settle_conflict(typer, claim, old);

    /* The type and the holder are decided apart: a weaker claim can still give a holder to an
     * object that has none. */
    bool wins = claim.rank > old_rank;
    bool may_own = *claimant == NONE ? wins || is_same || claim.rank == RANK_HELD
                                     : wins && (claim.rank == RANK_OWNED || old_rank == RANK_HELD);
    uint32_t holder = may_own ? find_holder(typer, claim) : NONE;
    if (!wins && holder == NONE)
        return false;
    struct provisional_claim *provisional = wins ? provisional_of(typer, object) : NULL;
    if (provisional)
        provisional_revoke(graph, provisional);
    *claimant = holder == NONE ? *claimant : holder;
    typer->ranks[object] = (uint8_t)MAX(claim.rank, old_rank);
    set_class(typer, object, wins ? claim.type_info : old.type_info,
              holder == NONE ? old.label : claim.label);
    /* A type that the object had already was followed then, unless that claim was loose or has just
     * been revoked. */
    return wins && (!is_same || provisional || old_rank <= RANK_LOOSE);
}

enum outcome claim_buffer(struct typer *typer, struct claim claim, uint64_t length)
{
    uint32_t object = claim.slot.object;
    claim.rank = rank_from(claim.source, claim.rank);
    if (!claim_object(typer, claim)) {
        struct provisional_claim *provisional = provisional_of(typer, object);
        if (!provisional || claim.rank != RANK_LIKELY || provisional->length == length)
            return CLAIM_REFUSED;
        provisional_revoke(typer->graph, provisional);
        bool is_same = typer->graph->classes.type_infos.at[claim.type_info].name ==
                       graph_type_info(typer->graph, object)->name;
        return is_same ? CLAIM_DISPUTED : CLAIM_REFUSED;
    }
    if (claim.rank == RANK_LIKELY) {
        *map_at(&typer->result->provisional_of_object, object) =
            (uint32_t)typer->result->provisional_claims.len;
        vec_push(&typer->result->provisional_claims,
                 {.object = object,
                  .type_info = claim.type_info,
                  .length = length,
                  .first_stale = typer->graph->stale.guessed.len});
    }
    return CLAIM_GRANTED;
}

void claim_stale_words(struct typer *typer, struct range range, bool is_proved)
{
    stale_words_add(&typer->graph->stale, range, is_proved);
}

void claim_unused(struct typer *typer, struct slot slot, struct range range, bool is_at_rest)
{
    const struct type_info *type_info = graph_type_info(typer->graph, slot.object);
    if (range.start >= range.end || (type_info->is_text && slot.size < MIN_TEXT_MEASURED))
        return;
    struct provisional_claim *provisional = provisional_of(typer, slot.object);
    bool is_proved =
        is_at_rest && typer->ranks[slot.object] > RANK_DECLARED && !slot_is_busy(typer, slot);
    claim_stale_words(typer, range, is_proved);
    if (is_proved && type_info->is_array)
        bits_add(typer->result->has_proved_spare, slot.object);
    if (provisional)
        provisional->stale_count = typer->graph->stale.guessed.len - provisional->first_stale;
}

void claim_spare(struct typer *typer, struct slot slot, uint64_t bytes)
{
    struct graph *graph = typer->graph;
    struct provisional_claim *provisional = provisional_of(typer, slot.object);
    uint32_t type_info = graph_class(graph, slot.object)->type_info;
    graph->classes.type_infos.at[type_info].spare += type_info ? bytes : 0;
    if (provisional)
        provisional->spare += bytes;
}

void claim_values(struct typer *typer, struct values values)
{
    if (values.count && values.plan->steps.len)
        vec_push(&typer->work, values);
}

uint32_t name_control_block(struct typer *typer, const char *object_name)
{
    AUTO_FREE char *name = typer->graph->runtimes.vtables->name_control_block(object_name);
    return classes_name(&typer->graph->classes, "%s", name);
}

uint32_t type_info_of_plan(struct typer *typer, struct plan *plan, enum plan_use use,
                           enum evidence evidence)
{
    uint32_t *known = &plan->type_infos[use][evidence];
    if (*known)
        return *known;
    struct object_classes *classes = &typer->graph->classes;
    const char *name = classes_text(classes, plan_name(&typer->planner, plan));
    struct type_info type_info = {
        .name = plan->name, .evidence = evidence, .is_array = use == AS_ARRAY};
    if (use <= AS_BOXED && plan->size)
        type_info.type = plan->type;
    if (use == AS_ONE && !plan->has_tail)
        type_info.used = plan->size;
    else if (use == AS_ARRAY)
        type_info.name = classes_name(classes, "%s[]", name);
    else if (use == AS_BOXED)
        type_info.offset = align_up(16, type_alignment(plan->type));
    else if (use == AS_EXPIRED)
        type_info.name = classes_name(classes, "%s (expired)", name);
    else if (use == AS_CONTROL)
        type_info.name = name_control_block(typer, name);
    return *known = classes_add_type_info(classes, type_info);
}

uint32_t type_info_of_part(struct typer *typer, struct step *step, bool is_index,
                           const char *suffix, struct type_info model)
{
    struct object_classes *classes = &typer->graph->classes;
    if (!step->type_infos[is_index]) {
        model.name = classes_name(classes, "%s%s", classes_text(classes, step->name), suffix);
        model.shown = step->name;
        model.evidence = EVIDENCE_CONTAINER;
        step->type_infos[is_index] = classes_add_type_info(classes, model);
    }
    return step->type_infos[is_index];
}
