/* The live objects, what points at each, and which one pointer owns it. The graph is flat arrays,
 * and nothing that walks it recurses. It knows no allocator and no language: the first come through
 * the inventory, and the second through the runtimes.
 *
 * A graph is made in these passes. graph_build runs the first four for a real process. A test needs
 * only graph_open, roots of its own, graph_link and graph_finish.
 *
 * 1. graph_open numbers the objects. described_open then types those that a runtime describes.
 * 2. roots_find lists the words outside the heap that point into it.
 * 3. typing_run gives objects their types, and finds stale words.
 * 4. graph_link scans every object for edges, and then decides each object's owner.
 * 5. type_guess_all, which is optional, guesses the types of lost objects and of text.
 * 6. graph_finish settles what counts as lost.
 *
 * suspects_find may then correct the owners of a few large structures. After that the graph is only
 * read. query.h has the questions about one object, and paths.h leads to those about groups of
 * them. */
#pragma once

#include "base/progress.h"
#include "graph/budget.h"
#include "graph/holdings.h"
#include "graph/object_classes.h"
#include "graph/roots.h"
#include "graph/scan.h"
#include "heap/heap.h"

/* A pointer of a declared type that leads to freed memory. */
struct dangling_pointer {
    uint64_t address, value;
    uint32_t holder; /* the object that it lies in, or the count of objects plus a root's name */
    uint32_t label;  /* its field, as a name of the classes; or 0 */
    uint32_t type;   /* the name of what it points to */
    bool is_owning;  /* it is a unique pointer */
    bool is_exact;   /* the freed slot starts there, and has the size of the type */
};

struct former_owner {
    uint32_t object, owner, class;
};

struct graph {
    /* These hold from graph_open on. */
    const struct memory *memory;
    struct object_index index;
    uint32_t count; /* of the objects, which are numbered in address order */
    struct budget budget;
    damage_vec damage; /* that of the inventory */
    note_vec notes;    /* any pass may add to them */

    /* graph_build sets these before it looks for roots. Without a target, `scope` and `types` are
     * null, and no runtime counts as present. */
    const struct heap_scope *scope;
    struct runtime_set runtimes;
    struct type_table *types;
    struct described *described; /* null unless a runtime describes objects */

    /* These hold once the roots are found. The typing removes the roots that are proved stale, and
     * later passes append those of the classes ROOT_UNSETTLED and ROOT_DOUBTFUL. */
    root_vec roots;
    struct root_names root_names;
    managed_heap_vec managed;     /* the heaps of garbage collectors, whose words are roots */
    range_vec stacks_in_use;      /* the parts of the threads' stacks that hold their frames */
    range_vec absent_roots;       /* where roots may be, but the memory could not be read */
    u32_vec threads_in_allocator; /* those that may be inside one with a profiler, as indexes */
    bool has_typed_roots;         /* DWARF describes a variable that points into the heap */

    /* From graph_open on, each object has the class of its size. The typing refines that,
     * graph_link may revoke a provisional type, and the classes are final after type_guess_all. */
    uint32_t *class_of;
    struct object_classes classes;
    /* These are sorted once the typing ends. They are the input of graph_link, which does not
     * remove the guesses of a type that it revokes. From then on the strengths of the edges are
     * what counts. */
    struct stale_words stale;
    VEC(struct dangling_pointer) dangling; /* the first that the typing met */

    /* These hold from graph_link on. The edges of an object are those from its `first_edge` up to
     * that of the next object, in the order of their words. No edge leads to its own object. */
    uint32_t *first_edge; /* of each object, and one more for the end */
    uint32_t *edges;
    range_vec absent_objects; /* the parts of live objects that could not be read */
    /* Of each object: another object, or `count` plus the index of a root, or NONE for a direct
     * leak. */
    uint32_t *owner;
    /* All objects, each after its owner. Those before `reached` are reachable, those from there up
     * to `lost` are possibly lost, and the rest are lost. */
    uint32_t *order;
    uint32_t reached, lost;
    VEC(struct former_owner) former_owners; /* of the changes since the order was last made */
    bool has_doubted_counts;                /* some are possibly lost only because they are few */

    /* These hold from graph_finish on. With a doubt, it has moved `lost` up to `count`, and given
     * every direct leak a root of the class ROOT_DOUBTFUL. */
    const char *doubt; /* why no leak can be proved, as a clause that follows "but"; or null */
    struct allocator_totals allocators;
};

/* An object that one pass over a running process did not reach, with a hash of its content. */
struct suspect {
    uint64_t address, content;
};
typedef VEC(struct suspect) suspect_vec;

struct graph_source {
    const struct heap_scope *scope;
    const heap_vec *heaps;
    const struct memory *memory;
    const struct inventory *inventory;
    /* Null, or the suspects of an earlier pass, in address order. An object that is not reached is
     * then possibly lost only if it is among them and unchanged. */
    const suspect_vec *earlier;
    progress_function *progress; /* or null */
    const name_vec *given_types; /* each as FIELD=TYPE; or null */
};

/* Opens the graph of a real process, finds its roots and types, and links it. The scope and the
 * memory must outlast the graph, but the inventory need not. It fails if the graph would fit
 * neither memory nor disk, if the heap is impossibly large, or if a given type does not exist. The
 * graph needs graph_free even then. */
bool graph_build(struct graph *graph, const struct graph_source *source, struct error *error);

/* Numbers the live objects of the inventory, and adds the roots that lie in the blocks of nested
 * heaps. Spans that overlap give a partial note, unless `runs_on` says that the process ran on
 * while they were listed. Lifetimes and failures are as for graph_build. */
bool graph_open(struct graph *graph, const struct memory *memory, const struct inventory *inventory,
                bool runs_on, struct error *error);

/* All zeros serves a graph without a target. */
struct link_options {
    struct typing *typing; /* what typing_run left; or null */
    const u64_vec
        *root_objects; /* sorted numbers of objects whose words are roots already; or null */
    const suspect_vec *earlier;  /* as in struct graph_source */
    progress_function *progress; /* or null */
    uint32_t
        objects_in_a_job; /* of the search for owners, whose result does not depend on it; or 0 */
};

/* Finds the edges and the owners, once. The roots must be as roots_order leaves them, and the stale
 * words sorted. It fails if the edges would not fit, and the graph can then only be
 * freed. */
bool graph_link(struct graph *graph, const struct link_options *options, struct error *error);

/* Settles what counts as lost, and adds up each allocator. With a `doubt`, or one that the graph
 * has found itself, every leak is only possible. The text must outlast every result of the graph.
 */
void graph_finish(struct graph *graph, const char *doubt);

/* Leaves the graph all zeros, and accepts one that is. */
void graph_free(struct graph *graph);

/* Returns a new array with the number of objects of each class. */
uint64_t *graph_count_by_class(const struct graph *graph);

/* The process as the runtimes read it. The graph must have a target. */
static inline struct image graph_image(const struct graph *graph)
{
    return (struct image){graph->scope, graph->memory};
}

static inline const struct object_class *graph_class(const struct graph *graph, uint32_t object)
{
    return &graph->classes.list.at[graph->class_of[object]];
}

static inline const struct type_info *graph_type_info(const struct graph *graph, uint32_t object)
{
    return &graph->classes.type_infos.at[graph_class(graph, object)->type_info];
}

/* The name of the type that the object's bytes count for. Those of a part count for its object's.
 */
static inline uint32_t graph_charged_name(const struct graph *graph, uint32_t object)
{
    return classes_charged_name(&graph->classes, graph_class(graph, object));
}

/* Whether a path shows the object as the inside of its owner. */
static inline bool graph_is_inside(const struct graph *graph, uint32_t object)
{
    return graph->described && graph_type_info(graph, object)->form != OBJECT_WHOLE;
}

static inline uint64_t graph_size(const struct graph *graph, uint32_t object)
{
    return graph_class(graph, object)->size;
}

/* Why the objects that are possibly lost are not proved to be, as a clause that follows "but". */
static inline const char *graph_doubt(const struct graph *graph)
{
    return graph->doubt                ? graph->doubt
           : graph->has_doubted_counts ? "an extension may keep so few objects on purpose, or "
                                         "words that look stale point there"
                                       : "words that look stale point there";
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
/* From this many objects on, it pays to sort them before they are visited. */
enum { MIN_WORTH_SORTING = 1 << 14 };

/* For a walk over a list of objects, of which more than 3 * AHEAD lie from `next` on. It asks for
 * the edges of those ahead in two stages, so that those of next[AHEAD] are at hand. */
__attribute__((always_inline)) static inline void graph_fetch_edges(const struct graph *graph,
                                                                    const uint32_t *next)
{
    __builtin_prefetch(&graph->first_edge[next[3 * AHEAD]]);
    __builtin_prefetch(&graph->edges[graph->first_edge[next[2 * AHEAD]]]);
}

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

/* Objects that lie side by side often have one class, so a pass over all objects goes faster run by
 * run. This returns the first object after `first` whose entry in the array differs, or `end`. */
static inline uint32_t end_of_run(const uint32_t *entries, uint32_t first, uint32_t end)
{
    uint32_t object = first + 1;
    while (object < end && entries[object] == entries[first])
        object++;
    return object;
}

#define graph_each_edge(edge, graph, object)                                                       \
    for (const uint32_t *edge = (graph)->edges + (graph)->first_edge[object],                      \
                        *end_ = (graph)->edges + (graph)->first_edge[(object) + 1];                \
         edge < end_; edge++)
