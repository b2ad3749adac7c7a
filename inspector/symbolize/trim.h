/* Removes the allocator's own frames, with which every stack from a profiler starts. While they
 * cannot be recognized, the profile carries NOTE_UNCUT. */
#pragma once

#include "profile/profile.h"
#include "unwind/files/binary.h"

/* Removes the leading frames that lie in the allocator's shared library. Returns true if every
 * stack had such frames, so that trim_linked_allocator() is not needed. */
bool trim_shared_allocator(struct profile *profile);

/* The binary of one mapping, and its run-time minus link-time addresses. */
struct placed_binary {
    struct binary *binary; /* or null */
    uint64_t bias;
};

/* Removes the frames of an allocator that is linked into a larger module. They are recognized by
 * name, or by their code if they have no name. `placed` has an element for each of the profile's
 * mappings. */
void trim_linked_allocator(struct profile *profile, const struct placed_binary *placed);

/* For a profile with NOTE_UNCUT: returns how many leading frames of each stack are likely the
 * allocator's. */
uint32_t trim_guess_depth(const struct profile *profile);
