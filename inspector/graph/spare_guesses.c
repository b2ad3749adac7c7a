#include "graph/spare_guesses.h"

#include "base/bits.h"
#include "base/sort.h"

/* The first bytes of any pointer or number would pass for a text that is shorter than
 * MIN_TEXT_LENGTH. A long text is checked only at its start. */
enum { MIN_TEXT_LENGTH = 8, MAX_TEXT_CHECKED_LEN = 4096 };

/* Returns a new set of the objects whose start several words point at. One of those may be a stale
 * copy of a container, which says nothing of how the buffer is used now. */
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

static bool has_guessed_words(const struct graph *graph, struct range object)
{
    const range_vec *guessed = &graph->stale.guessed;
    size_t first = vec_rank(guessed, end, object.start);
    return first < guessed->len && guessed->at[first].start < object.end;
}

/* Edges do not record their words, so the buffer is scanned again to count those of its used part.
 */
static size_t count_edges_before(struct scanner *scanner, struct slot slot, uint64_t end)
{
    scanner->edges.len = scanner->places.len = 0;
    scan_object(scanner, &slot, 0);
    size_t count = 0;
    for (size_t i = 0; i < scanner->edges.len && vec_at(&scanner->places, i) < end; i++)
        count += !i || scanner->edges.at[i] != scanner->edges.at[i - 1];
    return count;
}

static void weaken(struct graph *graph, struct scanner *scanner, uint32_t object,
                   enum buffer_content content, uint64_t used)
{
    struct range range = index_range(&graph->index, object);
    bool holds_text = content == BUFFER_OF_TEXT;
    if (has_guessed_words(graph, range) || (holds_text && !is_text(graph, range.start, used)))
        return;
    size_t kept = holds_text ? 0
                             : count_edges_before(scanner, index_find(&graph->index, range.start),
                                                  range.start + used);
    /* Text bears a hint out. Elements do not, so there an untrusted hint only makes an edge own
     * last. */
    enum edge_strength weak =
        holds_text || graph->runtimes.trusts_patterns ? EDGE_DOUBTFUL : EDGE_INTERIOR;
    for (size_t i = graph->first_edge[object] + kept; i < graph->first_edge[object + 1]; i++)
        graph->edges[i] =
            edge_make(edge_target(graph->edges[i]), MAX(edge_strength(graph->edges[i]), weak));
}

static bool has_known_length(const struct graph *graph, uint32_t object)
{
    const struct type_info *type_info = graph_type_info(graph, object);
    return type_info->used || type_info->evidence == EVIDENCE_CONTAINER;
}

void spare_guesses_apply(struct graph *graph, const buffer_hint *hints)
{
    AUTO_FREE uint64_t *contested = NULL;
    CLEANUP(scanner_close) struct scanner scanner;
    scanner_open(&scanner, &graph->index, graph->memory, &graph->runtimes);
    scanner.memory = *graph->memory;
    scanner.keeps_places = true;
    scanner.proved_stale = &graph->stale.proved;
    for (uint32_t object = 0; object < graph->count; object++) {
        uint32_t hint = hints[object], used = hint / BUFFER_CONTENTS;
        enum buffer_content content = hint % BUFFER_CONTENTS;
        if (!content || graph->first_edge[object] == graph->first_edge[object + 1] ||
            used >= graph_size(graph, object) || has_known_length(graph, object))
            continue;
        if (!contested)
            contested = find_contested(graph);
        if (!bits_has(contested, object))
            weaken(graph, &scanner, object, content, used);
    }
}
