/* The format of the Memory panel in Chrome's DevTools. */
#pragma once

#include <stdio.h>

#include "graph/subgraph_data.h"

/* Writes the objects in V8's format, which Chrome's DevTools opens. A failure shows in ferror(out).
 */
void heapsnapshot_write(const struct subgraph *subgraph, FILE *out);
