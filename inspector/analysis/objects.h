/* Single objects: each sampled one has an extent to itself, which names its profiler record. */
#pragma once

#include "jemalloc/extents.h"

struct object {
    uint64_t address, usable;
    uint64_t requested, time; /* 0 where this jemalloc keeps none */
    uint32_t record;          /* an index into the snapshot's */
};

typedef VEC(struct object) object_vec;

/* Appends the sampled objects that are live, and notes where they disagree with the counters. */
void objects_collect(const struct heap *heap, const struct snapshot *snapshot, object_vec *objects,
                     note_vec *notes);

/* Gives the snapshot a weight for each record whose objects were all found. */
void objects_weigh(const struct heap *heap, struct snapshot *snapshot);

enum holder_kind {
    HELD_BY_NOTHING,
    HELD_BY_OBJECT,
    HELD_BY_CACHE,
    HELD_BY_FREE_SPACE,
    HELD_BY_METADATA
};

struct holder {
    enum holder_kind kind;
    struct range range; /* of the object, or of the free space */
    unsigned arena;
    bool in_slab;
};

/* Sets `is_doubtful` if records that could change the answer were unreadable. */
struct holder objects_find_holder(const struct heap *heap, uint64_t address, bool *is_doubtful);
