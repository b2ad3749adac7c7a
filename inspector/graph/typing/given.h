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

/* They need closing even on failure. */
bool given_open(struct given_types *given, struct graph *graph, const name_vec *texts,
                struct error *error);
void given_close(struct given_types *given);

/* Null if there is none. `field` is a name of the graph's kinds. */
struct given_type *given_find(struct given_types *given, const struct graph *graph, uint32_t field);

/* Warns of those that had no effect. */
void given_note(const struct given_types *given, note_vec *notes);
