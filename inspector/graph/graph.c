#include "graph/graph.h"

#include <assert.h>

#include "base/bits.h"
#include "base/text.h"
#include "graph/described/described.h"
#include "graph/edges.h"
#include "graph/owners.h"

static void assign_classes(struct graph *graph)
{
    graph->class_of = alloc_full_table(graph->count, sizeof *graph->class_of);
    uint64_t size = 0;
    uint32_t class = 0;
    for (const struct indexed_span *span = graph->index.spans.at; span && span->slots; span++) {
        uint32_t first = index_first_of(&graph->index, span),
                 end = index_first_of(&graph->index, span + 1);
        if (!span->is_packed && first < end) {
            class = classes_of_size(&graph->classes, size = span->size);
            for (uint32_t object = first; object < end; object++)
                graph->class_of[object] = class;
            continue;
        }
        for (struct object_cursor each = index_cursor(&graph->index, span, span + 1);
             index_next(&each);) {
            if (each.slot.size != size)
                class = classes_of_size(&graph->classes, size = each.slot.size);
            graph->class_of[each.slot.object] = class;
        }
    }
}

static void add_up_allocators(struct graph *graph)
{
    AUTO_FREE uint64_t *is_lost = bits_new(graph->count);
    graph->allocators.len = 0;
    vec_each (name, &graph->index.allocators)
        vec_push(&graph->allocators, {.name = *name});
    if (!graph->allocators.len)
        return;
    for (uint32_t i = graph->lost; i < graph->count; i++)
        bits_add(is_lost, graph->order[i]);
    for (const struct indexed_span *span = graph->index.spans.at; span->slots; span++) {
        struct allocator_total *total = &vec_at(&graph->allocators, span->allocator);
        uint32_t last = index_first_of(&graph->index, span + 1);
        for (uint32_t first = index_first_of(&graph->index, span), end; first < last; first = end) {
            end = span->is_packed ? first + 1 : last;
            uint64_t size = graph_size(graph, first), lost = bits_count(is_lost, first, end);
            total->objects += end - first;
            total->bytes += (end - first) * size;
            total->lost_objects += lost;
            total->lost_bytes += lost * size;
        }
    }
    if (graph->allocators.len == 1)
        return;
    vec_each (total, &graph->allocators)
        notes_add(&graph->notes, NOTE_ALLOCATORS, "%s: %s in %s object%s, of which %s is lost",
                  total->name, human_bytes((double)total->bytes).text,
                  human_count((double)total->objects).text, plural(total->objects),
                  human_bytes((double)total->lost_bytes).text);
}

static void note_overlaps(struct graph *graph)
{
    notes_add(&graph->notes, NOTE_UNRECONCILED,
              "in %s place%s, from 0x%llx on, the allocators list objects that overlap others, and "
              "those objects are left out; the heap may be damaged, so see what 'heapinspect "
              "arenas' says",
              human_count((double)graph->index.overlaps).text, plural(graph->index.overlaps),
              (unsigned long long)graph->index.first_overlap);
}

/* The block of a nested heap is no object any more, but its header may hold the only pointer to
 * one. */
static void add_roots_in_blocks(struct graph *graph)
{
    CLEANUP(scanner_close) struct scanner scanner;
    scanner_open(&scanner, &graph->index, graph->memory, &graph->runtimes);
    scanner.keeps_places = true;
    vec_each (rest, &graph->index.block_rests)
        scan_range(&scanner, *rest, NONE);
    uint32_t name =
        root_names_add(&graph->root_names, STORAGE_OTHER, "[block of a nested heap]", NULL);
    for (size_t i = 0; i < scanner.edges.len; i++)
        vec_push(&graph->roots, {.address = vec_at(&scanner.places, i),
                                 .edge = scanner.edges.at[i],
                                 .name = name,
                                 .thread = NONE,
                                 .class = ROOT_MAPPING});
    vec_append(&graph->absent_roots, scanner.absent.at, scanner.absent.len);
}

bool graph_open(struct graph *graph, const struct memory *memory, const struct inventory *inventory,
                bool runs_on, struct error *error)
{
    *graph = (struct graph){.memory = memory, .runtimes = runtimes_detect(NULL)};
    uint64_t objects = 0;
    vec_each (word, &inventory->live)
        objects += (uint64_t)__builtin_popcountll(*word);
    if (!budget_open(&graph->budget, objects, inventory->spans.len, error) ||
        !index_open(&graph->index, inventory, error))
        return false;
    graph->count = graph->index.count;
    notes_copy(&graph->notes, &inventory->notes);
    if (graph->index.overlaps && !runs_on)
        note_overlaps(graph);
    classes_open(&graph->classes);
    assign_classes(graph);
    if (graph->index.block_rests.len)
        add_roots_in_blocks(graph);
    return true;
}

static uint32_t weakened_if_pooled(uint32_t edge, const uint64_t *is_pooled)
{
    return bits_has(is_pooled, edge_target(edge)) ? edge_make(edge_target(edge), EDGE_DOUBTFUL)
                                                  : edge;
}

/* A block stays for as long as its pool does, so no other pointer to it keeps it. */
static void leave_blocks_to_pools(struct graph *graph)
{
    AUTO_FREE uint64_t *is_pooled = NULL;
    vec_each (root, &graph->roots) {
        if (!vec_at(&graph->root_names.list, root->name).is_pool)
            continue;
        is_pooled = is_pooled ? is_pooled : bits_new(graph->count);
        bits_add(is_pooled, edge_target(root->edge));
    }
    if (!is_pooled)
        return;
    vec_each (root, &graph->roots)
        if (!graph->root_names.list.at[root->name].is_pool)
            root->edge = weakened_if_pooled(root->edge, is_pooled);
    for (uint32_t i = 0; i < graph->first_edge[graph->count]; i++)
        graph->edges[i] = weakened_if_pooled(graph->edges[i], is_pooled);
}

bool graph_link(struct graph *graph, const struct link_options *options, struct error *error)
{
    assert(!graph->edges);
    for (uint64_t expected; !edges_collect(graph, options, &expected);)
        if (!budget_raise(&graph->budget, expected, error))
            return false;
    leave_blocks_to_pools(graph);
    owners_assign(graph, options);
    return true;
}

void graph_finish(struct graph *graph, const char *doubt)
{
    graph->doubt = doubt ? doubt : graph->doubt;
    if (graph->doubt)
        owners_doubt_until(graph, graph->count);
    add_up_allocators(graph);
}

uint64_t *graph_count_by_class(const struct graph *graph)
{
    uint64_t *counts = alloc_zeroed(graph->classes.list.len, sizeof *counts);
    for (uint32_t object = 0; object < graph->count; object++)
        counts[graph->class_of[object]]++;
    return counts;
}

void graph_free(struct graph *graph)
{
    if (graph->described)
        described_close(graph);
    index_close(&graph->index);
    alloc_free(graph->class_of);
    alloc_free(graph->first_edge);
    alloc_free(graph->edges);
    alloc_free(graph->owner);
    alloc_free(graph->order);
    vec_free(&graph->former_owners);
    classes_close(&graph->classes);
    type_table_close(&graph->types);
    stale_words_free(&graph->stale);
    managed_heaps_free(&graph->managed);
    vec_free(&graph->stacks_in_use);
    vec_free(&graph->damage);
    vec_free(&graph->threads_in_allocator);
    vec_free(&graph->dangling);
    vec_free(&graph->roots);
    vec_free(&graph->absent_roots);
    vec_free(&graph->absent_objects);
    root_names_free(&graph->root_names);
    vec_free(&graph->allocators);
    notes_free(&graph->notes);
    budget_close(&graph->budget);
    *graph = (struct graph){0};
}
