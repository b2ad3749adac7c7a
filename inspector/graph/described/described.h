/* The graph's side of runtime/objects.h: objects that a runtime describes.
 *
 * described_open runs before the roots are found, and the other functions in the order in which
 * they stand here. None may be called for a graph whose `described` is null, but for the first. */
#pragma once

#include "graph/typing/read_cache.h"

struct described {
    const struct object_rules *rules;
    struct object_reader *reader;
    struct read_cache cache;
    struct memory cached;
    struct map type_info_of_kind;

    /* Of each described object and each part: twice the number of the words from its start on that
     * may be references, plus one if the rest is data. It is freed once the owners are known. */
    uint32_t *extents;
    uint32_t *claimants; /* Of each part: what points to it. The typing takes these over. */
    uint64_t *is_scope;  /* A set of the tables whose words are roots too. */
    uint32_t weak_table; /* The part whose edges are all doubtful, and keep nothing; or NONE. */
    u32_vec numbered;    /* The objects whose address is the value of a number. */
};

/* Gives each described object and each part its type. It leaves `graph->described` null if the
 * process has no such runtime. */
void described_open(struct graph *graph);

/* Adds the runtime's variables to the roots, and lets them go before native ones. */
void described_add_roots(struct graph *graph);

/* Appends the edges of a described object or a part, as scan_object does. An edge to the object
 * itself is kept only if `counts` is set, and so is one that repeats the edge before it. */
void described_scan(const struct graph *graph, struct scanner *scanner, struct slot slot,
                    uint64_t ahead, bool counts);

/* Appends roots for the objects that are not reached, but are not proved lost either. Each has a
 * count of its references, which tells garbage from a leak. */
void described_judge_unreached(struct graph *graph, const uint64_t *reached);

/* Gives objects the labels by which their owners know them. */
void described_label(struct graph *graph);

void described_close(struct graph *graph);

/* Returns the type_info for the objects of a kind that have this form. It is made once. */
uint32_t described_type_info(struct graph *graph, const struct object_kind *kind,
                             enum object_form form, uint8_t stride);

/* The address by which the runtime knows the object in the slot. */
static inline uint64_t described_start(const struct graph *graph, uint32_t object, uint64_t slot)
{
    uint8_t entry = graph->index.entries[object];
    return slot + entry - (entry != 0);
}

static inline uint64_t described_address(const struct graph *graph, uint32_t object)
{
    return described_start(graph, object, index_range(&graph->index, object).start);
}

/* Whether the object is described, and is no part. It serves any graph. */
static inline bool is_described(const struct graph *graph, uint32_t object)
{
    return graph->index.entries && graph->index.entries[object];
}
