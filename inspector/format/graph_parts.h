/* What the reports on a graph have in common. */
#pragma once

#include "format/json_writer.h"
#include "format/table.h"
#include "model/holdings.h"

/* The key "examples", and "contents" beside it if they were asked for. */
void examples_write_json(struct json *json, const struct examples *examples);
/* Prints nothing unless their contents were asked for. */
void examples_print(const char *title, const struct examples *examples, struct medium medium,
                    FILE *out);

/* The key "allocators". */
void totals_write_json(struct json *json, const struct allocator_totals *totals);
