#include "graph/typing/provisional.h"

#include "base/ranges.h"

void provisional_revoke(struct typing *typing, struct graph *graph,
                        struct provisional_claim *provisional)
{
    range_vec *dead = typing->lent.len ? &typing->lent : &graph->dead;
    for (size_t i = 0; i < provisional->dead_count; i++)
        vec_at(dead, provisional->first_dead + i) = (struct range){0};
    struct type_info *type_info = &vec_at(&graph->classes.type_infos, provisional->type_info);
    type_info->spare -= MIN(provisional->spare, type_info->spare);
    provisional->is_revoked = true;
}

void loans_settle(struct typing *typing, struct graph *graph)
{
    vec_each (provisional, &typing->provisional_claims) {
        size_t first = typing->lent.len;
        provisional->dead_count = provisional->is_revoked ? 0 : provisional->dead_count;
        vec_append(&typing->lent, graph->dead.at + provisional->first_dead,
                   provisional->dead_count);
        provisional->first_dead = first;
    }
    ranges_merge(&graph->dead);
}

static void revive(struct graph *graph, range_vec *revived)
{
    AUTO_VEC range_vec dead = graph->dead;
    graph->dead = (range_vec){0};
    ranges_merge(revived);
    vec_each (range, &dead)
        for (struct range part; ranges_next_outside(revived, range, &part);)
            vec_push(&graph->dead, part);
}

bool loans_call_lost(struct typing *typing, struct graph *graph)
{
    AUTO_VEC range_vec revived = {0};
    bool has_effect = false;
    vec_each (provisional, &typing->provisional_claims) {
        uint32_t object = provisional->object, claimant = typing->claimants[object];
        const struct root *root = graph_root_of(graph, object);
        /* Any word on a stack may be a copy of the variable's own. */
        if (provisional->is_revoked || claimant == NONE || graph->owner[object] == claimant ||
            (root && root->class != ROOT_VARIABLE))
            continue;
        has_effect |= provisional->dead_count || graph_type_info(graph, object)->is_text;
        vec_append(&revived, typing->lent.at + provisional->first_dead, provisional->dead_count);
        provisional_revoke(typing, graph, provisional);
        graph->class_of[object] = graph_class(graph, object)->bare;
    }
    if (revived.len)
        revive(graph, &revived);
    return has_effect;
}
