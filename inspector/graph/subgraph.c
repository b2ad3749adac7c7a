#include "graph/subgraph.h"

#include "graph/query.h"
#include "graph/sharing.h"

/* A viewer keeps a size in 32 bits. */
enum { MAX_OTHER_EDGES = 4000000, MAX_NODE_SIZE = 1 << 30, SIZE_BITS = 64 };

struct taker {
    struct subgraph *subgraph;
    const struct graph *graph;
    struct sharing_rule rule;
    uint64_t *owned; /* of each object: its bytes, and those of all that it owns */
    uint32_t *node_of, *node_of_root_name; /* 0 for none */
    uint32_t lost;
    struct map rest_of_node;
};

static void link_nodes(struct taker *self, uint32_t from, uint32_t to, const char *name,
                       bool is_weak)
{
    vec_push(&self->subgraph->edges,
             {from, to, intern_text(&self->subgraph->strings, name), is_weak});
}

static uint32_t add_node(struct taker *self, enum subgraph_role role, const char *name,
                         uint64_t size)
{
    vec_push(&self->subgraph->nodes, {role, intern_text(&self->subgraph->strings, name), size});
    return (uint32_t)self->subgraph->nodes.len - 1;
}

static uint32_t node_of_root(struct taker *self, const struct root *root)
{
    uint32_t *node = root ? &self->node_of_root_name[root->name] : &self->lost;
    const char *name =
        root ? root_names_text(&self->graph->root_names, root->name) : ROOT_UNREACHABLE;
    if (!*node)
        link_nodes(self, 0, *node = add_node(self, SUBGRAPH_ROOT, name, 0), name, false);
    return *node;
}

/* The least that an object must own to be kept. Not all of those that own just that much are. */
static uint64_t find_threshold(const struct taker *self, uint64_t *room_for_ties)
{
    uint64_t threshold = 0;
    *room_for_ties = MAX_OBJECTS_IN_SUBGRAPH;
    if (self->graph->count <= MAX_OBJECTS_IN_SUBGRAPH)
        return 0;
    for (int bit = SIZE_BITS - 1 - __builtin_clzll(self->graph->index.bytes); bit >= 0; bit--) {
        uint64_t trial = threshold | 1ULL << bit, count = 0;
        for (uint32_t object = 0; object < self->graph->count; object++)
            count += self->owned[object] >= trial;
        threshold = count > MAX_OBJECTS_IN_SUBGRAPH ? trial : threshold;
    }
    for (uint32_t object = 0; object < self->graph->count; object++)
        *room_for_ties -= self->owned[object] > threshold;
    return threshold;
}

static void add_to_rest(struct taker *self, uint32_t holder, uint32_t object)
{
    uint32_t *rest = map_at(&self->rest_of_node, holder);
    if (*rest == NONE)
        link_nodes(self, holder, *rest = add_node(self, SUBGRAPH_REST, "(smaller objects)", 0),
                   "(the rest)", false);
    vec_at(&self->subgraph->nodes, *rest).size += self->owned[object];
}

static void add_objects(struct taker *self)
{
    const struct graph *graph = self->graph;
    uint64_t ties, threshold = find_threshold(self, &ties);
    for (uint32_t i = 0; i < graph->count; i++) {
        uint32_t object = graph->order[i], owner = graph->owner[object];
        uint32_t holder = owner < graph->count ? self->node_of[owner]
                                               : node_of_root(self, graph_root_of(graph, object));
        if (self->owned[object] < threshold || (self->owned[object] == threshold && !ties)) {
            self->subgraph->objects_left_out++;
            if (holder)
                add_to_rest(self, holder, object);
            continue;
        }
        ties -= self->owned[object] == threshold;
        const struct object_class *class = graph_class(graph, object);
        const char *label = classes_text(&graph->classes, class->label);
        AUTO_FREE char *name = text_format("%s%s", classes_text(&graph->classes, class->name),
                                           evidence_mark(graph_type_info(graph, object)->evidence));
        AUTO_FREE char *edge =
            text_format("%s%s0x%llx", label + (*label == '.'), *label ? " " : "",
                        (unsigned long long)index_range(&graph->index, object).start);
        link_nodes(self, holder,
                   self->node_of[object] = add_node(self, SUBGRAPH_OBJECT, name, class->size), edge,
                   false);
    }
}

static void add_other_edges(struct taker *self)
{
    const struct graph *graph = self->graph;
    size_t most = self->subgraph->edges.len + MAX_OTHER_EDGES;
    vec_each (root, &graph->roots) {
        uint32_t target = edge_target(root->edge);
        const struct root *owner = graph_root_of(graph, target);
        if (self->node_of[target] && !(owner && owner->name == root->name) &&
            self->subgraph->edges.len < most)
            link_nodes(self, node_of_root(self, root), self->node_of[target], "(pointer)",
                       !root_shares(&self->rule, root->class, root->edge));
    }
    for (uint32_t object = 0; object < graph->count; object++) {
        graph_each_edge (edge, graph, object) {
            uint32_t target = edge_target(*edge);
            if (self->node_of[object] && self->node_of[target] && target != object &&
                graph->owner[target] != object && self->subgraph->edges.len < most)
                link_nodes(self, self->node_of[object], self->node_of[target], "(pointer)",
                           !edge_shares(&self->rule, object, *edge));
        }
    }
}

static void split_large_nodes(struct taker *self)
{
    for (uint32_t node = 0, count = (uint32_t)self->subgraph->nodes.len; node < count; node++) {
        for (; vec_at(&self->subgraph->nodes, node).size > MAX_NODE_SIZE;
             self->subgraph->nodes.at[node].size -= MAX_NODE_SIZE)
            link_nodes(self, node,
                       add_node(self, SUBGRAPH_REST, "(more of the same)", MAX_NODE_SIZE),
                       "(the rest)", false);
    }
}

static int by_ends(const void *left, const void *right)
{
    const struct subgraph_edge *a = left, *b = right;
    return a->from != b->from ? COMPARE(a->from, b->from)
           : a->to != b->to   ? COMPARE(a->to, b->to)
                              : COMPARE(a->is_weak, b->is_weak);
}

void subgraph_take(struct subgraph *subgraph, const struct paths *paths)
{
    const struct graph *graph = paths->graph;
    *subgraph = (struct subgraph){0};
    struct taker self = {.subgraph = subgraph,
                         .graph = graph,
                         .owned = graph_held_sizes(graph),
                         .node_of = alloc_table(graph->count, sizeof *self.node_of),
                         .node_of_root_name = alloc_zeroed(graph->root_names.list.len,
                                                           sizeof *self.node_of_root_name)};
    sharing_rule_open(&self.rule, paths);
    add_node(&self, SUBGRAPH_TOP, "", 0);
    add_objects(&self);
    add_other_edges(&self);
    split_large_nodes(&self);
    vec_sort(&subgraph->edges, by_ends);
    sharing_rule_close(&self.rule);
    map_free(&self.rest_of_node);
    alloc_free(self.owned);
    alloc_free(self.node_of);
    alloc_free(self.node_of_root_name);
}
