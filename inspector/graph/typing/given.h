/* The types that the user gives for untyped fields, as FIELD=TYPE. */
#pragma once

#include "graph/graph.h"

struct given_type {
    const char *text;
    char *field;
    const struct type *type;
    bool is_array, is_met, is_used;
};

struct given_types {
    VEC(struct given_type) list;
    struct map of_field;
};

/* Looks up the type of each text in the DWARF. `texts` may be null, and must outlast `given`. It
 * fails if a type does not exist, and `given` needs closing even then. */
bool given_open(struct given_types *given, struct graph *graph, const name_vec *texts,
                struct error *error);
void given_close(struct given_types *given);

/* Returns the type that was given for a field, or null. `field` is a name in the graph's classes.
 */
struct given_type *given_find(struct given_types *given, const struct graph *graph, uint32_t field);

/* Adds a warning for each given type that had no effect. */
void given_note(const struct given_types *given, note_vec *notes);
