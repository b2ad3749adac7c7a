
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "graph/annotate.h"
#include "report/census.h"

enum status command_arenas(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, false);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(census_free) struct census census;
    struct error error;
    if (!input_memory_summary(&input, options, binaries, &census, &error))
        return report_failure(&error);
    if (!output_is(&output, "text") && !output_is(&output, "json")) {
        if (census.is_unread && !fail(&error,
                                      "the allocator is %s, which cannot be read; leave out -o and "
                                      "-f for the table of mappings",
                                      census.allocator))
            return report_failure(&error);
        census_to_profile(&census, &input.profile);
        input.profile.time_nanos = input.session.target->time_nanos;
        input.profile.run = input.session.target->run;
        return output_profile(&output, options, &input.profile);
    }
    CLEANUP(heap_graph_free) struct heap_graph heap_graph = {0};
    bool has_types = !census.is_unread &&
                     input_graph_unpaused(&input, options, &census, &heap_graph, &census.notes);
    for (struct census *each = &census; has_types && each; each = each->next)
        census_add_types(each, &heap_graph.graph);
    if (output_is(&output, "json"))
        census_write_json(&census, output.stream);
    else
        census_write_text(&census, &options->view, output.style, output.stream);
    return output_finish(&output, &census.notes);
}
