/* What `holders`, `leaks` and `types` have in common. */
#pragma once

#include "cli/input.h"
#include "cli/output.h"
#include "report/heap_graph.h"

/* Writes one command's result from the graph, finishes the output, and returns the exit status. */
typedef enum status heap_graph_writer(struct output *output, const struct options *options,
                                      struct input *input, struct heap_graph *heap_graph);

/* Opens the output and the input, builds the graph, and hands them to `write`. */
enum status export_heap_graph(const struct options *options, struct binary_cache *binaries,
                              heap_graph_writer *write);

/* Writes the graph's largest objects as a heap snapshot for DevTools, and finishes the output. */
enum status export_objects(struct output *output, struct heap_graph *heap_graph);
