/* Descriptions of single heap objects and addresses. */
#pragma once

#include "base/memory.h"
#include "profile/evidence.h"

/* An object that the profiler sampled. */
struct object {
    uint64_t address, usable; /* `usable` is its size as the allocator rounded it */
    uint64_t requested, time; /* bytes asked for, and when in ns; 0 if the allocator keeps none */
    uint32_t record;          /* an index into the profiler's records, or a profile's samples */
};
typedef VEC(struct object) object_vec;

enum place_kind {
    PLACE_OUTSIDE, /* not in this heap */
    PLACE_OBJECT,
    PLACE_CACHE, /* a freed object in a thread's cache */
    PLACE_FREE,
    PLACE_METADATA,
    PLACE_DAMAGED /* in a part of the heap that could not be decoded */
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
    const char *allocator; /* the allocator that has the address, or else the process's first */
    const char *mapping;   /* the path of its mapping; "" if anonymous; null if it is unmapped */
    const char *type;      /* of the object, or by the pointers to a freed one; or null */
    enum evidence evidence;
};

/* The usable bytes of a heap's live objects. */
struct live_total {
    double bytes;
    bool is_exact;
};
