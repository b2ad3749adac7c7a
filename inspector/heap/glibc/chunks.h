/* Walks a run of chunks from header to header, and finds its way again after a damaged one. */
#pragma once

#include "heap/glibc/walk.h"

/* It ends with the arena's top or with a fence, no later than `range.end`. */
struct run {
    const struct arena *arena;
    struct range range;
    bool is_exact; /* the top, if it is here, must end where the range does */
};

/* Returns where it ended. */
uint64_t chunks_walk(struct walk *walk, struct run run);

/* Whether sound chunks follow one another from the start of the range: many, or up to an end. */
bool chunks_start_at(struct walk *walk, struct run run);
/* The first place in the range where they do, or its end. */
uint64_t chunks_find_start(struct walk *walk, struct run run);
