/* A capture, and the two steps that every way of taking one is made of. */
#pragma once

#include "snapshot/session.h"

enum {
    WANT_SAMPLES = 1,
    WANT_CENSUS = 2,
    WANT_THREADS = 4, /* their registers and stacks */
    WANT_OBJECTS = 8, /* with the two before: an inventory, and all memory */
};

struct heap_samples {
    const struct profiler *profiler;
    struct samples *samples; /* null for a heap without tables */
};

struct capture {
    unsigned wants;
    VEC(struct heap_samples) heaps; /* beside the session's */
    const struct memory *memory;    /* the core, or the copy of the process */
    VEC(struct heap_size) sizes;    /* beside them too, once they are measured */
    bool knows_live;
    struct live_total live; /* of all heaps */
    uint64_t *resident;     /* beside the target's mappings; null where it is not known */
    struct inventory inventory;
    double pause;
    unsigned stops;
    note_vec notes;
};

void capture_free(struct capture *capture);

/* Fills the session's cache from the process. It allocates nothing. */
void copy_pages(struct session *session, unsigned wants, bool thorough);

/* Adds to the cache the innermost part of a held thread's stack. */
void copy_stack(struct session *session, const struct thread *thread);

/* Reads the core or the cache, and returns whether all is complete. */
bool copy_read_samples(struct session *session, struct capture *capture);
/* A fingerprint of what is wrong with the census in the cache; 0 if another copy would be no
 * better. */
uint64_t copy_census_faults(struct session *session, const struct capture *capture);

void copy_take_inventory(struct session *session, const struct memory *memory,
                         struct capture *capture);

/* For a process that is not held: reads it until two readings agree. */
void copy_read_running(struct session *session, struct capture *capture);

void copy_take_running_inventory(struct session *session, struct capture *capture);
