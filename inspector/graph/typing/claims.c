#include "graph/typing/claims.h"

enum { MAX_NESTING = 32 };

static uint32_t find_holder(const struct typer *typer, struct claim claim)
{
    uint32_t holder = claim.source.holder, count = typer->graph->count;
    if (holder < count || holder == NONE)
        return holder == claim.slot.object ? NONE : holder;
    uint32_t root = map_get(&typer->root_of_pair, key_pair(holder - count, claim.slot.object));
    return root == NONE ? NONE : count + root;
}

static void set_kind(struct typer *typer, uint32_t object, uint32_t identity, uint32_t label)
{
    struct graph *graph = typer->graph;
    graph->kind[object] = kinds_change(&graph->kinds, graph->kind[object], identity, label);
}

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
static bool settle_conflict(struct typer *typer, struct claim claim, struct kind old)
{
    const struct kinds *kinds = &typer->graph->kinds;
    struct identity was = kinds->identities.at[old.identity],
                    now = kinds->identities.at[claim.identity];
    if (!was.name || begins_with(typer, was.type, now.name))
        return false;
    bool is_larger = begins_with(typer, now.type, was.name);
    set_kind(typer, claim.slot.object, is_larger ? claim.identity : 0, old.label);
    return is_larger;
}

static struct loan *loan_of(struct typer *typer, uint32_t object)
{
    uint32_t index =
        typer->ranks[object] == RANK_LIKELY ? map_get(&typer->loan_of_object, object) : NONE;
    struct loan *loan = index == NONE ? NULL : &vec_at(&typer->result->loans, index);
    return loan && !loan->is_called ? loan : NULL;
}

bool claim_object(struct typer *typer, struct claim claim)
{
    struct graph *graph = typer->graph;
    uint32_t object = claim.slot.object, *claimant = &typer->result->claimants[object];
    struct kind old = *graph_kind(graph, object);
    enum rank old_rank = typer->ranks[object];
    uint32_t name = graph->kinds.identities.at[claim.identity].name;
    bool is_same = name && name == graph_identity(graph, object)->name;
    if (claim.rank == RANK_DECLARED && old_rank == RANK_DECLARED && !is_same)
        return settle_conflict(typer, claim, old);

    bool wins = claim.rank > old_rank;
    bool may_own = *claimant == NONE ? wins || is_same || claim.rank == RANK_HELD
                                     : wins && (claim.rank == RANK_OWNED || old_rank == RANK_HELD);
    uint32_t holder = may_own ? find_holder(typer, claim) : NONE;
    if (!wins && holder == NONE)
        return false;
    struct loan *loan = wins ? loan_of(typer, object) : NULL;
    if (loan)
        loan_call(typer->result, graph, loan);
    *claimant = holder == NONE ? *claimant : holder;
    typer->ranks[object] = (uint8_t)MAX(claim.rank, old_rank);
    set_kind(typer, object, wins ? claim.identity : old.identity,
             holder == NONE ? old.label : claim.label);
    return wins && (!is_same || loan || old_rank <= RANK_LOOSE);
}

enum outcome claim_buffer(struct typer *typer, struct claim claim, uint64_t length)
{
    uint32_t object = claim.slot.object;
    claim.rank = rank_from(claim.source, claim.rank);
    if (!claim_object(typer, claim)) {
        struct loan *loan = loan_of(typer, object);
        if (!loan || claim.rank != RANK_LIKELY || loan->length == length)
            return CLAIM_REFUSED;
        loan_call(typer->result, typer->graph, loan);
        bool is_same = typer->graph->kinds.identities.at[claim.identity].name ==
                       graph_identity(typer->graph, object)->name;
        return is_same ? CLAIM_DISPUTED : CLAIM_REFUSED;
    }
    if (claim.rank == RANK_LIKELY) {
        *map_at(&typer->loan_of_object, object) = (uint32_t)typer->result->loans.len;
        vec_push(&typer->result->loans, {.object = object,
                                         .identity = claim.identity,
                                         .length = length,
                                         .first_dead = typer->graph->dead.len});
    }
    return CLAIM_GRANTED;
}

void claim_dead_words(struct typer *typer, struct range range, bool is_proved)
{
    range = (struct range){align_up(range.start, 8), align_down(range.end, 8)};
    if (range.start >= range.end || range.end >= ADDRESS_LIMIT)
        return;
    vec_push(&typer->graph->dead, range);
    if (!is_proved)
        vec_push(&typer->result->unproved, range);
}

void claim_unused(struct typer *typer, struct slot slot, struct range range, bool is_at_rest)
{
    const struct identity *identity = graph_identity(typer->graph, slot.object);
    if (range.start >= range.end || (identity->is_text && slot.size < MIN_TEXT_MEASURED))
        return;
    struct loan *loan = loan_of(typer, slot.object);
    bool is_proved =
        is_at_rest && typer->ranks[slot.object] > RANK_DECLARED && !slot_is_in_hand(typer, slot);
    claim_dead_words(typer, range, is_proved);
    if (is_proved && identity->is_array)
        bits_add(typer->result->has_dead_room, slot.object);
    if (loan)
        loan->dead_count = typer->graph->dead.len - loan->first_dead;
}

void claim_spare(struct typer *typer, struct slot slot, uint64_t bytes)
{
    struct graph *graph = typer->graph;
    struct loan *loan = loan_of(typer, slot.object);
    uint32_t identity = graph_kind(graph, slot.object)->identity;
    graph->kinds.identities.at[identity].spare += identity ? bytes : 0;
    if (loan)
        loan->spare += bytes;
}

void claim_values(struct typer *typer, struct values values)
{
    if (values.count && values.plan->steps.len)
        vec_push(&typer->work, values);
}

uint32_t identity_of_plan(struct typer *typer, struct plan *plan, enum plan_use use,
                          enum evidence evidence)
{
    uint32_t *known = &plan->identities[use][evidence];
    if (*known)
        return *known;
    struct kinds *kinds = &typer->graph->kinds;
    const char *name = kinds_text(kinds, plan_name(&typer->planner, plan));
    struct identity identity = {
        .name = plan->name, .evidence = evidence, .is_array = use == AS_ARRAY};
    if (use <= AS_BOXED && plan->size)
        identity.type = plan->type;
    if (use == AS_ONE && !plan->has_tail)
        identity.used = plan->size;
    else if (use == AS_ARRAY)
        identity.name = kinds_name(kinds, "%s[]", name);
    else if (use == AS_BOXED)
        identity.offset = align_up(16, type_alignment(plan->type));
    else if (use == AS_EXPIRED)
        identity.name = kinds_name(kinds, "%s (expired)", name);
    else if (use == AS_CONTROL)
        identity.name = kinds_name(kinds, "std::shared_ptr<%s> control block", name);
    return *known = kinds_add_identity(kinds, identity);
}

uint32_t identity_of_part(struct typer *typer, struct step *step, bool is_index, const char *suffix,
                          struct identity model)
{
    struct kinds *kinds = &typer->graph->kinds;
    if (!step->identities[is_index]) {
        model.name = kinds_name(kinds, "%s%s", kinds_text(kinds, step->name), suffix);
        model.shown = step->name;
        model.evidence = EVIDENCE_CONTAINER;
        step->identities[is_index] = kinds_add_identity(kinds, model);
    }
    return step->identities[is_index];
}
