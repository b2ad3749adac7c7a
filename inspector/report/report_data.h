/* All that can be learned of one target. */
#pragma once

#include "death/death.h"
#include "graph/holdings.h"
#include "report/memory_summary.h"
#include "suspects/suspects_data.h"

struct report_data {
    bool has_census, has_stacks, has_graph, has_threads;
    bool shows_contents; /* the user has asked for them */
    struct memory_summary summary;
    struct profile stacks, threads;
    struct profile paths; /* this and the next three are of the graph */
    struct holders holders;
    struct type_groups types;
    struct leaks leaks;
    struct excerpt excerpt; /* only for a page */
    char *input;            /* the words that name the target in a command */
    struct suspects suspects;
    struct death death;
    struct heap_check check;
    finding_vec findings; /* the weightiest first */
    text_vec unknowns;    /* what could not be learned, and what to do about it */
    note_vec notes;       /* of all the parts */
};

void report_data_free(struct report_data *data);
