/* The answers of query.h about one object, with names, as plain data. */
#pragma once

#include "graph/holdings.h"
#include "graph/origins.h"
#include "graph/paths.h"
#include "graph/variables.h"

/* Fills a new trace of the object around the answer's address, which needs trace_free. Where the
 * allocator's answer and the graph disagree on whether a live object is there, the graph's view
 * counts. */
void trace_object(struct trace *trace, struct address_answer answer, const struct paths *paths,
                  struct origins *origins);

/* Records the variable that the user meant. If the trace is of no object, its references become
 * those of the variable. */
void trace_add_variable(struct trace *trace, const struct paths *paths,
                        const struct variable *variable);
