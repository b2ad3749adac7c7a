/* The steps that lead from a real process to its graph. */
#include "graph/described/described.h"
#include "graph/roots/find.h"
#include "graph/typing/typing.h"
#include "graph/unreadable_ranges.h"

bool graph_build(struct graph *graph, const struct graph_source *source, struct error *error)
{
    if (!graph_open(graph, source->memory, source->inventory,
                    target_is_approximate(source->scope->target), error))
        return false;
    graph->scope = source->scope;
    vec_append(&graph->damage, source->inventory->damage.at, source->inventory->damage.len);
    graph->runtimes = runtimes_detect(source->scope);
    graph->types = type_table_open();
    described_open(graph);

    CLEANUP(typed_roots_free) struct typed_roots typed = {0};
    AUTO_VEC u64_vec root_objects = roots_find(graph, source->heaps, source->inventory, &typed);
    graph->has_typed_roots = typed.list.len;

    CLEANUP(typing_free) struct typing typing = {0};
    struct link_options options = {.typing = &typing,
                                   .root_objects = &root_objects,
                                   .earlier = source->earlier,
                                   .progress = source->progress};
    if (!typing_run(&typing, graph, &typed, source->given_types, error) ||
        !graph_link(graph, &options, error))
        return false;
    typing_finish(&typing, graph);
    if (graph->described)
        described_label(graph);
    unreadable_ranges_note(graph, &source->inventory->claimed);
    return true;
}
