/* Gives objects their types, outward from the variables that DWARF knows and from vtables. */
#pragma once

#include "graph/typing/provisional.h"
#include "graph/typing/typed_roots.h"

/* This comes between the roots and the edges. It changes the graph's classes, fills its stale
 * words, and removes the roots that are proved stale. `typing` starts as zeros, and needs
 * typing_free. It fails if a type that the user gave does not exist. */
bool typing_run(struct typing *typing, struct graph *graph, struct typed_roots *roots,
                const name_vec *given, struct error *error);

/* This comes after the owners. An object that went to another holder than its type came from loses
 * the name of the field. */
void typing_finish(const struct typing *typing, struct graph *graph);
