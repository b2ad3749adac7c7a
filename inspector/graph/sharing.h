/* Which edges would keep their target alive if its owner let go. An edge that is likely stale does
 * not count, since one such edge into a linked structure would share all of it. */
#pragma once

#include "graph/described/described.h"
#include "graph/paths.h"

struct sharing_rule {
    const struct paths *paths;
    struct map slack_edges; /* how many slack edges lead from a node to objects of one size */
};

/* This takes a pass over all edges. The paths must outlast the rule. */
void sharing_rule_open(struct sharing_rule *rule, const struct paths *paths);
void sharing_rule_close(struct sharing_rule *rule);

/* Whether a slack edge from an object of this node is likely a real field. */
bool slack_edge_shares(const struct sharing_rule *rule, uint32_t node, uint32_t target);

/* Whether an edge from a root of this class counts. It does not if it is doubtful, or if a stronger
 * class holds the target. Nor does one to a part, which goes when its object does. */
static inline bool root_shares(const struct sharing_rule *rule, enum root_class class,
                               uint32_t edge)
{
    const struct graph *graph = rule->paths->graph;
    return edge_strength(edge) != EDGE_DOUBTFUL &&
           !(graph->described && graph_type_info(graph, edge_target(edge))->form == OBJECT_PART) &&
           rule->paths->nodes.at[rule->paths->of_object[edge_target(edge)]].class == class;
}

/* Whether an edge from an object counts. The edge from the target's owner always does. */
static inline bool edge_shares(const struct sharing_rule *rule, uint32_t object, uint32_t edge)
{
    uint32_t node = rule->paths->of_object[object];
    const struct described *described = rule->paths->graph->described;
    return (root_shares(rule, rule->paths->nodes.at[node].class, edge) &&
            !(described && bits_has(described->is_scope, object)) &&
            (edge_strength(edge) != EDGE_SLACK ||
             slack_edge_shares(rule, node, edge_target(edge)))) ||
           rule->paths->graph->owner[edge_target(edge)] == object;
}
