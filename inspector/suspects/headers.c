#include "suspects/headers.h"

#include "graph/owners.h"
#include "suspects/counter.h"
#include "suspects/links.h"

enum {
    /* A level with more entries is many structures, each with a header of its own. */
    MAX_ENTRIES = 4,
    /* A structure that more pointers lead into is a mesh, and has no one header. */
    MAX_PIECES = 64,
    MAX_SEARCHES_BACK = 4,
    NODES_SAMPLED = 64,
};

struct structure {
    const struct tree *tree;
    struct links links;
    u32_vec nodes;
    size_t followed; /* The links of so many nodes have been followed. */
    uint64_t *has, *is_linked_to;
    u32_vec pieces; /* The nodes whose owner is outside the structure. */
};

static void structure_close(struct structure *self)
{
    links_close(&self->links);
    vec_free(&self->nodes);
    vec_free(&self->pieces);
    alloc_free(self->has);
    alloc_free(self->is_linked_to);
}

static void add_node(struct structure *self, uint32_t node)
{
    if (bits_add(self->has, node))
        vec_push(&self->nodes, node);
}

/* The last node of a ring links to the header, which is of another kind. */
static bool is_link(struct structure *self, uint32_t node, uint32_t edge)
{
    const struct graph *graph = self->tree->graph;
    uint32_t target = edge_target(edge);
    if (edge_strength(edge) == EDGE_DOUBTFUL)
        return false;
    if (bits_has(self->has, target))
        return true;
    return kind_of(graph, target) == kind_of(graph, node) && links_has(&self->links, node, target);
}

static void follow_links(struct structure *self)
{
    const struct graph *graph = self->tree->graph;
    for (; self->followed < self->nodes.len; self->followed++) {
        uint32_t node = self->nodes.at[self->followed];
        graph_each_edge (edge, graph, node) {
            if (is_link(self, node, *edge)) {
                bits_add(self->is_linked_to, edge_target(*edge));
                add_node(self, edge_target(*edge));
            }
        }
    }
}

/* A list with links in one direction may be entered in its middle. Returns whether any nodes lie
 * before those that are known. */
static bool search_back(struct structure *self, const uint64_t *is_unreachable)
{
    const struct graph *graph = self->tree->graph;
    uint32_t kind = kind_of(graph, vec_at(&self->nodes, 0));
    size_t known = self->nodes.len;
    for (uint32_t source = 0; source < graph->count; source++) {
        if (bits_has(self->has, source) || kind_of(graph, source) != kind ||
            bits_has(is_unreachable, source))
            continue;
        graph_each_edge (edge, graph, source) {
            uint32_t target = edge_target(*edge);
            if (!bits_has(self->has, target) || bits_has(self->is_linked_to, target) ||
                graph->owner[target] == source || edge_strength(*edge) == EDGE_DOUBTFUL ||
                !links_has(&self->links, source, target))
                continue;
            for (uint32_t node = source;
                 node < graph->count && kind_of(graph, node) == kind && !bits_has(self->has, node);
                 node = graph->owner[node])
                add_node(self, node);
        }
    }
    follow_links(self);
    return self->nodes.len > known;
}

/* All the words of one variable are one owner. */
static uint32_t holder_of(const struct graph *graph, uint32_t node)
{
    const struct root *root = graph_root_of(graph, node);
    return root ? graph->count + root->name : graph->owner[node];
}

static bool lies_below(const struct structure *self, uint32_t owner)
{
    const struct graph *graph = self->tree->graph;
    for (; owner < graph->count; owner = graph->owner[owner])
        if (bits_has(self->has, owner))
            return true;
    return false;
}

static size_t count_links(struct structure *self, uint32_t node)
{
    size_t count = 0;
    graph_each_edge (edge, self->tree->graph, node)
        count += is_link(self, node, *edge);
    return count;
}

/* Scores what speaks for the holder of this piece as the header. The first node of a list with
 * links in one direction weighs the most, since the whole list cannot be reached from any other. */
static unsigned score(struct structure *self, uint32_t piece, size_t usual_links)
{
    enum { AT_FIRST_NODE = 16, HAS_LENGTH = 8, AT_AN_END = 2, HAS_PIECE = 1 };
    const struct graph *graph = self->tree->graph;
    uint64_t length = self->nodes.len;
    unsigned points =
        counter_nearest(graph, graph->owner[piece], length) == length ? HAS_LENGTH : 0;
    vec_each (other, &self->pieces) {
        if (holder_of(graph, *other) != holder_of(graph, piece))
            continue;
        points += bits_has(self->is_linked_to, *other) ? HAS_PIECE : AT_FIRST_NODE;
        points += count_links(self, *other) < usual_links ? AT_AN_END : 0;
    }
    return points;
}

static uint32_t choose_header(struct structure *self)
{
    const struct graph *graph = self->tree->graph;
    size_t sampled = MIN(self->nodes.len, NODES_SAMPLED), links = 0;
    for (size_t i = 0; i < sampled; i++)
        links += count_links(self, self->nodes.at[i * self->nodes.len / sampled]);
    uint32_t best = NONE;
    unsigned most = 0;
    vec_each (piece, &self->pieces) {
        unsigned points = lies_below(self, graph->owner[*piece])
                              ? 0
                              : score(self, *piece, (links + sampled / 2) / MAX(sampled, 1));
        best = points > most ? *piece : best;
        most = MAX(most, points);
    }
    return best == NONE ? NONE : holder_of(graph, best);
}

/* Returns whether any node has a new owner. */
static bool hand_over(struct structure *self, uint32_t header)
{
    struct graph *graph = self->tree->graph;
    AUTO_VEC u32_vec queue = {0};
    AUTO_FREE uint64_t *is_taken = bits_new(graph->count);
    vec_each (piece, &self->pieces)
        if (holder_of(graph, *piece) == header && bits_add(is_taken, *piece))
            vec_push(&queue, *piece);
    bool has_changed = false;
    for (size_t i = 0; i < queue.len; i++) {
        uint32_t node = queue.at[i];
        graph_each_edge (edge, graph, node) {
            uint32_t target = edge_target(*edge);
            if (!is_link(self, node, *edge) || !bits_add(is_taken, target))
                continue;
            has_changed |= graph->owner[target] != node;
            owners_change(graph, target, node);
            vec_push(&queue, target);
        }
    }
    return has_changed;
}

static bool settle_level(struct tree *tree, const struct level *level,
                         const uint64_t *is_unreachable)
{
    const struct graph *graph = tree->graph;
    CLEANUP(structure_close) struct structure self = {.tree = tree};
    links_open(&self.links, tree, &(u32_vec){level->objects.at, level->entries, level->entries});
    if (!links_exist(&self.links))
        return false;
    self.has = bits_new(graph->count);
    self.is_linked_to = bits_new(graph->count);
    vec_each (node, &level->objects)
        add_node(&self, *node);
    follow_links(&self);
    for (int i = 0; i < MAX_SEARCHES_BACK && search_back(&self, is_unreachable);)
        i++;
    if (self.nodes.len == level->objects.len || self.nodes.len < MIN_MANY)
        return false;
    vec_each (node, &self.nodes)
        if (graph->owner[*node] >= graph->count || !bits_has(self.has, graph->owner[*node]))
            vec_push(&self.pieces, *node);
    uint32_t header = self.pieces.len <= MAX_PIECES ? choose_header(&self) : NONE;
    return header != NONE && hand_over(&self, header);
}

bool headers_settle(struct tree *tree, const struct chain *chain)
{
    const struct graph *graph = tree->graph;
    AUTO_FREE uint64_t *is_unreachable = bits_new(graph->count);
    for (uint32_t i = graph->reached; i < graph->count; i++)
        bits_add(is_unreachable, graph->order[i]);
    for (size_t i = chain->many + 1; chain->root_name != NONE && i--;) {
        const struct level *level = &vec_at(&chain->levels, i);
        bool is_container =
            graph_type_info(graph, level->objects.at[0])->evidence == EVIDENCE_CONTAINER;
        if (!level->is_outlier && !level->is_in_array && !is_container &&
            level->entries <= MAX_ENTRIES && settle_level(tree, level, is_unreachable))
            return true;
    }
    return false;
}
