
#include "report/arenas.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "graph/annotate.h"
#include "report/census_profile.h"

static enum status write_as_profile(struct output *output, const struct options *options,
                                    struct input *input, const struct memory_summary *summary)
{
    if (summary->unread_allocator) {
        say("the allocator is %s, which cannot be read; leave out -o and -f for the table of "
            "mappings",
            summary->unread_allocator);
        return STATUS_FAILED;
    }
    census_to_profile(summary, &input->profile);
    input->profile.time_nanos = input->session.target->time_nanos;
    input->profile.run = input->session.target->run;
    return output_profile(output, options, &input->profile);
}

enum status command_arenas(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, false);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(memory_summary_free) struct memory_summary summary = {0};
    struct error error;
    if (!input_open_target(&input, options, binaries, &error) ||
        !input_memory_summary(&input, options, &summary, &error))
        return report_failure(&error);
    if (!output_wants_report(&output))
        return write_as_profile(&output, options, &input, &summary);

    CLEANUP(heap_graph_free) struct heap_graph heap_graph;
    if (input_graph_for_types(&input, options, &summary, &heap_graph, &summary.notes))
        vec_each (heap, &summary.heaps)
            census_add_types(heap, &heap_graph.graph);
    AUTO_DOCUMENT struct document *document = document_new();
    arenas_document(document, &summary, &options->view);
    return output_document(&output, document, &summary.notes);
}
