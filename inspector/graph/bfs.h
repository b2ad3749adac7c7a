/* A breadth-first search that gives objects their owners. It follows all edges to starts before any
 * weaker edge. The graph's `order` is its queue. */
#pragma once

#include "base/bits.h"
#include "graph/graph.h"

/* A job must be long enough to pay for waking a thread. */
enum { USUAL_OBJECTS_IN_A_JOB = 1 << 13 };

struct bfs {
    struct graph *graph;
    const uint32_t *claimants;
    uint64_t *claimed;
    uint32_t objects_in_a_job;
    uint32_t count, expanded; /* `order` has `count` objects, and the edges of the first `expanded`
                                 have been followed */
    u32_vec waiting[EDGE_STRENGTHS]; /* objects that have edges of this strength yet to follow */
    range_vec waves;    /* long runs of places in the order, in which no object owns another */
    uint32_t revisited; /* an object before this place may have claimed others ahead of its turn */
};

/* Gives the object its owner and queues it, unless it has one already. */
static inline void bfs_claim(struct bfs *bfs, uint32_t object, uint32_t owner)
{
    if (!bits_add(bfs->claimed, object))
        return;
    bfs->graph->owner[object] = owner;
    bfs->graph->order[bfs->count++] = object;
}

/* The strength with which an edge claims its target. The pointer that gave an object its type comes
 * before any other. */
static inline enum edge_strength bfs_strength(const struct bfs *bfs, uint32_t source, uint32_t edge)
{
    uint32_t claimant = bfs->claimants ? bfs->claimants[edge_target(edge)] : NONE;
    return claimant == NONE     ? edge_strength(edge)
           : claimant == source ? EDGE_START
                                : MAX(edge_strength(edge), EDGE_INTERIOR);
}

/* Follows the edges to starts, from the objects before the place `end` in the order. Weaker edges
 * wait. With NONE, it goes on until the queue is empty. */
void bfs_follow_starts(struct bfs *bfs, uint32_t end);
/* Goes on until no edge is left that is at least as strong as `weakest`. */
void bfs_spread(struct bfs *bfs, enum edge_strength weakest);
/* Leaves the doubtful edges of a claimed object unfollowed. */
void bfs_forget(struct bfs *bfs, uint32_t object);
/* Follows the edges of a claimed object again, after they have become stronger. */
void bfs_revisit(struct bfs *bfs, uint32_t object);
/* Puts the objects of each wave in address order, which makes every later pass over the order
 * faster. The places of objects in the order are no longer those of their claims afterwards. */
void bfs_sort_waves(struct bfs *bfs);
