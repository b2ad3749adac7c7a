#include "graph/typing/pointers.h"

#include "base/sort.h"
#include "base/units.h"
#include "graph/typing/container_state.h"
#include "graph/typing/plain_structs.h"
#include "graph/typing/sieve.h"
#include "graph/typing/validate.h"

/* An untyped pointer may point up to MAX_HEADER_LEN bytes into its object, past a header such as
 * that of a counted string. The others guard against calling a struct that only begins with the
 * type an array of it: of the first ELEMENTS_VALIDATED elements, ENOUGH_ELEMENTS must be plausible,
 * and elements without pointers count only in a long and large array. No particular program is on
 * record for these figures. */
enum {
    MAX_HEADER_LEN = 32,
    ELEMENTS_VALIDATED = 64,
    ENOUGH_ELEMENTS = 8,
    MIN_PLAIN_ARRAY_LEN = 64,
    MIN_PLAIN_ARRAY_SIZE = 2048
};

bool control_is_expired(struct typer *typer, struct slot slot, uint64_t header)
{
    return typer->graph->runtimes.vtables->is_expired(header,
                                                      cache_word(&typer->cache, slot.start + WORD));
}

static uint32_t type_info_of_dynamic(struct typer *typer, struct dynamic_type *dynamic,
                                     bool is_expired)
{
    struct object_classes *classes = &typer->graph->classes;
    uint32_t *known = is_expired ? &dynamic->expired_type_info : &dynamic->type_info;
    if (*known)
        return *known;
    if (dynamic->type)
        dynamic->name = plan_name(&typer->planner, plan_of(&typer->planner, dynamic->type));
    const char *name = classes_text(classes, dynamic->name);
    struct type_info type_info = {.name = dynamic->name, .evidence = EVIDENCE_VTABLE};
    if (dynamic->role >= DYNAMIC_BLOCK_WITH_POINTER) {
        type_info.name = name_control_block(typer, name);
    } else if (is_expired) {
        type_info.name = classes_name(classes, "%s (expired)", name);
    } else if (dynamic->type) {
        type_info.type = dynamic->type;
        type_info.offset = dynamic->offset;
        type_info.used = dynamic->offset + dynamic->type->size;
    }
    return *known = classes_add_type_info(classes, type_info);
}

struct dynamic_type *claim_by_vtable(struct typer *typer, struct claim claim)
{
    struct slot slot = claim.slot;
    struct dynamic_type *dynamic = vtables_find(&typer->vtables, &typer->cache, slot);
    if (!dynamic)
        return NULL;
    bool is_expired = dynamic->header && control_is_expired(typer, slot, dynamic->header);
    claim.type_info = type_info_of_dynamic(typer, dynamic, is_expired);
    claim.rank = MAX(rank_from(claim.source, claim.rank), RANK_DYNAMIC);
    if (!claim_object(typer, claim))
        return dynamic;
    if (is_expired)
        claim_stale_words(typer,
                          (struct range){slot.start + dynamic->header, slot.start + slot.size},
                          !slot_is_busy(typer, slot));
    else if (dynamic->type && dynamic->role <= DYNAMIC_BLOCK_WITH_OBJECT)
        claim_values(typer, (struct values){slot.start + dynamic->offset,
                                            1,
                                            plan_of(&typer->planner, dynamic->type),
                                            {.holder = slot.object}});
    return dynamic;
}

/* A pointer, the type that it suggests, and the claim that is being prepared for its target. */
struct pointer_target {
    struct step *step;
    uint64_t address, value;
    struct plan *plan;
    bool is_to_array;
    enum evidence evidence;
    struct claim claim;
};

/* Makes the claim, and queues `count` values if it gives a new type. It returns true, so that it
 * can end a chain of conditions. */
static bool take(struct typer *typer, struct pointer_target *target, enum rank rank,
                 uint32_t type_info, uint64_t count, bool is_doubtful)
{
    struct source inside = source_within(target->claim.slot, target->step, target->claim.source);
    inside.is_doubtful = is_doubtful;
    target->claim.rank = rank_from(target->claim.source, rank);
    target->claim.type_info = type_info;
    if (claim_object(typer, target->claim))
        claim_values(typer, (struct values){target->value, count, target->plan, inside});
    return true;
}

static uint32_t type_info_as(struct typer *typer, const struct pointer_target *target,
                             enum plan_use use)
{
    return type_info_of_plan(typer, target->plan, use, target->evidence);
}

/* new[] keeps the count before the elements, if they have a destructor. */
static bool take_after_cookie(struct typer *typer, struct pointer_target *target)
{
    uint64_t offset = target->value - target->claim.slot.start;
    if (target->plan->type->form == TYPE_POINTER || type_is_scalar(target->plan->type) ||
        !target->plan->size || !typer->graph->runtimes.has_array_cookies ||
        offset != MAX(WORD, type_alignment(target->plan->type)))
        return false;
    uint64_t count = cache_word(&typer->cache, target->value - WORD);
    return (count > 1 || target->is_to_array) &&
           array_fits(offset, count, target->plan->size, target->claim.slot) &&
           validate_pointers(typer, target->plan, target->value) &&
           take(typer, target, target->is_to_array ? target->claim.rank : RANK_LIKELY,
                type_info_as(typer, target, AS_ARRAY), count, false);
}

/* The number of elements, if a field beside the pointer has one that fits; or 0. */
static uint64_t find_count(struct typer *typer, const struct pointer_target *target)
{
    uint64_t count;
    for (size_t i = 0; i < MAX_COUNTERS && target->step->counters[i].size; i++) {
        struct counter counter = target->step->counters[i];
        cache_uint(&typer->cache, target->address + (uint64_t)(int64_t)counter.distance,
                   counter.size, &count);
        /* The first and the last of a short list may be neighbours too. */
        uint64_t bytes = count - target->value;
        if (counter.is_end)
            count = bytes % target->plan->size || bytes / target->plan->size < ENOUGH_ELEMENTS
                        ? 0
                        : bytes / target->plan->size;
        if (count > 1 && array_fits(0, count, target->plan->size, target->claim.slot))
            /* One further off may be that of another array, which has about the same. */
            return counter.distance >= -WORD && counter.distance <= 2 * WORD
                       ? count
                       : target->claim.slot.size / target->plan->size;
    }
    return 0;
}

/* A larger object may as well be of a type that only begins with this one. */
static bool looks_like_array(struct typer *typer, const struct pointer_target *target,
                             uint64_t count)
{
    bool has_pointers = target->plan->type->form == TYPE_POINTER;
    uint32_t holder = target->claim.source.holder;
    uint64_t convincing = 0, plausible = 0, empty = 0, checked = MIN(count, ELEMENTS_VALIDATED);
    for (uint64_t i = 0; i < checked; i++) {
        struct tally_of_words tally =
            validate_value(typer, target->plan, target->value + i * target->plan->size);
        /* The end may never have been filled. */
        if (tally.bad || tally.misfits > tally.exact)
            return convincing >= ENOUGH_ELEMENTS;
        convincing += tally.exact || (has_pointers && tally.vague);
        plausible += tally.vague != 0;
        empty += !tally.good;
    }
    bool is_of_global = holder >= typer->graph->count && !target->claim.source.is_doubtful;
    return convincing >= 2 || plausible >= ENOUGH_ELEMENTS ||
           (has_pointers && convincing + empty == checked) ||
           (is_of_global && !target->plan->steps.len && count >= MIN_PLAIN_ARRAY_LEN &&
            target->claim.slot.size >= MIN_PLAIN_ARRAY_SIZE);
}

/* Returns whether the type is named. */
static bool take_at_start(struct typer *typer, struct pointer_target *target)
{
    struct plan *plan = target->plan;
    struct slot slot = target->claim.slot;
    enum rank rank = target->claim.rank;
    enum rank loose = rank == RANK_OWNED || target->evidence == EVIDENCE_GIVEN ? rank : RANK_LOOSE;
    if (!plan->size)
        return take(typer, target, loose, type_info_as(typer, target, AS_ONE), 0, false);
    if (plan->size > slot.size || !validate_pointers(typer, plan, slot.start))
        return false;
    uint64_t most = slot.size / plan->size, count = plan->has_tail ? 0 : find_count(typer, target);
    bool is_small = type_is_scalar(plan->type) || plan->type->form == TYPE_POINTER;
    bool fits = slot_fits(slot, plan->size) || plan->has_tail;
    if (fits && !target->is_to_array && (!is_small || rank == RANK_OWNED))
        return take(typer, target, rank, type_info_as(typer, target, AS_ONE), 1, false);
    if (count || target->is_to_array || type_is_scalar(plan->type) ||
        (array_fits(0, most, plan->size, slot) && (most > 1 || is_small) &&
         looks_like_array(typer, target, most)))
        return take(typer, target, count && !is_small ? MAX(loose, RANK_LIKELY) : loose,
                    type_info_as(typer, target, AS_ARRAY), count ? count : most, true);
    take(typer, target, RANK_PREFIX, 0, 1, true);
    return false;
}

static uint32_t field_of(const struct step *step, struct source source)
{
    return step->field ? step->field : source.field;
}

static bool take_dynamic(struct typer *typer, struct pointer_target *target)
{
    uint32_t object = target->claim.slot.object;
    bool is_new = typer->ranks[object] < RANK_DYNAMIC;
    const struct dynamic_type *dynamic = claim_by_vtable(typer, target->claim);
    /* Of a class from a stripped library, the declared base is still known. */
    if (dynamic && !dynamic->type && is_new && target->plan->is_polymorphic &&
        target->plan->size <= target->claim.slot.start + target->claim.slot.size - target->value)
        claim_values(typer, (struct values){target->value, 1, target->plan, {.holder = object}});
    return dynamic;
}

/* Most pointers lead to an object that has its type and its holder already. */
static bool has_nothing_to_add(const struct typer *typer, uint32_t object, const struct plan *plan,
                               enum rank rank)
{
    enum rank known = typer->ranks[object];
    return known >= rank && typer->result->claimants[object] != NONE &&
           (known > RANK_DECLARED || graph_class(typer->graph, object)->name == plan->name);
}

/* A local or a union may hold any old word, and a pointer to a scalar is as often a cursor. */
static void note_dangling(struct typer *typer, struct pending pointer, struct slot slot,
                          struct plan *plan, enum rank rank)
{
    enum { MAX_DANGLING = 1 << 12 };
    struct graph *graph = typer->graph;
    if (pointer.source.is_doubtful || pointer.source.holder == NONE || pointer.step->may_be_end ||
        plan->type->form != TYPE_STRUCT || plan->is_internal || plan->size > slot.size ||
        graph->dangling.len == MAX_DANGLING || sorted_has(&graph->index.own, slot.start))
        return;
    vec_push(&graph->dangling,
             {pointer.address, pointer.value, pointer.source.holder, pointer.step->label,
              plan_name(&typer->planner, plan), rank == RANK_OWNED,
              pointer.value == slot.start && slot_fits(slot, plan->size)});
}

static void claim_target(struct typer *typer, const struct pending *pointer, struct slot slot,
                         struct plan *plan, enum rank rank)
{
    struct step *step = pointer->step;
    struct source source = pointer->source;
    uint64_t address = pointer->address, value = pointer->value;
    struct given_type *given = !plan->size || type_is_scalar(step->type)
                                   ? given_find(&typer->given, typer->graph, field_of(step, source))
                                   : NULL;
    struct pointer_target target = {step,
                                    address,
                                    value,
                                    given ? plan_of(&typer->planner, given->type) : plan,
                                    given ? given->is_array : step->is_to_array,
                                    given ? EVIDENCE_GIVEN : EVIDENCE_DWARF,
                                    {slot, 0, step->label, rank, source}};
    bool is_void = !target.plan->type->number, is_at_start = value == slot.start;
    if (target.plan->is_internal)
        return;
    bool is_named = (!target.is_to_array && (target.plan->is_polymorphic || !target.plan->size) &&
                     take_dynamic(typer, &target)) ||
                    (!is_void && (is_at_start ? take_at_start : take_after_cookie)(typer, &target));
    if (given)
        given->is_used |= is_named;
    bool is_untyped = !plan->size || step->type->form == TYPE_CHARACTER;
    bool may_dispute = is_void && is_at_start && typer->ranks[slot.object] == RANK_DECLARED;
    if (!is_named && value - slot.start <= (is_untyped ? MAX_HEADER_LEN : 0) &&
        (!typer->ranks[slot.object] || may_dispute))
        vec_push(&typer->queues[QUEUE_UNTYPED], *pointer);
}

void pointer_follow(struct typer *typer, const struct pending *pointer, enum rank rank)
{
    struct slot slot = index_find(&typer->graph->index, pointer->value);
    struct plan *plan = step_target(&typer->planner, pointer->step);
    if (slot.object == NONE && slot.size)
        note_dangling(typer, *pointer, slot, plan, rank);
    if (slot.object == NONE || slot.object == pointer->source.holder)
        return;
    /* What a given type adds depends on the pointer's field. */
    if (typer->given.list.len) {
        claim_target(typer, pointer, slot, plan, rank);
        return;
    }
    bool is_first = !typer->ranks[slot.object];
    if (!has_nothing_to_add(typer, slot.object, plan, rank))
        claim_target(typer, pointer, slot, plan, rank);
    if (has_nothing_to_add(typer, slot.object, plan, RANK_DECLARED))
        sieve_settle(typer, slot.object, plan);
    if (is_first && !pointer->step->usual_class)
        plain_structs_learn(typer, pointer, slot);
}

/* A plain pointer may dangle, and lead to a later object of the same size. If another field holds
 * that as a void *, and no pointer in it bears the type out, the type is only a guess. */
static void dispute(struct typer *typer, struct slot slot, struct source source)
{
    struct graph *graph = typer->graph;
    const struct type_info *type_info = graph_type_info(graph, slot.object);
    uint32_t claimant = typer->result->claimants[slot.object];
    bool is_same_holder =
        claimant < graph->count || claimant == NONE
            ? claimant == source.holder
            : graph->count + vec_at(&graph->roots, claimant - graph->count).name == source.holder;
    if (typer->ranks[slot.object] != RANK_DECLARED || type_info->evidence != EVIDENCE_DWARF ||
        !type_info->type || type_info->is_array || is_same_holder || source.is_doubtful)
        return;
    struct plan *plan = plan_of(&typer->planner, type_info->type);
    if (!validate_value(typer, plan, slot.start).good)
        graph->class_of[slot.object] =
            classes_change(&graph->classes, graph->class_of[slot.object],
                           type_info_of_plan(typer, plan, AS_ONE, EVIDENCE_LIKENESS),
                           graph_class(graph, slot.object)->label);
}

void pointer_follow_untyped(struct typer *typer, struct pending pointer)
{
    uint32_t field = pointer.step->type->number ? 0 : field_of(pointer.step, pointer.source),
             *type_info = map_at(&typer->type_info_of_field, field);
    if (*type_info == NONE)
        *type_info =
            classes_add_type_info(&typer->graph->classes, (struct type_info){.hidden_by = field});
    struct slot slot = index_find(&typer->graph->index, pointer.value);
    if (slot.object == NONE)
        return;
    claim_object(typer,
                 (struct claim){slot, *type_info, pointer.step->label, RANK_HELD, pointer.source});
    if (!pointer.step->type->number && pointer.value == slot.start)
        dispute(typer, slot, pointer.source);
}
