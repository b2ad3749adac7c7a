#include "graph/typing/loans.h"

#include "base/ranges.h"

void loan_call(struct typing *typing, struct graph *graph, struct loan *loan)
{
    range_vec *dead = typing->lent.len ? &typing->lent : &graph->dead;
    for (size_t i = 0; i < loan->dead_count; i++)
        vec_at(dead, loan->first_dead + i) = (struct range){0};
    struct identity *identity = &vec_at(&graph->kinds.identities, loan->identity);
    identity->spare -= MIN(loan->spare, identity->spare);
    loan->is_called = true;
}

void loans_settle(struct typing *typing, struct graph *graph)
{
    vec_each (loan, &typing->loans) {
        size_t first = typing->lent.len;
        loan->dead_count = loan->is_called ? 0 : loan->dead_count;
        vec_append(&typing->lent, graph->dead.at + loan->first_dead, loan->dead_count);
        loan->first_dead = first;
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
    vec_each (loan, &typing->loans) {
        uint32_t object = loan->object, claimant = typing->claimants[object];
        const struct root *root = graph_root_of(graph, object);
        /* Any word on a stack may be a copy of the variable's own. */
        if (loan->is_called || claimant == NONE || graph->owner[object] == claimant ||
            (root && root->class != ROOT_VARIABLE))
            continue;
        has_effect |= loan->dead_count || graph_identity(graph, object)->is_text;
        vec_append(&revived, typing->lent.at + loan->first_dead, loan->dead_count);
        loan_call(typing, graph, loan);
        graph->kind[object] = graph_kind(graph, object)->bare;
    }
    if (revived.len)
        revive(graph, &revived);
    return has_effect;
}
