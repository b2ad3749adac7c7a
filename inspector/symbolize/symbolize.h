/* Gives a profile's addresses their mappings, functions, files and lines. These functions cannot
 * fail: an address that cannot be named stays an address, and the profile gets a note that says
 * why. */
#pragma once

#include "profile/profile.h"
#include "unwind/files/binary_cache.h"

/* For stacks as a profiler recorded them: sets each location's mapping, names it, and removes the
 * allocator's own frames. If `binaries` is null, no file is opened, and the names that the profile
 * has are kept. */
void symbolize_raw(struct profile *profile, struct binary_cache *binaries, struct modules *modules,
                   const struct mappings *mappings, uint64_t page_size);

/* For stacks that we unwound: sets each location's mapping and names it, but removes no frame. */
void symbolize_threads(struct profile *profile, struct binary_cache *binaries,
                       struct modules *modules, const struct mappings *mappings,
                       uint64_t page_size);

/* For a profile that has its mappings already: names the locations of mappings that have no names
 * yet. With `improve`, also looks again at mappings that have a build ID and names, but no
 * lines. */
void symbolize_stored(struct profile *profile, struct binary_cache *binaries, bool improve);
