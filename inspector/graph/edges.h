#pragma once

#include "graph/graph.h"

/* Scans every object, on all processors. `taken` may list objects whose content is a root already,
 * sorted. False if the edges need more than `room` bytes, of which `needed` is then an estimate. */
bool edges_collect(struct graph *graph, const u64_vec *taken, uint64_t room,
                   progress_function *progress, uint64_t *needed);
