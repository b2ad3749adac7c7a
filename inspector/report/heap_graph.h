/* A target's graph of objects, with all that the reports on it need. */
#pragma once

#include "graph/origins.h"
#include "graph/paths.h"
#include "snapshot/snapshot.h"
#include "suspects/suspects_data.h"

struct heap_graph_request {
    /* How the process may be held. Its `needs` are in addition to those of the graph. */
    struct snapshot_request snapshot;
    const struct view *view;     /* It decides which frames of an allocation stack are wrappers. */
    const name_vec *given_types; /* The user's --type options, as FIELD=TYPE; or null. */
    bool guesses_only_the_lost;  /* It saves time where only leaks will be shown. */
    /* For a caller that wants only holders or types: the process is never stopped, it is read just
     * once, and there are no allocation stacks. */
    bool is_quick;
    /* Null, or where to describe what fills the process. That needs NEED_CENSUS. */
    struct suspects *suspects;
    bool shows_contents; /* The suspects may have text from the heap. */
};

struct heap_graph {
    struct snapshot snapshot;
    struct graph graph;
    struct profile allocations; /* It has no samples unless profiling was on. */
    struct origins origins;     /* Which of those samples each sampled object belongs to. */
    note_vec notes;             /* All that a report on the graph has to say of it. */
};

/* Takes a snapshot and builds its graph. The result needs freeing even on failure, must not move,
 * and lasts only as long as the snapshot does. */
bool heap_graph_build(struct heap_graph *heap_graph, struct session *session,
                      const struct heap_graph_request *request, struct error *error);
void heap_graph_free(struct heap_graph *heap_graph);

/* Gives a profile the graph's notes in place of its own, and the target's time and run. */
void heap_graph_describe(const struct heap_graph *heap_graph, struct profile *profile);

/* Starts the profile whose stacks are the paths from the roots. With a `focus`, it has only the
 * paths that match. */
void heap_graph_holders(struct heap_graph *heap_graph, const struct paths *paths,
                        const regex_t *focus, struct profile *profile);
