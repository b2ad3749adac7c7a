/* Single objects. */
#pragma once

#include "base/memory.h"
#include "profile/evidence.h"

/* One that was sampled. */
struct object {
    uint64_t address, usable;
    uint64_t requested, time; /* 0 where the allocator keeps none */
    uint32_t record;          /* an index into the profiler's records, or a profile's samples */
};
typedef VEC(struct object) object_vec;

enum place_kind {
    PLACE_OUTSIDE,
    PLACE_OBJECT,
    PLACE_CACHE,
    PLACE_FREE,
    PLACE_METADATA,
    PLACE_DAMAGED
};

/* Where in a heap an address lies. */
struct place {
    enum place_kind kind;
    struct range range; /* of the object, or of the free space */
    unsigned arena;
    bool is_doubtful; /* records that could change the answer were unreadable */
};

/* The answer to --address. */
struct address_answer {
    uint64_t address;
    struct place place;
    const char *allocator; /* whose place it is, or else the first in the process */
    const char *mapping;   /* the path of the one that holds it, "" if anonymous, or null */
    const char *type;      /* of a live object, or null */
    enum evidence evidence;
};

/* The usable bytes of a heap's live objects. */
struct live_total {
    double bytes;
    bool is_exact;
};
