/* Which edges would keep their target alive if its owner let go. Likely stale ones would not: one
 * of those can lead into a linked structure, and would then share all of it. */
#pragma once

#include "graph/paths.h"

struct sharing_rule {
    const struct paths *paths;
    struct map slack_edges; /* how many lead from a frame to a kind */
};

void sharing_rule_open(struct sharing_rule *rule, const struct paths *paths);
void sharing_rule_close(struct sharing_rule *rule);

bool slack_edge_shares(const struct sharing_rule *rule, uint32_t node, uint32_t target);

/* One from a weaker class of roots does not. */
static inline bool root_shares(const struct sharing_rule *rule, enum root_class class,
                               uint32_t edge)
{
    return edge_strength(edge) != EDGE_DOUBTFUL &&
           rule->paths->nodes.at[rule->paths->of_object[edge_target(edge)]].class == class;
}

static inline bool edge_shares(const struct sharing_rule *rule, uint32_t object, uint32_t edge)
{
    uint32_t node = rule->paths->of_object[object];
    return (root_shares(rule, rule->paths->nodes.at[node].class, edge) &&
            (edge_strength(edge) != EDGE_SLACK ||
             slack_edge_shares(rule, node, edge_target(edge)))) ||
           rule->paths->graph->owner[edge_target(edge)] == object;
}
