#include "graph/typing/pointers.h"

#include "base/units.h"
#include "graph/typing/judge.h"
#include "graph/typing/reading.h"

enum {
    MAX_HEADER_LEN = 32,
    ELEMENTS_JUDGED = 64,
    ENOUGH_ELEMENTS = 8,
    MIN_PLAIN_ARRAY_LEN = 64,
    MIN_PLAIN_ARRAY_SIZE = 2048
};

bool control_is_expired(struct typer *typer, struct slot slot, uint64_t header)
{
    /* libc++ has the longer header, and counts from -1. */
    uint64_t count = peek_word(&typer->peeker, slot.start + WORD);
    return header > 2 * WORD ? count == UINT64_MAX : !(uint32_t)count;
}

static uint32_t identity_of_class(struct typer *typer, struct class *class, bool is_expired)
{
    struct kinds *kinds = &typer->graph->kinds;
    uint32_t *known = is_expired ? &class->expired_identity : &class->identity;
    if (*known)
        return *known;
    if (class->type)
        class->name = plan_name(&typer->planner, plan_of(&typer->planner, class->type));
    const char *name = kinds_text(kinds, class->name);
    struct identity identity = {.name = class->name, .evidence = EVIDENCE_VTABLE};
    if (class->role >= CLASS_OF_SHARED_NEW) {
        identity.name = kinds_name(kinds, "std::shared_ptr<%s> control block", name);
    } else if (is_expired) {
        identity.name = kinds_name(kinds, "%s (expired)", name);
    } else if (class->type) {
        identity.type = class->type;
        identity.offset = class->offset;
        identity.used = class->offset + class->type->size;
    }
    return *known = kinds_add_identity(kinds, identity);
}

struct class *claim_by_vtable(struct typer *typer, struct claim claim)
{
    struct slot slot = claim.slot;
    struct class *class = vtables_class(&typer->vtables, &typer->peeker, slot);
    if (!class)
        return NULL;
    bool is_expired = class->header && control_is_expired(typer, slot, class->header);
    claim.identity = identity_of_class(typer, class, is_expired);
    claim.rank = MAX(rank_from(claim.source, claim.rank), RANK_DYNAMIC);
    if (!claim_object(typer, claim))
        return class;
    if (is_expired)
        claim_dead_words(typer, (struct range){slot.start + class->header, slot.start + slot.size},
                         !slot_is_in_hand(typer, slot));
    else if (class->type && class->role <= CLASS_OF_MAKE_SHARED)
        claim_values(typer, (struct values){slot.start + class->offset,
                                            1,
                                            plan_of(&typer->planner, class->type),
                                            {.holder = slot.object}});
    return class;
}

/* A pointer on its way to a claim. */
struct aim {
    struct step *step;
    uint64_t address, value;
    struct plan *plan;
    bool is_to_array;
    enum evidence evidence;
    struct claim claim;
};

static bool take(struct typer *typer, struct aim *aim, enum rank rank, uint32_t identity,
                 uint64_t count, bool is_doubtful)
{
    struct source inside = source_within(aim->claim.slot, aim->step, aim->claim.source);
    inside.is_doubtful = is_doubtful;
    aim->claim.rank = rank_from(aim->claim.source, rank);
    aim->claim.identity = identity;
    if (claim_object(typer, aim->claim))
        claim_values(typer, (struct values){aim->value, count, aim->plan, inside});
    return true;
}

static uint32_t identity_as(struct typer *typer, const struct aim *aim, enum plan_use use)
{
    return identity_of_plan(typer, aim->plan, use, aim->evidence);
}

/* new[] keeps the count before the elements, if they have a destructor. */
static bool take_after_cookie(struct typer *typer, struct aim *aim)
{
    uint64_t offset = aim->value - aim->claim.slot.start;
    if (aim->plan->type->form == TYPE_POINTER || type_is_scalar(aim->plan->type) ||
        !aim->plan->size || !typer->graph->has_cxx ||
        offset != MAX(WORD, type_alignment(aim->plan->type)))
        return false;
    uint64_t count = peek_word(&typer->peeker, aim->value - WORD);
    return (count > 1 || aim->is_to_array) &&
           array_fits(offset, count, aim->plan->size, aim->claim.slot) &&
           judge_is_sound(typer, aim->plan, aim->value) &&
           take(typer, aim, aim->is_to_array ? aim->claim.rank : RANK_LIKELY,
                identity_as(typer, aim, AS_ARRAY), count, false);
}

/* The number of elements, if a field beside the pointer has one that fits; or 0. */
static uint64_t find_count(struct typer *typer, const struct aim *aim)
{
    uint64_t count;
    for (size_t i = 0; i < MAX_COUNTERS && aim->step->counters[i].size; i++) {
        struct counter counter = aim->step->counters[i];
        peek(&typer->peeker, aim->address + (uint64_t)(int64_t)counter.distance, counter.size,
             &count);
        /* The first and the last of a short list may be neighbours too. */
        uint64_t bytes = count - aim->value;
        if (counter.is_end)
            count = bytes % aim->plan->size || bytes / aim->plan->size < ENOUGH_ELEMENTS
                        ? 0
                        : bytes / aim->plan->size;
        if (count > 1 && array_fits(0, count, aim->plan->size, aim->claim.slot))
            /* One further off may be that of another array, which has about the same. */
            return counter.distance >= -WORD && counter.distance <= 2 * WORD
                       ? count
                       : aim->claim.slot.size / aim->plan->size;
    }
    return 0;
}

/* A larger object may as well be of a type that only begins with this one. */
static bool looks_like_array(struct typer *typer, const struct aim *aim, uint64_t count)
{
    bool has_pointers = aim->plan->type->form == TYPE_POINTER;
    uint32_t holder = aim->claim.source.holder;
    uint64_t convincing = 0, plausible = 0, empty = 0, judged = MIN(count, ELEMENTS_JUDGED);
    for (uint64_t i = 0; i < judged; i++) {
        struct tally_of_words tally =
            judge_value(typer, aim->plan, aim->value + i * aim->plan->size);
        /* The end may never have been filled. */
        if (tally.bad || tally.misfits > tally.exact)
            return convincing >= ENOUGH_ELEMENTS;
        convincing += tally.exact || (has_pointers && tally.vague);
        plausible += tally.vague != 0;
        empty += !tally.good;
    }
    bool is_of_global = holder >= typer->graph->count && !aim->claim.source.is_doubtful;
    return convincing >= 2 || plausible >= ENOUGH_ELEMENTS ||
           (has_pointers && convincing + empty == judged) ||
           (is_of_global && !aim->plan->steps.len && count >= MIN_PLAIN_ARRAY_LEN &&
            aim->claim.slot.size >= MIN_PLAIN_ARRAY_SIZE);
}

/* Returns whether the type is named. */
static bool take_at_start(struct typer *typer, struct aim *aim)
{
    struct plan *plan = aim->plan;
    struct slot slot = aim->claim.slot;
    enum rank rank = aim->claim.rank;
    enum rank loose = rank == RANK_OWNED || aim->evidence == EVIDENCE_GIVEN ? rank : RANK_LOOSE;
    if (!plan->size)
        return take(typer, aim, loose, identity_as(typer, aim, AS_ONE), 0, false);
    if (plan->size > slot.size || !judge_is_sound(typer, plan, slot.start))
        return false;
    uint64_t most = slot.size / plan->size, count = plan->has_tail ? 0 : find_count(typer, aim);
    bool is_small = type_is_scalar(plan->type) || plan->type->form == TYPE_POINTER;
    bool fits = slot_fits(slot, plan->size) || plan->has_tail;
    if (fits && !aim->is_to_array && (!is_small || rank == RANK_OWNED))
        return take(typer, aim, rank, identity_as(typer, aim, AS_ONE), 1, false);
    if (count || aim->is_to_array || type_is_scalar(plan->type) ||
        (array_fits(0, most, plan->size, slot) && (most > 1 || is_small) &&
         looks_like_array(typer, aim, most)))
        return take(typer, aim, count && !is_small ? MAX(loose, RANK_LIKELY) : loose,
                    identity_as(typer, aim, AS_ARRAY), count ? count : most, true);
    take(typer, aim, RANK_PREFIX, 0, 1, true);
    return false;
}

static uint32_t field_of(const struct step *step, struct source source)
{
    return step->field ? step->field : source.field;
}

static bool take_dynamic(struct typer *typer, struct aim *aim)
{
    uint32_t object = aim->claim.slot.object;
    bool is_new = typer->ranks[object] < RANK_DYNAMIC;
    const struct class *class = claim_by_vtable(typer, aim->claim);
    /* Of a class from a stripped library, the declared base is still known. */
    if (class && !class->type && is_new && aim->plan->is_polymorphic &&
        aim->plan->size <= aim->claim.slot.start + aim->claim.slot.size - aim->value)
        claim_values(typer, (struct values){aim->value, 1, aim->plan, {.holder = object}});
    return class;
}

/* Most pointers lead to an object that has its type and its holder already. */
static bool has_nothing_to_add(const struct typer *typer, uint32_t object, const struct plan *plan,
                               enum rank rank)
{
    enum rank known = typer->ranks[object];
    return known >= rank && typer->result->claimants[object] != NONE &&
           (known > RANK_DECLARED || graph_kind(typer->graph, object)->name == plan->name);
}

void pointer_follow(struct typer *typer, struct pending pointer, enum rank rank)
{
    struct step *step = pointer.step;
    struct source source = pointer.source;
    uint64_t address = pointer.address, value = pointer.value;
    struct slot slot = index_find(&typer->graph->index, value);
    struct plan *plan = plan_of(&typer->planner, step->type);
    if (slot.object == NONE || slot.object == source.holder ||
        (!typer->given.list.len && has_nothing_to_add(typer, slot.object, plan, rank)))
        return;
    struct given_type *given = !plan->size || type_is_scalar(step->type)
                                   ? given_find(&typer->given, typer->graph, field_of(step, source))
                                   : NULL;
    struct aim aim = {step,
                      address,
                      value,
                      given ? plan_of(&typer->planner, given->type) : plan,
                      given ? given->is_array : step->is_to_array,
                      given ? EVIDENCE_GIVEN : EVIDENCE_DWARF,
                      {slot, 0, step->label, rank, source}};
    bool is_void = !aim.plan->type->number, is_at_start = value == slot.start;
    if (aim.plan->is_internal)
        return;
    bool is_named = (!aim.is_to_array && (aim.plan->is_polymorphic || !aim.plan->size) &&
                     take_dynamic(typer, &aim)) ||
                    (!is_void && (is_at_start ? take_at_start : take_after_cookie)(typer, &aim));
    if (given)
        given->is_used |= is_named;
    bool is_untyped = !plan->size || step->type->form == TYPE_CHARACTER;
    bool may_dispute = is_void && is_at_start && typer->ranks[slot.object] == RANK_DECLARED;
    if (!is_named && value - slot.start <= (is_untyped ? MAX_HEADER_LEN : 0) &&
        (!typer->ranks[slot.object] || may_dispute))
        vec_push(&typer->queues[QUEUE_UNTYPED], pointer);
}

/* A plain pointer may dangle, and lead to a later object of the same size. If another field holds
 * that as a void *, and no pointer in it bears the type out, the type is only a guess. */
static void dispute(struct typer *typer, struct slot slot, struct source source)
{
    struct graph *graph = typer->graph;
    const struct identity *identity = graph_identity(graph, slot.object);
    uint32_t claimant = typer->result->claimants[slot.object];
    bool is_same_holder =
        claimant < graph->count || claimant == NONE
            ? claimant == source.holder
            : graph->count + vec_at(&graph->roots, claimant - graph->count).name == source.holder;
    if (typer->ranks[slot.object] != RANK_DECLARED || identity->evidence != EVIDENCE_DWARF ||
        !identity->type || identity->is_array || is_same_holder || source.is_doubtful)
        return;
    struct plan *plan = plan_of(&typer->planner, identity->type);
    if (!judge_value(typer, plan, slot.start).good)
        graph->kind[slot.object] =
            kinds_change(&graph->kinds, graph->kind[slot.object],
                         identity_of_plan(typer, plan, AS_ONE, EVIDENCE_LIKENESS),
                         graph_kind(graph, slot.object)->label);
}

void pointer_follow_untyped(struct typer *typer, struct pending pointer)
{
    uint32_t field = pointer.step->type->number ? 0 : field_of(pointer.step, pointer.source),
             *identity = map_at(&typer->identity_of_field, field);
    if (*identity == NONE)
        *identity = kinds_add_identity(&typer->graph->kinds, (struct identity){.hidden_by = field});
    struct slot slot = index_find(&typer->graph->index, pointer.value);
    if (slot.object == NONE)
        return;
    claim_object(typer,
                 (struct claim){slot, *identity, pointer.step->label, RANK_HELD, pointer.source});
    if (!pointer.step->type->number && pointer.value == slot.start)
        dispute(typer, slot, pointer.source);
}
