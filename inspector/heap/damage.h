/* What an allocator's records show that the program must have broken. */
#pragma once

#include "base/memory.h"

/* The order matters: it runs from the kind that is most likely to be the cause of the others. */
enum damage_kind {
    DAMAGE_HEADER,        /* `block` is the object before the header, or is empty */
    DAMAGE_FREED_TWICE,   /* `block` is that object */
    DAMAGE_FREED_WRITTEN, /* `block` is the freed object that was written to */
    DAMAGE_FREE_LIST,     /* a list is broken, and nothing tells by what; `block` is empty */
};

/* When the same records could be those of a sound heap in the middle of a change. */
enum damage_excuse {
    EXCUSE_NONE,
    EXCUSE_IF_RUNNING, /* if a thread was inside the allocator, and running or at a lock */
    EXCUSE_IF_INSIDE,  /* if a thread was inside the allocator at all */
    EXCUSE_WAS_BUSY,   /* the allocator has seen a thread at work on them */
};

struct damage {
    enum damage_kind kind;
    enum damage_excuse excuse;
    uint64_t address; /* of the word that is wrong, or of the object that was freed twice */
    struct range block;
    struct range skipped; /* what could not be told apart because of it; may be empty */
};
typedef VEC(struct damage) damage_vec;

/* One wild write can break thousands of records, and the first few are the useful ones. */
enum { MAX_DAMAGE = 256 };

static inline void damage_add(damage_vec *list, struct damage damage)
{
    if (list->len < MAX_DAMAGE)
        vec_push(list, damage);
}
