#include "graph/stale_edges.h"

#include "base/bits.h"

/* The first bytes of any pointer or number would pass for a shorter text. */
enum { MIN_TEXT_LENGTH = 8, MAX_TEXT_CHECKED_LEN = 4096 };

/* A new set. A container that is itself stale may name a buffer that is now another's. */
static uint64_t *find_contested(const struct graph *graph)
{
    AUTO_FREE uint64_t *seen = bits_new(graph->count);
    uint64_t *contested = bits_new(graph->count);
    vec_each (root, &graph->roots)
        if (edge_strength(root->edge) <= EDGE_SLACK && !bits_add(seen, edge_target(root->edge)))
            bits_add(contested, edge_target(root->edge));
    for (uint32_t i = 0; i < graph->first_edge[graph->count]; i++)
        if (edge_strength(graph->edges[i]) <= EDGE_SLACK &&
            !bits_add(seen, edge_target(graph->edges[i])))
            bits_add(contested, edge_target(graph->edges[i]));
    return contested;
}

static bool is_text(const struct graph *graph, uint64_t address, uint64_t length)
{
    char text[MAX_TEXT_CHECKED_LEN];
    size_t size = MIN(length + 1, sizeof text);
    return length >= MIN_TEXT_LENGTH && memory_read(graph->memory, address, text, size) &&
           strnlen(text, size) == MIN(length, size);
}

static void demote(struct graph *graph, struct scanner *scanner, uint32_t object,
                   enum buffer_kind kind, uint64_t used)
{
    struct range range = index_range(&graph->index, object);
    if (used >= range.end - range.start ||
        (kind == BUFFER_OF_STRING && !is_text(graph, range.start, used)))
        return;
    scanner->edges.len = 0;
    if (kind != BUFFER_OF_STRING)
        scan_object(scanner, index_find(&graph->index, range.start), 0);
    size_t kept = 0;
    for (size_t i = 0; i < scanner->edges.len && vec_at(&scanner->places, i) < range.start + used;
         i++)
        kept += !i || scanner->edges.at[i] != scanner->edges.at[i - 1];
    scanner->places.len = 0;
    enum edge_strength weak =
        kind == BUFFER_OF_VECTOR && !graph->has_cxx ? EDGE_INTERIOR : EDGE_DOUBTFUL;
    for (size_t i = graph->first_edge[object] + kept; i < graph->first_edge[object + 1]; i++)
        graph->edges[i] =
            edge_make(edge_target(graph->edges[i]), MAX(edge_strength(graph->edges[i]), weak));
}

static bool is_known_better(const struct graph *graph, uint32_t object)
{
    const struct type_info *type_info = graph_type_info(graph, object);
    return type_info->used || type_info->evidence == EVIDENCE_CONTAINER;
}

void stale_edges_demote(struct graph *graph, const struct spare_room *room)
{
    AUTO_FREE uint64_t *contested = NULL;
    CLEANUP(scanner_close) struct scanner scanner;
    scanner_open(&scanner, &graph->index, graph->memory);
    scanner.memory = *graph->memory;
    scanner.keeps_places = true;
    scanner.has_cxx = graph->has_cxx;
    scanner.dead = &graph->dead;
    for (uint32_t object = 0; object < graph->count; object++) {
        uint32_t note = room->of_object[object];
        enum buffer_kind kind = note % BUFFER_KINDS;
        if (!kind || graph->first_edge[object] == graph->first_edge[object + 1] ||
            note / BUFFER_KINDS >= graph_size(graph, object) || is_known_better(graph, object))
            continue;
        if (kind != BUFFER_OF_PYTHON_LIST && !contested)
            contested = find_contested(graph);
        if (kind == BUFFER_OF_PYTHON_LIST || !bits_has(contested, object))
            demote(graph, &scanner, object, kind, note / BUFFER_KINDS);
    }
}
