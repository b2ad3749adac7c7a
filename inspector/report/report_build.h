/* Collects all that `report` says. A part that cannot be had costs the others nothing. */
#pragma once

#include "report/heap_graph.h"
#include "report/report_data.h"

struct report_request {
    struct heap_graph_request graph; /* Its pause budget is for all the parts together. */
    const char *input;               /* The words that name the target in a command; or null. */
    bool shows_contents;             /* Add the contents of a few objects of each group. */
    bool is_for_page;                /* Take the excerpt of the graph that a page has. */
    const char *why_no_graph;        /* If this is set, the graph is left out for this reason. */
};

/* All parts are of one snapshot. Only if that is refused does each take a short one of its own.
 * Returns false if nothing can be said of the memory. The findings need freeing even so, and must
 * not move. */
bool report_build(const struct report_request *request, struct session *session,
                  struct report_data *data, struct error *error);
