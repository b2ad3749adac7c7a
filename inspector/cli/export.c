#include "cli/export.h"

#include "base/text.h"
#include "cli/messages.h"
#include "graph/subgraph.h"
#include "report/heapsnapshot.h"

enum status export_heap_graph(const struct options *options, struct binary_cache *binaries,
                              heap_graph_writer *write)
{
    /* The trace of one object, and the contents of objects, have no place in a profile. */
    bool needs_report = options->has_address || options->shows_contents;
    CLEANUP(output_close) struct output output;
    enum status status =
        output_open(&output, options, needs_report ? WRITES_REPORT : WRITES_ANY_FORMAT);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(heap_graph_free) struct heap_graph heap_graph = {0};
    struct error error;
    return input_open_target(&input, options, binaries, &error) &&
                   input_heap_graph(&input, options, &heap_graph, &error)
               ? write(&output, options, &input, &heap_graph)
               : report_failure(&error);
}

enum status export_objects(struct output *output, struct heap_graph *heap_graph)
{
    CLEANUP(paths_close) struct paths paths;
    CLEANUP(subgraph_free) struct subgraph subgraph;
    paths_open(&paths, &heap_graph->graph);
    subgraph_take(&subgraph, &paths);
    heapsnapshot_write(&subgraph, output->stream);
    if (subgraph.objects_left_out)
        say("this has the %s objects that hold most; the other %s are added up as '(smaller "
            "objects)'",
            human_count(MAX_OBJECTS_IN_SUBGRAPH).text,
            human_count((double)subgraph.objects_left_out).text);
    return output_finish(output, &heap_graph->notes);
}
