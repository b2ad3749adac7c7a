#include "graph/typing/provisional.h"

#include <assert.h>

static void take_back_spare(struct graph *graph, struct provisional_claim *claim)
{
    struct type_info *type_info = &vec_at(&graph->classes.type_infos, claim->type_info);
    assert(!claim->is_revoked);
    type_info->spare -= MIN(claim->spare, type_info->spare);
    claim->is_revoked = true;
}

void provisional_revoke(struct graph *graph, struct provisional_claim *claim)
{
    for (size_t i = 0; i < claim->stale_count; i++)
        vec_at(&graph->stale.guessed, claim->first_stale + i) = (struct range){0};
    take_back_spare(graph, claim);
}

void provisional_settle(struct typing *typing, struct graph *graph)
{
    stale_words_sort(&graph->stale);
    if (!typing->provisional_claims.len)
        return;
    typing->is_provisional = bits_new(graph->count);
    typing->may_be_rescanned = bits_new(graph->count);
    vec_each (claim, &typing->provisional_claims) {
        if (claim->is_revoked)
            continue;
        bits_add(typing->is_provisional, claim->object);
        if (claim->stale_count || graph_type_info(graph, claim->object)->is_text)
            bits_add(typing->may_be_rescanned, claim->object);
    }
}

bool provisional_check_owner(struct typing *typing, struct graph *graph, uint32_t object)
{
    if (!bits_has(typing->is_provisional, object))
        return false;
    uint32_t claimant = typing->claimants[object];
    const struct root *root = graph_root_of(graph, object);
    /* Any word on a stack may be a copy of the variable's own pointer. */
    bool may_be_same_holder = root && root->class != ROOT_VARIABLE;
    if (claimant == NONE || graph->owner[object] == claimant || may_be_same_holder)
        return false;
    take_back_spare(graph, &vec_at(&typing->provisional_claims,
                                   map_get(&typing->provisional_of_object, object)));
    graph->class_of[object] = graph_class(graph, object)->bare;
    return bits_has(typing->may_be_rescanned, object);
}

void typing_free(struct typing *typing)
{
    alloc_free(typing->claimants);
    vec_free(&typing->provisional_claims);
    map_free(&typing->provisional_of_object);
    alloc_free(typing->is_provisional);
    alloc_free(typing->may_be_rescanned);
    alloc_free(typing->has_proved_spare);
}
