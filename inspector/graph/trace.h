#pragma once

#include "graph/origins.h"
#include "graph/paths.h"
#include "model/holdings.h"

/* Says what holds the object around the answer's address. */
void trace_object(struct trace *trace, struct address_answer answer, const struct paths *paths,
                  struct origins *origins);
