#include "graph/graph.h"

#include "base/room.h"
#include "base/text.h"
#include "graph/edges.h"
#include "graph/losses.h"
#include "graph/owners.h"
#include "graph/roots.h"
#include "heap/allocator.h"

/* Its kind, first edge, owner, place in the order, path, dominators and thread, and some to spare.
 */
enum { BYTES_FOR_AN_OBJECT = 32, BYTES_FOR_A_SPAN = 64 };

static void assign_kinds(struct graph *graph)
{
    CLEANUP(map_free) struct map kind_of_size = {0};
    graph->kind = alloc_zeroed(graph->count, sizeof *graph->kind);
    for (const struct indexed_span *span = graph->index.spans.at; span->slots; span++) {
        uint32_t *kind = map_at(&kind_of_size, span->size);
        if (*kind == NONE) {
            *kind = (uint32_t)graph->sizes.len;
            vec_push(&graph->sizes, span->size);
        }
        for (uint32_t i = index_first_of(&graph->index, span);
             i < index_first_of(&graph->index, span + 1); i++)
            graph->kind[i] = *kind;
    }
}

static bool uses_vectors(const struct elf_file *file)
{
    struct bytes imports = elf_file_section(file, ".dynstr");
    return !file->has_code ||
           (imports.len && memmem(imports.at, imports.len, "_Znwm", sizeof "_Znwm")) ||
           elf_file_has_constant(file, "vector::");
}

/* In C++, a start, a last and an end are a vector. Elsewhere they are too rare to rule out chance.
 */
static bool has_cxx(const struct heap_scope *scope)
{
    vec_each (module, &scope->modules->list) {
        if (starts_with(path_base(module->path), "libstdc++") ||
            allocator_with_profiler()->profiler->frames.is_library(module->path))
            continue;
        const struct binary *binary =
            binary_cache_match(scope->binaries, scope->modules, module, NULL);
        if (binary ? uses_vectors(binary->file) : module->is_main)
            return true;
    }
    return false;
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
    uint64_t objects = 0, room = room_for_memory(), for_edges;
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
    assign_kinds(graph);
    AUTO_VEC u64_vec taken = roots_find(graph, source->heaps, &source->inventory->claimed);
    if (!edges_collect(graph, &taken, room - needed, source->progress, &for_edges))
        return refuse_for_room(objects, needed + for_edges, room, error);
    owners_assign(graph, has_cxx(source->scope), source->earlier);
    losses_note(graph);
    return true;
}

void graph_free(struct graph *graph)
{
    index_close(&graph->index);
    free(graph->kind);
    free(graph->first_edge);
    free(graph->edges);
    free(graph->owner);
    free(graph->order);
    vec_free(&graph->sizes);
    vec_free(&graph->roots);
    vec_free(&graph->absent_roots);
    vec_free(&graph->absent_objects);
    intern_free(&graph->root_names);
    notes_free(&graph->notes);
    *graph = (struct graph){0};
}
