#include "graph/sharing.h"

/* Fewer objects than MIN_TO_COMPARE cannot show whether a word is a field. MAX_PAIRS bounds the
 * memory for the counts. */
enum { MIN_TO_COMPARE = 16, MAX_PAIRS = 1 << 20 };

void sharing_rule_open(struct sharing_rule *rule, const struct paths *paths)
{
    const struct graph *graph = paths->graph;
    *rule = (struct sharing_rule){.paths = paths};
    for (uint32_t i = 0, object = 0, end = graph->first_edge[graph->count]; i < end; i++) {
        if (edge_strength(graph->edges[i]) != EDGE_SLACK)
            continue;
        if (rule->slack_edges.len >= MAX_PAIRS)
            return;
        while (graph->first_edge[object + 1] <= i)
            object++;
        uint32_t *count = map_at(&rule->slack_edges,
                                 key_pair(paths->of_object[object],
                                          graph_class(graph, edge_target(graph->edges[i]))->bare));
        *count = *count == NONE ? 1 : *count + 1;
    }
}

void sharing_rule_close(struct sharing_rule *rule)
{
    map_free(&rule->slack_edges);
}

/* A pointer in an object's last word may be left over from earlier use. It is taken for a field if
 * at least half of the objects in its node have one to an object of the same size, or if there are
 * enough such pointers for all the objects in the target's node. */
bool slack_edge_shares(const struct sharing_rule *rule, uint32_t node, uint32_t target)
{
    const struct paths *paths = rule->paths;
    uint64_t sources = paths->nodes.at[node].own.objects,
             targets = paths->nodes.at[paths->of_object[target]].own.objects;
    uint64_t edges =
        map_get(&rule->slack_edges, key_pair(node, graph_class(paths->graph, target)->bare));
    return sources < MIN_TO_COMPARE || 2 * edges >= sources ||
           (targets >= MIN_TO_COMPARE && edges >= targets);
}
