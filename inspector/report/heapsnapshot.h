/* The format of the Memory panel in Chrome's DevTools. */
#pragma once

#include <stdio.h>

#include "graph/subgraph_data.h"

void heapsnapshot_write(const struct subgraph *subgraph, FILE *out);
