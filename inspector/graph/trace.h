#pragma once

#include "graph/holdings.h"
#include "graph/origins.h"
#include "graph/paths.h"

/* Says what holds the object around the answer's address. */
void trace_object(struct trace *trace, struct address_answer answer, const struct paths *paths,
                  struct origins *origins);
