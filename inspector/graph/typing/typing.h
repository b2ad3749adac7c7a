/* Gives objects their types, outward from the variables that DWARF knows and from vtables. */
#pragma once

#include "graph/typing/provisional.h"
#include "graph/typing/typed_roots.h"

/* Comes between the roots and the edges. It changes the graph's kinds and its dead words, and takes
 * the weak pointers from its roots. Fails if a type that the user gave does not exist. */
bool typing_run(struct typing *typing, struct graph *graph, struct typed_roots *roots,
                const name_vec *given, struct error *error);

/* Comes after the owners. An object that went to another holder loses the name of the field. */
void typing_finish(const struct typing *typing, struct graph *graph);
