/* Recognizes jemalloc's own frames, with which every recorded stack starts. These functions
 * implement struct own_frames. */
#pragma once

#include "heap/allocator.h"

/* Returns whether all code in the file at `path` counts as the allocator's: libjemalloc or
 * libunwind. */
bool frames_is_library(const char *path);

/* Returns the state for judging the frames of one binary, which may be null if the file is missing.
 * The caller releases the state with frames_close(). */
struct frame_judge *frames_open(struct binary *binary);

/* Returns whether a function of this name, from this source file, is one of jemalloc's entry points
 * or lies between them and its unwinder. */
bool frames_own_name(struct frame_judge *judge, const char *function, const char *file);

/* For a stripped binary, which must not be null: returns whether the function at the link-time
 * `address` reads opt_prof, as each entry point does. */
bool frames_own_address(struct frame_judge *judge, uint64_t address);
void frames_close(struct frame_judge *judge);

/* Guesses how many leading frames are jemalloc's, when nothing is known but that all stacks have
 * their first `shared` frames in common. */
uint32_t frames_guess_depth(uint32_t shared);
