/* The dominator tree, by the algorithm of Lengauer and Tarjan with path compression. A vertex is an
 * object's place in a depth-first search, counted from 1. Vertex 0 stands for all the roots. */
#include "graph/retained_sizes.h"

#include "base/spill.h"
#include "graph/sharing.h"

enum { BYTES_AN_OBJECT = 40, BYTES_AN_EDGE = 5 };

struct solver {
    const struct graph *graph;
    uint64_t *counts;   /* the set of the edges that keep their target alive */
    uint64_t *is_entry; /* the set of the objects that a root keeps alive */
    uint32_t *vertex_of, *object_of;
    uint32_t count;
    /* Each vertex starts with its parent in the search. Compression moves that further up, and
     * `lowest` then has the vertex with the lowest semidominator among those that were passed. */
    uint32_t *ancestor, *lowest;
    uint32_t *semidominator, *dominator;
    uint32_t *first_predecessor, *predecessors;
    u32_vec stack;
};

static uint32_t *new_table(const struct solver *self)
{
    return alloc_table((size_t)self->graph->count + 2, sizeof(uint32_t));
}

static void choose_edges(struct solver *self, const struct paths *paths)
{
    const struct graph *graph = self->graph;
    CLEANUP(sharing_rule_close) struct sharing_rule rule;
    sharing_rule_open(&rule, paths);
    self->counts = bits_new(graph->first_edge[graph->count]);
    self->is_entry = bits_new(graph->count);
    vec_each (root, &graph->roots)
        if (root_shares(&rule, root->class, root->edge))
            bits_add(self->is_entry, edge_target(root->edge));
    for (uint32_t object = 0; object < graph->count; object++) {
        if (graph->owner[object] >= graph->count)
            bits_add(self->is_entry, object);
        for (uint32_t i = graph->first_edge[object]; i < graph->first_edge[object + 1]; i++)
            if (edge_shares(&rule, object, graph->edges[i]))
                bits_add(self->counts, i);
    }
}

static uint32_t add_vertex(struct solver *self, uint32_t object, uint32_t parent)
{
    uint32_t vertex = self->vertex_of[object] = ++self->count;
    self->object_of[vertex] = object;
    self->ancestor[vertex] = parent;
    return vertex;
}

/* An owner's edge always counts, so this reaches every object. */
static void search_depth_first(struct solver *self)
{
    const struct graph *graph = self->graph;
    AUTO_FREE uint32_t *edges_followed = new_table(self);
    for (uint32_t entry = 0; entry < graph->count; entry++) {
        if (!bits_has(self->is_entry, entry) || self->vertex_of[entry])
            continue;
        for (uint32_t vertex = add_vertex(self, entry, 0); vertex;) {
            uint32_t object = self->object_of[vertex],
                     edge = graph->first_edge[object] + edges_followed[vertex]++;
            if (edge == graph->first_edge[object + 1])
                vertex = self->ancestor[vertex];
            else if (bits_has(self->counts, edge) &&
                     !self->vertex_of[edge_target(graph->edges[edge])])
                vertex = add_vertex(self, edge_target(graph->edges[edge]), vertex);
        }
    }
}

static void list_predecessors(struct solver *self)
{
    const struct graph *graph = self->graph;
    uint32_t *first = self->first_predecessor = new_table(self);
    for (uint32_t edge = 0; edge < graph->first_edge[graph->count]; edge++)
        first[self->vertex_of[edge_target(graph->edges[edge])]] += bits_has(self->counts, edge);
    for (uint32_t vertex = 1; vertex <= self->count + 1; vertex++)
        first[vertex] += first[vertex - 1];
    self->predecessors = alloc_table((size_t)first[self->count] + 1, sizeof(uint32_t));
    for (uint32_t object = 0; object < graph->count; object++)
        for (uint32_t i = graph->first_edge[object]; i < graph->first_edge[object + 1]; i++)
            if (bits_has(self->counts, i))
                self->predecessors[--first[self->vertex_of[edge_target(graph->edges[i])]]] =
                    self->vertex_of[object];
}

/* Of the vertex and those of its ancestors that come after `limit`, returns the one with the lowest
 * semidominator. */
static uint32_t evaluate(struct solver *self, uint32_t vertex, uint32_t limit)
{
    for (uint32_t each = vertex; self->ancestor[each] > limit; each = self->ancestor[each])
        vec_push(&self->stack, each);
    while (self->stack.len) {
        uint32_t each = self->stack.at[--self->stack.len], above = self->ancestor[each];
        if (self->semidominator[self->lowest[above]] < self->semidominator[self->lowest[each]])
            self->lowest[each] = self->lowest[above];
        self->ancestor[each] = self->ancestor[above];
    }
    return self->lowest[vertex];
}

static uint32_t find_semidominator(struct solver *self, uint32_t vertex)
{
    uint32_t best = bits_has(self->is_entry, self->object_of[vertex]) ? 0 : self->ancestor[vertex];
    for (uint32_t i = self->first_predecessor[vertex];
         best && i < self->first_predecessor[vertex + 1]; i++) {
        uint32_t from = self->predecessors[i],
                 offer = from <= vertex ? from : self->semidominator[evaluate(self, from, vertex)];
        best = MIN(best, offer);
    }
    return best;
}

/* Until a vertex has a dominator, that entry links it to the others of its semidominator. */
static void find_dominators(struct solver *self)
{
    AUTO_FREE uint32_t *waiting = new_table(self);
    uint32_t *semidominator = self->semidominator, *dominator = self->dominator;
    for (uint32_t vertex = self->count; vertex; vertex--) {
        for (uint32_t each = waiting[vertex], next; each; each = next) {
            uint32_t lowest = evaluate(self, each, vertex);
            next = dominator[each];
            dominator[each] = semidominator[lowest] < semidominator[each] ? lowest : vertex;
        }
        uint32_t semi = semidominator[vertex] = find_semidominator(self, vertex);
        self->lowest[vertex] = vertex;
        dominator[vertex] = semi ? waiting[semi] : 0;
        waiting[semi] = vertex;
    }
    for (uint32_t vertex = 1; vertex <= self->count; vertex++)
        if (dominator[vertex] != semidominator[vertex])
            dominator[vertex] = dominator[dominator[vertex]];
}

uint64_t *retained_sizes(const struct paths *paths)
{
    const struct graph *graph = paths->graph;
    if ((uint64_t)BYTES_AN_OBJECT * graph->count +
            (uint64_t)BYTES_AN_EDGE * graph->first_edge[graph->count] >
        spill_room() / 2)
        return NULL;
    struct solver self = {.graph = graph};
    choose_edges(&self, paths);
    self.vertex_of = new_table(&self);
    self.object_of = new_table(&self);
    self.ancestor = new_table(&self);
    search_depth_first(&self);
    list_predecessors(&self);
    alloc_free(self.vertex_of);
    alloc_free(self.counts);

    self.lowest = new_table(&self);
    self.semidominator = new_table(&self);
    self.dominator = new_table(&self);
    find_dominators(&self);
    alloc_free(self.ancestor);
    alloc_free(self.lowest);
    alloc_free(self.semidominator);
    alloc_free(self.first_predecessor);
    alloc_free(self.predecessors);
    alloc_free(self.is_entry);
    vec_free(&self.stack);

    uint64_t *retained = alloc_table((size_t)graph->count + 1, sizeof *retained);
    for (uint32_t vertex = self.count; vertex; vertex--) {
        uint32_t object = self.object_of[vertex];
        retained[object] += graph_size(graph, object);
        if (self.dominator[vertex])
            retained[self.object_of[self.dominator[vertex]]] += retained[object];
    }
    alloc_free(self.object_of);
    alloc_free(self.dominator);
    return retained;
}
