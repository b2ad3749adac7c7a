/* Every stack that jemalloc records starts inside jemalloc. These cut that part. */
#pragma once

#include "model/profile.h"
#include "unwind/files/binary.h"

/* The key of a fact that stands in a profile for as long as they could not. */
#define FACT_UNCUT "uncut"

/* By module. True if that dealt with every stack. */
bool trim_shared_allocator(struct profile *profile);

struct placed_binary {
    struct binary *binary; /* or null */
    uint64_t bias;
};

/* For a jemalloc that is linked into a larger module: by name, or for a frame without one, by
 * whether its function reads opt_prof, as each entry point does. `placed` goes by mapping. */
void trim_linked_allocator(struct profile *profile, const struct placed_binary *placed);

/* For reports on a profile with FACT_UNCUT: how many frames of each stack are likely jemalloc's. */
uint32_t trim_guess_depth(const struct profile *profile);
