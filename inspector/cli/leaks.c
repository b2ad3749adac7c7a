#include "report/leaks.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/export.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "graph/annotate.h"
#include "graph/leaks.h"

static enum status write_leaks(struct output *output, const struct options *options,
                               struct heap_graph *heap_graph, const struct leaks *leaks)
{
    if (output->format->id == FORMAT_HEAPSNAPSHOT)
        return export_objects(output, heap_graph);
    if (output_wants_report(output)) {
        AUTO_DOCUMENT struct document *document = document_new();
        leaks_document(document, leaks, &heap_graph->notes, &options->view);
        return output_document(output, document, &heap_graph->notes);
    }
    /* The groups are already those in focus. */
    struct options unfocused = *options;
    unfocused.view.focus = NULL;
    leaks_into_profile(leaks, &heap_graph->allocations);
    heap_graph_describe(heap_graph, &heap_graph->allocations);
    return output_profile(output, &unfocused, &heap_graph->allocations);
}

static enum status group_leaks(struct output *output, const struct options *options,
                               struct input *input, struct heap_graph *heap_graph)
{
    (void)input;
    CLEANUP(leaks_free) struct leaks leaks;
    leaks_group(&leaks, &heap_graph->graph, &heap_graph->origins, options->view.focus);
    if (options->view.focus)
        notes_add_fact(&heap_graph->notes, NOTE_FOCUS, "focus",
                       "only what matches --focus counts as lost");
    if (options->shows_contents)
        leaks_add_contents(&leaks, &heap_graph->graph, &options->view);
    leaks_add_caveats(&heap_graph->notes);
    enum status status = write_leaks(output, options, heap_graph, &leaks);
    if (status == STATUS_FAILED || !options->has_fail_above ||
        leaks.lost.bytes <= options->fail_above)
        return status;
    say("%s is lost, which is above the --fail-above limit of %s",
        human_bytes((double)leaks.lost.bytes).text, human_bytes((double)options->fail_above).text);
    return STATUS_EXCEEDED;
}

enum status command_leaks(const struct options *options, struct binary_cache *binaries)
{
    return export_heap_graph(options, binaries, group_leaks);
}
