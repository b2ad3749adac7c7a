#include "graph/sharing.h"

/* Fewer objects cannot show whether a word is a field. */
enum { MIN_TO_COMPARE = 16, MAX_PAIRS = 1 << 20 };

void sharing_rule_open(struct sharing_rule *rule, const struct paths *paths)
{
    const struct graph *graph = paths->graph;
    *rule = (struct sharing_rule){.paths = paths};
    for (uint32_t object = 0; object < graph->count && rule->slack_edges.len < MAX_PAIRS;
         object++) {
        graph_each_edge (edge, graph, object) {
            if (edge_strength(*edge) != EDGE_SLACK)
                continue;
            uint32_t *count =
                map_at(&rule->slack_edges, key_pair(paths->of_object[object],
                                                    graph_class(graph, edge_target(*edge))->bare));
            *count = *count == NONE ? 1 : *count + 1;
        }
    }
}

void sharing_rule_close(struct sharing_rule *rule)
{
    map_free(&rule->slack_edges);
}

/* A last word is a field if it leads to one kind in most objects, or to most of a frame. */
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
