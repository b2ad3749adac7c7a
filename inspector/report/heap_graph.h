/* A target's graph of objects, with all that the reports on it need. */
#pragma once

#include "graph/origins.h"
#include "graph/paths.h"
#include "snapshot/snapshot.h"

struct heap_graph {
    struct capture capture;
    struct graph graph;
    struct profile allocations; /* without samples unless profiling was on */
    struct origins origins;
    note_vec notes;
};

/* It needs freeing even on failure, and must not move. */
bool heap_graph_build(struct heap_graph *heap_graph, struct session *session,
                      const struct view *view, struct error *error);
/* The same in one pass, without allocation stacks. It never stops a process. */
bool heap_graph_build_unpaused(struct heap_graph *heap_graph, struct session *session,
                               const struct view *view, struct error *error);
void heap_graph_free(struct heap_graph *heap_graph);

/* Gives a profile the survey's notes in place of its own, and its time and run. */
void heap_graph_describe(const struct heap_graph *heap_graph, struct profile *profile);

/* Makes the profile whose stacks are paths. */
void heap_graph_holders(struct heap_graph *heap_graph, const struct paths *paths,
                        const regex_t *focus, struct profile *profile);
