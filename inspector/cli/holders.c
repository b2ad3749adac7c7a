#include "report/holders.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/export.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "graph/holders.h"
#include "graph/query.h"
#include "graph/trace.h"
#include "graph/typing/contents.h"
#include "report/assemble.h"
#include "report/trace.h"

/* A name that could also be read as a hexadecimal number, such as `cafe`, is first tried as a name.
 * A variable with one target stands for that object, unless the user gave the variable's address.
 */
static bool find_subject(const struct graph *graph, const char *words, struct variable *variable,
                         uint64_t *address)
{
    *variable = variable_named(graph, words);
    if (variable->roots.len) {
        uint32_t target = variable_only_target(graph, variable);
        *address = target != NONE      ? index_range(&graph->index, target).start
                   : variable->address ? variable->address
                                       : graph->roots.at[variable->roots.at[0]].address;
        return true;
    }
    if (!parse_unsigned(words, 16, address))
        return false;
    if (graph_locate(graph, *address).object == NONE)
        *variable = variable_around(graph, *address);
    return true;
}

static enum status write_trace(struct output *output, const struct options *options,
                               struct input *input, struct heap_graph *heap_graph,
                               const struct paths *paths)
{
    struct variable variable;
    uint64_t address;
    if (!find_subject(paths->graph, options->subject, &variable, &address)) {
        say("'%s' is no hexadecimal address, and no variable of that name points into the heap; "
            "'heapinspect holders' lists the variables that do",
            options->subject);
        return STATUS_FAILED;
    }
    CLEANUP(trace_free) struct trace trace;
    trace_object(&trace, assemble_address(&input->session, &heap_graph->snapshot, address), paths,
                 &heap_graph->origins);
    if (variable.roots.len)
        trace_add_variable(&trace, paths, &variable);
    vec_free(&variable.roots);
    if (options->shows_contents && trace.path.len)
        trace.contents = intern_take(&trace.strings, contents_describe(paths->graph, address));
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
    holders_rank(&holders, paths, &dominators, &heap_graph->origins, options->view.focus);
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
