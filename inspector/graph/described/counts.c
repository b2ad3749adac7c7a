/* Judges the described objects that no root reaches, by their counts of references.
 *
 * If other such objects account for all of an object's count, it is garbage, which the collector
 * will free. If they do not, a reference to it was lost. But native code keeps a few objects on
 * purpose, by pointers that we cannot see, so only a large group of those is called a leak. */
#include "graph/described/described.h"

struct group_total {
    uint64_t objects, bytes;
};

struct judge {
    struct graph *graph;
    const uint64_t *reached;
    uint64_t *is_covered; /* A set of what is reached, or lies behind an object that is judged. */
    uint32_t *incoming; /* Of each object: the references to it from those that are not reached. */
    u32_vec stack;
};

static void count_edges(struct judge *self, const uint32_t *edges, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (edge_strength(edges[i]) != EDGE_DOUBTFUL &&
            !bits_has(self->reached, edge_target(edges[i])))
            self->incoming[edge_target(edges[i])]++;
}

/* The graph's edges leave out repeats, and an object's references to itself. */
static void count_incoming(struct judge *self)
{
    const struct graph *graph = self->graph;
    CLEANUP(scanner_close) struct scanner scanner;
    scanner_open(&scanner, &graph->index, graph->memory, &graph->runtimes);
    scanner.guessed_stale = graph->stale.guessed.len ? &graph->stale.guessed : NULL;
    index_each (each, &graph->index) {
        uint32_t object = each.slot.object, first = graph->first_edge[object];
        if (bits_has(self->reached, object))
            continue;
        if (!graph_type_info(graph, object)->kind) {
            count_edges(self, graph->edges + first, graph->first_edge[object + 1] - first);
            continue;
        }
        scanner.edges.len = scanner.places.len = 0;
        described_scan(graph, &scanner, each.slot, span_end(each.slot.span), true);
        count_edges(self, scanner.edges.at, scanner.edges.len);
    }
}

/* Returns the bytes that were not yet covered. */
static uint64_t cover(struct judge *self, uint32_t top)
{
    const struct graph *graph = self->graph;
    uint64_t bytes = 0;
    if (bits_add(self->is_covered, top))
        vec_push(&self->stack, top);
    while (self->stack.len) {
        uint32_t object = self->stack.at[--self->stack.len];
        bytes += graph_size(graph, object);
        graph_each_edge (edge, graph, object)
            if (edge_strength(*edge) != EDGE_DOUBTFUL &&
                bits_add(self->is_covered, edge_target(*edge)))
                vec_push(&self->stack, edge_target(*edge));
    }
    return bytes;
}

static void add_root(struct graph *graph, uint32_t object, uint32_t name, bool is_doubtful)
{
    vec_push(&graph->roots, {0, edge_make(object, is_doubtful ? EDGE_DOUBTFUL : EDGE_START), name,
                             NONE, 0, is_doubtful ? ROOT_DOUBTFUL : ROOT_MAPPING});
}

static uint32_t add_name(struct graph *graph, const char *text)
{
    uint32_t name = root_names_add(&graph->root_names, STORAGE_OTHER, text, NULL);
    vec_at(&graph->root_names.list, name).is_of_runtime = true;
    return name;
}

/* Returns a new vector of the objects whose count is too high. */
static u32_vec find_heads(struct judge *self)
{
    struct graph *graph = self->graph;
    const struct described *described = graph->described;
    uint32_t immortal = add_name(graph, "[what the interpreter never frees]");
    u32_vec heads = {0};
    index_each (each, &graph->index) {
        uint32_t object = each.slot.object;
        struct range block = {each.slot.start, each.slot.start + each.slot.size};
        struct object_description found;
        if (bits_has(self->reached, object) || !is_described(graph, object) ||
            !described->rules->describe(described->reader, block, NULL, &found))
            continue;
        if (found.count == COUNT_IMMORTAL) {
            add_root(graph, object, immortal, false);
            cover(self, object);
        } else if (found.count > self->incoming[object]) {
            vec_push(&heads, object);
        }
    }
    return heads;
}

static void doubt_small_groups(struct judge *self, const u32_vec *heads)
{
    struct graph *graph = self->graph;
    AUTO_FREE struct group_total *totals =
        alloc_zeroed(graph->classes.names.entries.len, sizeof *totals);
    vec_each (head, heads) {
        struct group_total *total = &totals[graph_class(graph, *head)->name];
        total->objects++;
        total->bytes += cover(self, *head);
    }
    uint32_t name = add_name(graph, "[a count of references]");
    vec_each (head, heads) {
        struct group_total total = totals[graph_class(graph, *head)->name];
        if (total.objects < MIN_OBJECTS_OF_LEAK && total.bytes < MIN_BYTES_OF_LEAK) {
            add_root(graph, *head, name, true);
            graph->has_doubted_counts = true;
        }
    }
}

/* A cycle is named after the object at which it is entered, so a telling one goes first. */
static void add_garbage(struct judge *self)
{
    struct graph *graph = self->graph;
    uint32_t name = add_name(graph, "[garbage that waits for the collector]");
    vec_at(&graph->root_names.list, name).is_garbage = true;
    for (int wants_telling = 1; wants_telling >= 0; wants_telling--) {
        for (uint32_t object = 0; object < graph->count; object++) {
            if (bits_has(self->is_covered, object) || !is_described(graph, object) ||
                (wants_telling && !graph_type_info(graph, object)->kind->is_telling))
                continue;
            add_root(graph, object, name, false);
            cover(self, object);
        }
    }
}

void described_judge_unreached(struct graph *graph, const uint64_t *reached)
{
    struct judge self = {graph,
                         reached,
                         bits_new(graph->count),
                         alloc_zeroed(graph->count, sizeof *self.incoming),
                         {0}};
    memcpy(self.is_covered, reached, (graph->count / 64 + 1) * sizeof *reached);
    count_incoming(&self);
    AUTO_VEC u32_vec heads = find_heads(&self);
    doubt_small_groups(&self, &heads);
    /* What a lost native block refers to is lost with it. */
    for (uint32_t object = 0; object < graph->count; object++)
        if (!bits_has(self.is_covered, object) && !is_described(graph, object) &&
            !self.incoming[object])
            cover(&self, object);
    add_garbage(&self);
    uint32_t name = add_name(graph, "[a number that has its address]");
    vec_each (object, &graph->described->numbered)
        if (!bits_has(reached, *object) && !graph_type_info(graph, *object)->kind)
            add_root(graph, *object, name, true);
    alloc_free(self.is_covered);
    alloc_free(self.incoming);
    vec_free(&self.stack);
}
