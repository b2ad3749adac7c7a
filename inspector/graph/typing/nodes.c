#include "graph/typing/nodes.h"

#include "base/units.h"

enum { MAX_KEYS = 64 };

struct link {
    uint64_t node;
    uint32_t holder;
    uint32_t height; /* in a B-tree */
};
typedef VEC(struct link) link_vec;

static void claim_buckets(struct typer *typer, struct step *step, uint64_t address,
                          uint64_t buckets, struct source source)
{
    struct slot slot = index_find(&typer->graph->index, buckets);
    if (slot.object != NONE && slot.start == buckets && address - slot.start >= slot.size)
        claim_object(typer, (struct claim){slot,
                                           type_info_of_part(typer, step, true, " buckets",
                                                             (struct type_info){0}),
                                           step->label, rank_from(source, RANK_OWNED), source});
}

void nodes_follow(struct typer *typer, struct step *step, uint64_t address,
                  const struct container_state *state, struct source source)
{
    if (step->part_count > 1)
        claim_buckets(typer, step, address, state->parts[1], source);
    if (state->validity != VALIDITY_GOOD)
        return;
    const uint8_t *links = step->container->links;
    struct type_info model = {.type = step->type, .offset = state->offset};
    struct claim claim = {.type_info = type_info_of_part(typer, step, false, " node", model),
                          .label = step->label,
                          .rank = rank_from(source, RANK_OWNED),
                          .source = source};
    AUTO_VEC link_vec waiting = {0};
    vec_push(&waiting, {state->parts[0], source.holder, 0});
    while (waiting.len) {
        struct link link = waiting.at[--waiting.len];
        claim.slot = index_find(&typer->graph->index, link.node);
        claim.source.holder = link.holder;
        /* A list ends at its own head. */
        if (!node_fits(step, state, claim.slot, link.node) ||
            address - link.node < claim.slot.size || !claim_object(typer, claim))
            continue;
        claim_values(typer, (struct values){link.node + state->offset, 1, state->element,
                                            source_within(claim.slot, step, source)});
        for (size_t i = 1; i <= links[0]; i++)
            vec_push(&waiting,
                     {cache_word(&typer->cache, link.node + links[i]), claim.slot.object, 0});
    }
}

/* The layout of a B-tree's leaf. An inner node is a leaf followed by its edges. */
struct leaf_layout {
    struct part columns[2], length;
    uint64_t capacity;
};

static bool find_layout(const struct step *step, struct leaf_layout *layout)
{
    const struct type *leaf = step->type;
    const char *const *members = step->container->inner_parts;
    if (!member_find(leaf, members[0], &layout->columns[0]) ||
        !member_find(leaf, members[1], &layout->columns[1]) ||
        !member_find(leaf, members[2], &layout->length))
        return false;
    layout->capacity = layout->columns[0].type->count;
    /* An element is a MaybeUninit of the key or the value. */
    for (size_t i = 0; i < COUNT_OF(layout->columns); i++)
        if (!(layout->columns[i].type = type_argument(type_target(layout->columns[i].type), 0)))
            return false;
    return layout->capacity <= MAX_KEYS;
}

static void follow_columns(struct typer *typer, const struct leaf_layout *layout, struct slot slot,
                           uint64_t length, struct source inside)
{
    for (size_t i = 0; i < COUNT_OF(layout->columns); i++) {
        struct plan *plan = plan_of(&typer->planner, layout->columns[i].type);
        uint64_t start = slot.start + layout->columns[i].offset;
        if (layout->columns[i].offset + layout->capacity * plan->size > slot.size)
            continue;
        claim_values(typer, (struct values){start, length, plan, inside});
        claim_spare(typer, slot, (layout->capacity - length) * plan->size);
        if (plan->steps.len)
            claim_unused(
                typer, slot,
                (struct range){start + length * plan->size, start + layout->capacity * plan->size},
                true);
    }
}

void b_tree_follow(struct typer *typer, struct step *step, const struct container_state *state,
                   struct source source)
{
    struct leaf_layout layout;
    if (!find_layout(step, &layout))
        return;
    struct claim claim = {.type_info =
                              type_info_of_part(typer, step, false, " node", (struct type_info){0}),
                          .label = step->label,
                          .rank = RANK_OWNED,
                          .source = source};
    AUTO_VEC link_vec waiting = {0};
    vec_push(&waiting, {state->parts[0], source.holder, (uint32_t)state->parts[1]});
    while (waiting.len) {
        struct link link = waiting.at[--waiting.len];
        struct slot slot = claim.slot = index_find(&typer->graph->index, link.node);
        uint64_t length, edges = link.node + state->stride;
        claim.source.holder = link.holder;
        if (slot.object == NONE || slot.start != link.node ||
            !array_fits(state->stride, link.height ? layout.capacity + 1 : 0, WORD, slot) ||
            !cache_uint(&typer->cache, link.node + layout.length.offset, layout.length.type->size,
                        &length) ||
            length > layout.capacity || !claim_buffer(typer, claim, 0))
            continue;
        follow_columns(typer, &layout, slot, length, source_within(slot, step, source));
        if (link.height)
            claim_unused(typer, slot,
                         (struct range){edges + WORD * (length + 1), slot.start + slot.size}, true);
        for (uint64_t i = 0; link.height && i <= length; i++)
            vec_push(&waiting,
                     {cache_word(&typer->cache, edges + WORD * i), slot.object, link.height - 1});
    }
}
