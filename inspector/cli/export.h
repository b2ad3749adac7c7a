/* What `holders`, `leaks` and `types` have in common. */
#pragma once

#include "cli/input.h"
#include "cli/output.h"
#include "report/heap_graph.h"

typedef enum status heap_graph_writer(struct output *output, const struct options *options,
                                      struct input *input, struct heap_graph *heap_graph);

/* Opens the output and the input, builds the graph, and hands them to `write`. */
enum status export_heap_graph(const struct options *options, struct binary_cache *binaries,
                              heap_graph_writer *write);

/* Writes the graph itself, in the output's format, and finishes. */
enum status export_objects(struct output *output, struct heap_graph *heap_graph);
