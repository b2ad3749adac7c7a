/* Walks a run of adjacent chunks from header to header, and resynchronizes after a damaged
 * header. */
#pragma once

#include "heap/glibc/walk.h"

/* Adjacent chunks of one arena. The run starts at `range.start`. It ends with the arena's top chunk
 * or with fenceposts, no later than `range.end`. */
struct chunk_run {
    const struct arena *arena;
    struct range range;
    bool is_exact; /* if the top chunk is in this run, it must end exactly at `range.end` */
};

/* Passes each chunk of the run to the walk's visitor, in address order, and appends the free chunks
 * to `walk->free`. A damaged stretch is reported with walk_fault() and visited as CHUNK_UNKNOWN.
 * Returns the address at which the run ended. */
uint64_t chunks_walk(struct walk *walk, struct chunk_run run);

/* Returns whether a chunk starts at `run.range.start`: from there, consistent headers must follow
 * one another 32 times, or up to the top chunk or the fenceposts. This uses up `walk->budget`, and
 * returns false once that is gone. */
bool chunks_start_at(struct walk *walk, struct chunk_run run);

/* Returns the first address in the range for which chunks_start_at() holds. If there is none,
 * returns the top chunk if it is in the range, and otherwise the end of the range. */
uint64_t chunks_find_start(struct walk *walk, struct chunk_run run);
