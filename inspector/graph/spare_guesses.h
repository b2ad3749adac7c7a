/* Where no type is known, the words around a pointer may still look like a vector or a string, and
 * so suggest how much of the buffer is in use. The scan collects such hints. They can be weighed
 * only once all edges are known, so this step weakens edges that the scan has already made. */
#pragma once

#include "graph/graph.h"

/* Treats the words beyond the used part of each buffer as guessed stale. `hints` has one for each
 * object. A buffer is left alone if a type says more of it, or if several pointers lead to its
 * start. */
void spare_guesses_apply(struct graph *graph, const buffer_hint *hints);
