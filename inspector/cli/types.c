#include "report/types.h"

#include "cli/commands.h"
#include "cli/export.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "graph/annotate.h"
#include "graph/type_groups.h"

static enum status write_types(struct output *output, const struct options *options,
                               struct profile *profile, const struct heap_graph *heap_graph,
                               const struct type_groups *groups)
{
    if (output_wants_report(output)) {
        AUTO_DOCUMENT struct document *document = document_new();
        types_document(document, groups, &heap_graph->notes, &options->view);
        return output_document(output, document, &heap_graph->notes);
    }
    /* The groups are already those in focus, and a type has no wrappers to skip. */
    struct options plain = *options;
    plain.view.focus = plain.view.skip = NULL;
    profile_init_heap(profile, false, 0);
    heap_graph_describe(heap_graph, profile);
    type_groups_into_profile(groups, profile);
    return output_profile(output, &plain, profile);
}

static enum status rank_types(struct output *output, const struct options *options,
                              struct input *input, struct heap_graph *heap_graph)
{
    if (output->format->id == FORMAT_HEAPSNAPSHOT)
        return export_objects(output, heap_graph);
    CLEANUP(paths_close) struct paths paths;
    CLEANUP(type_groups_free) struct type_groups groups;
    paths_open(&paths, &heap_graph->graph);
    CLEANUP(dominators_close) struct dominators dominators;
    dominators_open(&dominators, &paths);
    type_groups_rank(&groups, &paths, &dominators, options->view.focus);
    if (options->shows_contents)
        type_groups_add_contents(&groups, &heap_graph->graph, &options->view);
    if (options->view.focus && groups.list.len)
        notes_add_fact(&heap_graph->notes, NOTE_FOCUS, "focus", "the types that match --focus");
    else if (options->view.focus)
        notes_add(
            &heap_graph->notes, NOTE_NOTHING_IN_FOCUS,
            "no type matches --focus; check the pattern against 'heapinspect types' without it");
    types_add_facts(&groups, &heap_graph->notes);
    return write_types(output, options, &input->profile, heap_graph, &groups);
}

enum status command_types(const struct options *options, struct binary_cache *binaries)
{
    return export_heap_graph(options, binaries, rank_types);
}
