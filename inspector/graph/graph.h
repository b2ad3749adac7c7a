/* The live objects, what points at each, and which one pointer owns it. It is flat arrays, and
 * nothing that walks it recurses. */
#pragma once

#include "base/progress.h"
#include "graph/holdings.h"
#include "graph/object_classes.h"
#include "graph/roots.h"
#include "graph/scan.h"
#include "heap/heap.h"

struct graph {
    const struct heap_scope *scope; /* null in a graph that has no target */
    const struct memory *memory;
    struct object_index index;
    uint64_t bytes_needed, bytes_available;
    bool runs_python, has_cxx, has_typed_roots;
    uint32_t count;
    uint32_t *class_of; /* of each object */
    struct object_classes classes;
    struct type_table *types;
    range_vec dead;          /* words that own nothing, such as spare capacity and weak pointers */
    range_vec stacks_in_use; /* the parts of the threads' stacks that are in use */

    uint32_t *first_edge; /* of each object, and one more for the end */
    uint32_t *edges;
    root_vec roots;
    struct root_names root_names;

    /* Of each object: another, or `count` plus the index of a root, or NONE for a direct leak. */
    uint32_t *owner;
    uint32_t *order;  /* all objects, each after its owner */
    uint32_t reached; /* those in `order` from here on are possibly lost */
    uint32_t lost;    /* and those from here on are proved to be lost */
    /* Why no leak can be proved, as a clause that follows "but"; or null. */
    const char *doubt;

    struct allocator_totals allocators;
    range_vec absent_roots, absent_objects;
    note_vec notes;
};

/* What one pass over a running process did not reach. */
struct suspect {
    uint64_t address, content;
};
typedef VEC(struct suspect) suspect_vec;

struct graph_source {
    const struct heap_scope *scope;
    const heap_vec *heaps;
    const struct memory *memory;
    const struct inventory *inventory;
    const suspect_vec
        *earlier; /* or null; if given, only those that are unchanged can be possibly lost */
    progress_function *progress; /* or null */
    const name_vec *given_types; /* as FIELD=TYPE; or null */
};

/* Indexes the objects. `runs_on` excuses spans that overlap. It needs freeing even on failure. */
bool graph_open(struct graph *graph, const struct memory *memory, const struct inventory *inventory,
                bool runs_on, struct error *error);

/* All zeros serves a graph without a target. */
struct link_options {
    struct typing *typing;       /* or null */
    const u64_vec *root_objects; /* sorted: those whose content is among the roots; or null */
    const suspect_vec *earlier;  /* as in struct graph_source */
    progress_function *progress; /* or null */
    uint32_t objects_in_a_job;   /* of the search for owners; 0 for the usual number */
};

/* Finds the edges and the owners. The roots must be in the order of roots_order. */
bool graph_link(struct graph *graph, const struct link_options *options, struct error *error);

/* Opens the graph of a real process, finds its roots and types, and links it. It needs freeing even
 * on failure. */
bool graph_build(struct graph *graph, const struct graph_source *source, struct error *error);
/* Settles what counts as lost. With a `doubt`, or one of the graph's own, nothing does. */
void graph_finish(struct graph *graph, const char *doubt);
void graph_free(struct graph *graph);

static inline const struct object_class *graph_class(const struct graph *graph, uint32_t object)
{
    return &graph->classes.list.at[graph->class_of[object]];
}

static inline const struct type_info *graph_type_info(const struct graph *graph, uint32_t object)
{
    return &graph->classes.type_infos.at[graph_class(graph, object)->type_info];
}

static inline uint64_t graph_size(const struct graph *graph, uint32_t object)
{
    return graph_class(graph, object)->size;
}

/* Why the objects that are possibly lost are not proved to be, as a clause that follows "but". */
static inline const char *graph_doubt(const struct graph *graph)
{
    return graph->doubt ? graph->doubt : "words that look stale point there";
}

/* Null unless a root owns the object directly. */
static inline const struct root *graph_root_of(const struct graph *graph, uint32_t object)
{
    uint32_t owner = graph->owner[object];
    return owner >= graph->count && owner != NONE ? &graph->roots.at[owner - graph->count] : NULL;
}

/* A walk that jumps about would wait for memory at each step, so it asks for what it needs this
 * many steps ahead. */
enum { AHEAD = 16 };

/* The object that comes `steps` after this place in the order, or the last. */
static inline uint32_t graph_later(const struct graph *graph, uint32_t place, uint32_t steps)
{
    return graph->order[MIN(place + steps, graph->count - 1)];
}

/* An index that is safe in any array of objects: the owner if it is one. */
static inline uint32_t graph_owner_or_self(const struct graph *graph, uint32_t object)
{
    object = MIN(object, graph->count - 1);
    return graph->owner[object] < graph->count ? graph->owner[object] : object;
}

#define graph_each_edge(edge, graph, object)                                                       \
    for (const uint32_t *edge = (graph)->edges + (graph)->first_edge[object],                      \
                        *end_ = (graph)->edges + (graph)->first_edge[(object) + 1];                \
         edge < end_; edge++)
