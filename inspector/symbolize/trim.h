/* Every stack that a profiler records starts inside its allocator. These cut that part, or leave
 * NOTE_UNCUT in the profile for as long as they cannot. */
#pragma once

#include "profile/profile.h"
#include "unwind/files/binary.h"

/* By module. True if that dealt with every stack. */
bool trim_shared_allocator(struct profile *profile);

struct placed_binary {
    struct binary *binary; /* or null */
    uint64_t bias;
};

/* For an allocator that is linked into a larger module: by name, or for a frame without one, by its
 * code. `placed` goes by mapping. */
void trim_linked_allocator(struct profile *profile, const struct placed_binary *placed);

/* For reports on a profile with NOTE_UNCUT: how many frames of each stack are likely the
 * allocator's. */
uint32_t trim_guess_depth(const struct profile *profile);
