#include "graph/doubts.h"

#include "base/ranges.h"
#include "base/sort.h"
#include "base/units.h"

struct doubter {
    struct graph *graph;
    const uint64_t *reached;
    uint64_t *is_doubted;
    struct scanner scanner;
};

static void doubt(struct doubter *self, uint32_t object, uint64_t address, const char *name)
{
    if (!bits_has(self->reached, object) && bits_add(self->is_doubted, object))
        vec_push(&self->graph->roots,
                 {address, edge_make(object, EDGE_DOUBTFUL),
                  root_names_add(&self->graph->root_names, STORAGE_OTHER, name, NULL), NONE, 0,
                  ROOT_DOUBTFUL});
}

static void doubt_targets(struct doubter *self, struct range words)
{
    struct scanner *scanner = &self->scanner;
    scanner->edges.len = scanner->places.len = 0;
    scan_range(scanner, words, NONE);
    for (size_t i = 0; i < scanner->edges.len; i++)
        doubt(self, edge_target(scanner->edges.at[i]), vec_at(&scanner->places, i),
              "[unused part of a container]");
}

/* Whether `source` is the container of the buffer. It may be two levels up, since a deque points
 * into the blocks that its map holds. */
static bool is_own_holder(const struct graph *graph, const uint32_t *claimants, uint32_t buffer,
                          uint32_t source)
{
    for (int level = 0; level < 2 && buffer < graph->count; level++) {
        buffer = claimants[buffer];
        if (buffer == source || (buffer != NONE && MIN(buffer, source) >= graph->count &&
                                 vec_at(&graph->roots, buffer - graph->count).name ==
                                     vec_at(&graph->roots, source - graph->count).name))
            return true;
    }
    return false;
}

static bool contests(const struct graph *graph, const struct typing *typing, uint32_t source,
                     uint32_t edge)
{
    return edge_strength(edge) != EDGE_DOUBTFUL &&
           bits_has(typing->has_proved_spare, edge_target(edge)) &&
           !is_own_holder(graph, typing->claimants, edge_target(edge), source);
}

/* Returns a new vector of the buffers with proved spare capacity that something besides their
 * container points into. That may be an iterator which is moving the elements, so the proof no
 * longer holds. */
static u64_vec list_contested(const struct graph *graph, const struct typing *typing)
{
    u64_vec buffers = {0};
    AUTO_FREE uint64_t *seen = bits_new(graph->count);
    for (uint32_t i = 0; i < graph->roots.len; i++) {
        uint32_t edge = graph->roots.at[i].edge;
        if (contests(graph, typing, graph->count + i, edge) && bits_add(seen, edge_target(edge)))
            vec_push(&buffers, edge_target(edge));
    }
    for (uint32_t object = 0; object < graph->count; object++)
        graph_each_edge (edge, graph, object)
            if (contests(graph, typing, object, *edge) && bits_add(seen, edge_target(*edge)))
                vec_push(&buffers, edge_target(*edge));
    return buffers;
}

static void doubt_contested_buffers(struct doubter *self, const struct typing *typing)
{
    const range_vec *proved = &self->graph->stale.proved;
    AUTO_VEC u64_vec contested = list_contested(self->graph, typing);

    vec_each (buffer, &contested) {
        struct range range = index_range(&self->graph->index, (uint32_t)*buffer);
        for (size_t i = vec_rank(proved, end, range.start);
             i < proved->len && proved->at[i].start < range.end; i++)
            doubt_targets(self, (struct range){MAX(proved->at[i].start, range.start),
                                               MIN(proved->at[i].end, range.end)});
    }
}

/* A pointer just past an object makes an edge only where no other object starts. But if the object
 * is a header before an empty value, that is how its owner points at it, even if another does start
 * there. */
static void doubt_empty_boxes(struct doubter *self)
{
    const struct graph *graph = self->graph;
    for (uint32_t object = 0; object + 1 < graph->count; object++) {
        if (bits_has(self->reached, object) || graph_size(graph, object) > MAX_HEADER_ONLY_SIZE)
            continue;
        struct range range = index_range(&graph->index, object);
        if (index_find(&graph->index, range.end).object != NONE &&
            runtimes_is_header_only(graph->memory, range))
            doubt(self, object, 0, "[pointer just past it]");
    }
}

/* Where the child of a fork has used the stack of a vanished thread again, nothing leads to that
 * thread's cache any more. Its objects are then free, and not lost. */
static void doubt_orphaned_caches(struct doubter *self)
{
    const struct graph *graph = self->graph;
    if (!graph->index.caches.len || !graph->scope || !graph->scope->target->is_forked)
        return;
    uint64_t size = graph->index.caches.at->end - graph->index.caches.at->start;
    for (uint32_t object = 0; object < graph->count; object++)
        if (graph_size(graph, object) == size)
            doubt(self, object, 0, "[cache of a vanished thread]");
}

void doubts_add_roots(struct graph *graph, const struct typing *typing, const uint64_t *reached)
{
    struct doubter self = {graph, reached, bits_new(graph->count), {0}};
    scanner_open(&self.scanner, &graph->index, graph->memory, &graph->runtimes);
    self.scanner.memory = *graph->memory;
    self.scanner.keeps_places = true;
    if (graph->stale.proved.len && typing->has_proved_spare)
        doubt_contested_buffers(&self, typing);
    doubt_empty_boxes(&self);
    doubt_orphaned_caches(&self);
    scanner_close(&self.scanner);
    alloc_free(self.is_doubted);
}
