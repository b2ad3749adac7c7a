/* The questions that a finished graph answers about one object. None changes the graph. An object
 * is given by its number, which graph_locate finds. references.h lists what an object points to,
 * and subgraph.h has the question about many objects at once. */
#pragma once

#include "graph/paths.h"

enum reachability { OBJECT_REACHABLE, OBJECT_POSSIBLY_LOST, OBJECT_LOST };

struct graph_location {
    uint32_t object; /* NONE unless a live object is there */
    /* The slot around the address, whether it is live or not. It is empty where the inventory has
     * no slot, as between objects or in a large free extent. */
    struct range slot;
    const char *allocator; /* of that slot; or null */
};

/* Says what lies at any address. It takes constant time. */
struct graph_location graph_locate(const struct graph *graph, uint64_t address);

struct graph_path {
    enum reachability reachability;
    const struct root *root; /* null if the object is lost */
    u32_vec objects;         /* from the one that the root owns down to the object itself */
};

/* Returns the chain of owners of an object. The caller frees `objects`. */
struct graph_path graph_path(const struct graph *graph, uint32_t object);

/* A root or an object that points at a given object. */
struct referrer {
    const struct root *root;     /* null for an object */
    uint32_t object;             /* NONE for a root */
    enum edge_strength strength; /* of an object's strongest pointer, if it has several */
};
typedef VEC(struct referrer) referrer_vec;

/* Appends up to `max` referrers, the roots first, and returns how many there are in all. It takes a
 * pass over all edges, since the graph keeps none in reverse. */
uint64_t graph_referrers(const struct graph *graph, uint32_t object, size_t max,
                         referrer_vec *referrers);

/* Returns what freeing the object would release, with the object itself: all that it owns, less all
 * that can be reached around it by the edges that sharing.h counts. It takes a pass over all edges.
 */
struct amount graph_retained(const struct paths *paths, uint32_t object);

/* Returns a new array with the bytes of each object and of all that it owns. */
uint64_t *graph_held_sizes(const struct graph *graph);
