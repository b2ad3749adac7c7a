/* Runs whatever a target allows. A part that fails costs the others nothing. */
#pragma once

#include "report/report_data.h"
#include "snapshot/snapshot.h"
#include "view/view.h"

struct report_request {
    const struct view *view;
    bool shows_contents;
    const char *why_no_graph; /* null unless the graph is to be left out */
    struct capture pauses;    /* only its stops and pause are set, to those of all the parts */
};

/* False if nothing can be said of the memory. The findings need freeing even so, and must not move.
 */
bool report_build(struct report_request *report_request, struct session *session,
                  struct findings *findings, struct error *error);
