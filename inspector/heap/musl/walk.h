/* Walks musl's mallocng, as in 1.2.1 to 1.2.6.
 *
 * A group is up to 32 slots of one size. It is a mapping, or lies in a slot of a larger group, or
 * in spare room that the dynamic linker gave. Its record, a `meta`, lies apart in a meta area. An
 * object starts some way into its slot, and the bytes around it tell its exact size. */
#pragma once

#include "heap/fault_log.h"

/* Offsets in struct malloc_context on x86-64, and in struct meta_area. */
enum { CONTEXT_AREAS = 56, AREA_NEXT = 8, AREA_BYTES = 4096 };

/* The heap's anchor is the address of the context's `secret`. */
struct musl {
    struct heap heap;
    uint64_t first_area; /* The address of the context's `meta_area_head`. */
};

enum musl_use {
    MUSL_LIVE,
    MUSL_FREE,
    MUSL_NESTED, /* The slot holds a group, which is visited next. */
};

struct musl_slot {
    enum musl_use use;
    struct range range;  /* Of the whole slot. */
    struct range object; /* Of a live one. */
    bool is_busy;        /* A thread may be in the middle of taking or freeing it. */
    bool is_first;       /* In its group. */
    bool is_single;      /* It has a mapping to itself, and no size class. */
};

struct musl_walk {
    const struct memory *memory;
    void (*visit)(void *context, const struct musl_slot *slot);
    void *context;

    struct fault_log log; /* The caller sets its heap. */
    range_vec mapped;     /* The groups that are mappings. */
    range_vec donated;    /* Those that lie in a module's pages. */
    range_vec areas;
};

/* Visits each slot, in address order. */
void musl_walk(struct musl_walk *walk);
void musl_walk_free(struct musl_walk *walk);
