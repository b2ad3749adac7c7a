#include "report/holders.h"

#include "cli/commands.h"
#include "cli/export.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "graph/holders.h"
#include "graph/trace.h"
#include "graph/typing/contents.h"
#include "report/assemble.h"
#include "report/trace.h"

static enum status write_trace(struct output *output, const struct options *options,
                               struct input *input, struct heap_graph *heap_graph,
                               const struct paths *paths)
{
    CLEANUP(trace_free) struct trace trace;
    trace_object(&trace, assemble_address(&input->session, &heap_graph->snapshot, options->address),
                 paths, &heap_graph->origins);
    if (options->shows_contents && trace.path.len)
        trace.contents =
            intern_take(&trace.strings, contents_describe(paths->graph, options->address));
    AUTO_DOCUMENT struct document *document = document_new();
    trace_document(document, &trace, &heap_graph->notes, &options->view);
    return output_document(output, document, &heap_graph->notes);
}

static enum status write_paths(struct output *output, const struct options *options,
                               struct profile *profile, struct heap_graph *heap_graph,
                               const struct paths *paths)
{
    /* The patterns are for the stacks of allocations, which the profile of paths no longer has. */
    struct options plain = *options;
    plain.view.focus = plain.view.skip = NULL;
    heap_graph_holders(heap_graph, paths, options->view.focus, profile);
    if (!output_wants_report(output))
        return output_profile(output, &plain, profile);

    CLEANUP(holders_free) struct holders holders;
    CLEANUP(dominators_close) struct dominators dominators;
    dominators_open(&dominators, paths);
    holders_rank(&holders, paths, &dominators, &heap_graph->origins);
    struct error error;
    if (!view_apply(&plain.view, profile, &error))
        return report_failure(&error);
    AUTO_DOCUMENT struct document *document = document_new();
    holders_document(document, &holders, profile, &plain.view);
    return output_document(output, document, &profile->notes);
}

static enum status rank_holders(struct output *output, const struct options *options,
                                struct input *input, struct heap_graph *heap_graph)
{
    if (output->format->id == FORMAT_HEAPSNAPSHOT)
        return export_objects(output, heap_graph);
    CLEANUP(paths_close) struct paths paths;
    paths_open(&paths, &heap_graph->graph);
    return options->has_address ? write_trace(output, options, input, heap_graph, &paths)
                                : write_paths(output, options, &input->profile, heap_graph, &paths);
}

enum status command_holders(const struct options *options, struct binary_cache *binaries)
{
    if (options->shows_contents && !options->has_address)
        return usage_error(options->command, "--show-contents needs --address here; 'heapinspect "
                                             "types' shows examples of each type");
    return export_heap_graph(options, binaries, rank_holders);
}
