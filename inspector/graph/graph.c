#include "graph/graph.h"

#include "base/available_memory.h"
#include "base/bits.h"
#include "base/text.h"
#include "graph/edges.h"
#include "graph/losses.h"
#include "graph/owners.h"
#include "graph/roots.h"
#include "graph/typing/images.h"
#include "graph/typing/typing.h"

/* Its kind, first edge, claimant, owner, place in the order, path, dominators and thread. */
enum { BYTES_FOR_AN_OBJECT = 32, BYTES_FOR_A_SPAN = 64 };

static void assign_kinds(struct graph *graph)
{
    graph->kind = alloc_full_table(graph->count, sizeof *graph->kind);
    uint64_t size = 0;
    uint32_t kind = 0;
    index_each (each, &graph->index) {
        kind = each.slot.size == size ? kind : kinds_of_size(&graph->kinds, each.slot.size);
        size = each.slot.size;
        graph->kind[each.slot.object] = kind;
    }
}

static void forget_links(struct graph *graph)
{
    free(graph->first_edge);
    free(graph->edges);
    free(graph->owner);
    free(graph->order);
    graph->first_edge = graph->edges = graph->owner = graph->order = NULL;
    graph->absent_objects.len = 0;
}

static void add_up_allocators(struct graph *graph)
{
    AUTO_FREE uint64_t *is_lost = bits_new(graph->count);
    struct allocator_total *totals = graph->allocators.at;
    for (uint32_t i = graph->lost; i < graph->count; i++)
        bits_add(is_lost, graph->order[i]);
    index_each (each, &graph->index) {
        struct allocator_total *total = &totals[each.slot.span->allocator % MAX_ALLOCATORS];
        bool lost = bits_has(is_lost, each.slot.object);
        *total = (struct allocator_total){NULL, total->objects + 1, total->bytes + each.slot.size,
                                          total->lost_objects + lost,
                                          total->lost_bytes + lost * each.slot.size};
    }
    size_t count = MIN(graph->index.allocators.len, MAX_ALLOCATORS);
    for (struct allocator_total *total = totals; total < totals + count; total++) {
        total->name = graph->index.allocators.at[total - totals];
        if (count > 1)
            notes_add(&graph->notes, NOTE_ALLOCATORS, "%s: %s in %s object%s, of which %s is lost",
                      total->name, human_bytes((double)total->bytes).text,
                      human_count((double)total->objects).text, plural(total->objects),
                      human_bytes((double)total->lost_bytes).text);
    }
}

static bool refuse_for_room(uint64_t objects, uint64_t needed, uint64_t room, struct error *error)
{
    return fail(error,
                "the graph of these %s objects needs about %s of memory, and only %s is available; "
                "use a larger machine, or 'heapinspect arenas', which needs little",
                human_count((double)objects).text, human_bytes((double)needed).text,
                human_bytes((double)room).text);
}

bool graph_build(struct graph *graph, const struct graph_source *source, struct error *error)
{
    *graph = (struct graph){.scope = source->scope, .memory = source->memory};
    uint64_t objects = 0, room = available_memory(), for_edges;
    vec_each (word, &source->inventory->live)
        objects += (uint64_t)__builtin_popcountll(*word);
    uint64_t needed =
        objects * BYTES_FOR_AN_OBJECT + source->inventory->spans.len * BYTES_FOR_A_SPAN;
    if (needed > room)
        return refuse_for_room(objects, needed, room, error);
    if (!index_open(&graph->index, source->inventory, error))
        return false;
    graph->count = graph->index.count;
    graph->runs_python = modules_include_python(source->scope->modules);
    notes_copy(&graph->notes, &source->inventory->notes);
    graph->has_cxx = images_have_cxx(source->scope);
    graph->types = type_table_open();
    kinds_open(&graph->kinds);
    assign_kinds(graph);
    CLEANUP(typed_roots_free) struct typed_roots typed = {0};
    CLEANUP(typing_free) struct typing typing = {0};
    AUTO_VEC u64_vec taken = roots_find(graph, source->heaps, source->inventory, &typed);
    graph->has_typed_roots = typed.list.len;
    if (!typing_run(&typing, graph, &typed, source->given_types, error))
        return false;
    for (size_t roots = graph->roots.len, pass = 0;
         !pass || (pass == 1 && loans_call_lost(&typing, graph)); pass++) {
        forget_links(graph);
        graph->roots.len = roots;
        if (!edges_collect(graph, &taken, room - needed, source->progress, &for_edges))
            return refuse_for_room(objects, needed + for_edges, room, error);
        owners_assign(graph, &typing, source->earlier);
    }
    typing_finish(&typing, graph);
    losses_note(graph, &source->inventory->claimed);
    return true;
}

void graph_finish(struct graph *graph, const char *doubt)
{
    graph->doubt = doubt ? doubt : graph->doubt;
    if (graph->doubt)
        owners_doubt_until(graph, graph->count);
    add_up_allocators(graph);
}

void graph_free(struct graph *graph)
{
    index_close(&graph->index);
    free(graph->kind);
    forget_links(graph);
    kinds_close(&graph->kinds);
    type_table_close(&graph->types);
    vec_free(&graph->dead);
    vec_free(&graph->frames);
    vec_free(&graph->roots);
    vec_free(&graph->absent_roots);
    vec_free(&graph->absent_objects);
    intern_free(&graph->root_names);
    notes_free(&graph->notes);
    *graph = (struct graph){0};
}
