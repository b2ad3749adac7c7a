/* Only the nodes on an object's own path are considered as its dominators, so those are one word,
 * with a bit for each depth. The words start full, and each edge can only clear bits. That needs no
 * reverse edges, and it gives the figure for all the objects of a node together, which a dominator
 * tree of single objects does not. */
#include "graph/dominators.h"

#include "base/bits.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "graph/sharing.h"

/* This bounds the memory for naming who shares what. The retained sizes do not depend on it. */
enum { MAX_SHARINGS = 1 << 16 };

/* A job has whole words of a set to itself. */
enum { OBJECTS_IN_A_JOB = 1 << 16 };

struct narrowing {
    const struct paths *paths;
    struct dominators *result;
    uint32_t *of_object;
    /* Its word has changed since its edges were last followed. It is then in `unsettled`. */
    uint64_t *is_unsettled;
    u32_vec unsettled;
    /* Its edges have never been followed, and one leads to another node. An edge within a node
     * clears no bit that its source has, so the others matter only once their word changes. */
    uint64_t *leaves_node;
    struct map sharing_of_pair;
    struct sharing_rule rule;
    uint32_t *direct; /* by name: how many objects a root owns itself */
};

static uint32_t down_to(uint32_t depth)
{
    return UINT32_MAX >> (MAX_PATH_DEPTH - 1 - depth);
}

static void add_sharing(struct narrowing *self, struct sharing sharing, uint32_t object)
{
    uint64_t key =
        key_pair(sharing.from == NONE ? sharing.root_name | 1U << 31 : sharing.from, sharing.to);
    uint32_t index = map_get(&self->sharing_of_pair, key);
    if (index == NONE && self->result->sharings.len < MAX_SHARINGS) {
        index = *map_at(&self->sharing_of_pair, key) = (uint32_t)self->result->sharings.len;
        vec_push(&self->result->sharings, sharing);
    }
    if (index != NONE)
        vec_at(&self->result->sharings, index).bytes += graph_size(self->paths->graph, object);
}

/* Applies one edge to its target's word. `edge.from` is the node of the edge's source, and `passed`
 * has the bits of the nodes that dominate that source. */
static inline void narrow(struct narrowing *self, struct sharing edge, uint32_t passed,
                          uint32_t object)
{
    const struct path_node *nodes = self->paths->nodes.at;
    uint32_t common =
        paths_common(self->paths, edge.from, edge.to = self->paths->of_object[object]);
    uint32_t possible =
        (common == NONE ? 0 : down_to(nodes[common].depth)) | 1U << nodes[edge.to].depth;
    uint32_t before = self->of_object[object],
             after = before & possible & (passed | 1U << nodes[edge.to].depth);
    if (after == before)
        return;
    /* To free a variable that is one pointer is to free its object, whoever else knows of that. */
    const struct root *root = graph_root_of(self->paths->graph, object);
    if (root && self->direct[root->name] == 1)
        return;
    if (before & ~possible)
        add_sharing(self, edge, object);
    self->of_object[object] = after;
    if (bits_add(self->is_unsettled, object))
        vec_push(&self->unsettled, object);
}

/* GCC drops a call that only prefetches, unless it is inlined first. */
__attribute__((always_inline)) static inline void fetch_target(const struct narrowing *self,
                                                               uint32_t edge)
{
    __builtin_prefetch(&self->paths->of_object[edge_target(edge)]);
    __builtin_prefetch(&self->of_object[edge_target(edge)]);
    __builtin_prefetch(&self->paths->graph->owner[edge_target(edge)]);
    __builtin_prefetch(&self->is_unsettled[edge_target(edge) / 64]);
}

/* follow_edges asks for the later targets itself. */
__attribute__((always_inline)) static inline void fetch_first_targets(const struct narrowing *self,
                                                                      uint32_t object)
{
    const struct graph *graph = self->paths->graph;
    uint32_t first = graph->first_edge[object];
    for (uint32_t i = first; i < MIN(graph->first_edge[object + 1], first + AHEAD); i++)
        fetch_target(self, graph->edges[i]);
}

static void follow_edges(struct narrowing *self, uint32_t object)
{
    const struct paths *paths = self->paths;
    const struct graph *graph = paths->graph;
    uint32_t node = paths->of_object[object], passed = self->of_object[object];
    bits_remove(self->is_unsettled, object);
    bits_remove(self->leaves_node, object);
    for (uint32_t i = graph->first_edge[object], end = graph->first_edge[object + 1]; i < end;
         i++) {
        if (end - i > AHEAD)
            fetch_target(self, graph->edges[i + AHEAD]);
        if (edge_shares(&self->rule, object, graph->edges[i]))
            narrow(self, (struct sharing){.from = node}, passed, edge_target(graph->edges[i]));
    }
}

static uint32_t full_word(const struct paths *paths, uint32_t object)
{
    return down_to(paths->nodes.at[paths->of_object[object]].depth);
}

/* Fills the words of some objects, and finds those whose edges leave their node. */
static void prepare_objects(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct narrowing *self = context;
    const struct graph *graph = self->paths->graph;
    const uint32_t *node_of = self->paths->of_object;
    uint32_t first = (uint32_t)index * OBJECTS_IN_A_JOB,
             end = MIN(first + OBJECTS_IN_A_JOB, graph->count);
    const uint32_t *last = graph->edges + graph->first_edge[end];
    for (uint32_t object = first; object < end; object++) {
        bool leaves = false;
        graph_each_edge (edge, graph, object) {
            if (last - edge > 4 * AHEAD)
                __builtin_prefetch(&node_of[edge_target(edge[4 * AHEAD])]);
            leaves |= node_of[edge_target(*edge)] != node_of[object];
        }
        self->leaves_node[object / 64] |= (uint64_t)leaves << object % 64;
        self->of_object[object] = full_word(self->paths, object);
    }
}

static void follow_leaving_edges(struct narrowing *self)
{
    const struct graph *graph = self->paths->graph;
    for (uint32_t object = 0; object < graph->count; object++) {
        uint32_t later = MIN(object + AHEAD, graph->count - 1);
        if (bits_has(self->leaves_node, later))
            fetch_first_targets(self, later);
        if (bits_has(self->leaves_node, object))
            follow_edges(self, object);
    }
}

/* A change may pass through a whole container, so the objects are taken wave by wave. */
static void settle(struct narrowing *self)
{
    const struct graph *graph = self->paths->graph;
    AUTO_VEC u32_vec wave = {0};
    while (self->unsettled.len) {
        u32_vec spare = {wave.at, 0, wave.cap};
        wave = self->unsettled;
        self->unsettled = spare;
        if (wave.len >= MIN_WORTH_SORTING)
            sort_roughly(wave.at, wave.len, graph->count);
        for (size_t i = 0; i < wave.len; i++) {
            if (i + 3 * AHEAD < wave.len) {
                graph_fetch_edges(graph, wave.at + i);
                fetch_target(self, wave.at[i + AHEAD]);
                fetch_first_targets(self, wave.at[i + AHEAD]);
            }
            if (bits_has(self->is_unsettled, wave.at[i]))
                follow_edges(self, wave.at[i]);
        }
    }
}

static void add_up(const struct narrowing *self)
{
    const struct paths *paths = self->paths;
    const uint32_t *nodes = paths->of_object, *words = self->of_object;
    for (uint32_t first = 0, end; first < paths->graph->count; first = end) {
        uint64_t bytes = 0;
        for (end = first;
             end < paths->graph->count && nodes[end] == nodes[first] && words[end] == words[first];)
            bytes += graph_size(paths->graph, end++);
        for (uint32_t node = nodes[first]; node != NONE; node = paths->nodes.at[node].parent)
            if (words[first] >> paths->nodes.at[node].depth & 1)
                self->result->released[node] += bytes;
    }
}

void dominators_open(struct dominators *dominators, const struct paths *paths)
{
    const struct graph *graph = paths->graph;
    *dominators = (struct dominators){
        .released = alloc_zeroed(paths->nodes.len, sizeof *dominators->released)};
    struct narrowing self = {.paths = paths,
                             .result = dominators,
                             .leaves_node = bits_new(graph->count),
                             .of_object = alloc_table(graph->count, sizeof *self.of_object),
                             .is_unsettled = bits_new(graph->count)};
    sharing_rule_open(&self.rule, paths);
    self.direct = alloc_zeroed(graph->root_names.list.len, sizeof *self.direct);
    vec_each (root, &graph->roots)
        self.direct[root->name] += graph_root_of(graph, edge_target(root->edge)) == root;
    parallel_for_on(processor_count(), (graph->count + OBJECTS_IN_A_JOB - 1) / OBJECTS_IN_A_JOB,
                    prepare_objects, &self);
    vec_each (root, &graph->roots)
        if (root_shares(&self.rule, root->class, root->edge))
            narrow(
                &self,
                (struct sharing){.from = paths->of_root_name[root->name], .root_name = root->name},
                1, edge_target(root->edge));
    settle(&self);
    follow_leaving_edges(&self);
    settle(&self);
    add_up(&self);
    sharing_rule_close(&self.rule);
    alloc_free(self.direct);
    dominators->of_object = self.of_object;
    alloc_free(self.is_unsettled);
    alloc_free(self.leaves_node);
    vec_free(&self.unsettled);
    map_free(&self.sharing_of_pair);
}

void dominators_close(struct dominators *dominators)
{
    alloc_free(dominators->released);
    alloc_free(dominators->of_object);
    vec_free(&dominators->sharings);
}
