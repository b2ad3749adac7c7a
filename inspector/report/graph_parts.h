/* What the reports on a graph have in common. */
#pragma once

#include "graph/holdings.h"
#include "output/json_writer.h"
#include "output/table.h"

/* The key "examples", and "contents" beside it if they were asked for. */
void examples_write_json(struct json *json, const struct examples *examples);
/* Prints nothing unless their contents were asked for. */
void examples_print(const char *title, const struct examples *examples, struct output_style style,
                    FILE *out);

/* The key "allocators". */
void totals_write_json(struct json *json, const struct allocator_totals *totals);
