/* Decides whether a graph's arrays lie in memory or in temporary files. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct budget {
    uint64_t objects, spans;
    uint64_t memory; /* what was available at the start */
    uint64_t max_edges;
};

/* Finds room for a graph with the usual number of edges. It fails if neither the memory nor a disk
 * has that, and needs budget_close even then. */
bool budget_open(struct budget *budget, uint64_t objects, uint64_t spans, struct error *error);

/* Raises `max_edges` to at least `edges`, or fails. */
bool budget_raise(struct budget *budget, uint64_t edges, struct error *error);
void budget_close(struct budget *budget);
