/* All that can be learned of one target. */
#pragma once

#include "graph/holdings.h"
#include "report/memory_summary.h"

struct findings {
    bool has_census, has_stacks, has_graph, has_threads;
    struct memory_summary summary;
    struct profile stacks, threads;
    struct profile paths; /* this and the next three are of the graph */
    struct holders holders;
    struct type_groups types;
    struct leaks leaks;
    text_vec conclusions; /* the weightiest first */
    text_vec gaps;        /* what could not be learned, and what to do about it */
    note_vec notes;       /* of all the parts */
};

void findings_free(struct findings *findings);
