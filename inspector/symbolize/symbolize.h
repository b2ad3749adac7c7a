/* Gives a profile's addresses their mappings, functions, files and lines. */
#pragma once

#include "profile/profile.h"
#include "unwind/files/binary_cache.h"

/* For stacks as a profiler recorded them: sets the mappings, names the frames, and cuts the
 * allocator's own. With a null `binaries` it only sets mappings, and keeps the names that are
 * there.
 */
void symbolize_raw(struct profile *profile, struct binary_cache *binaries, struct modules *modules,
                   const struct mappings *mappings, uint64_t page_size);

/* For stacks that were unwound: the same, but every frame stays. */
void symbolize_threads(struct profile *profile, struct binary_cache *binaries,
                       struct modules *modules, const struct mappings *mappings,
                       uint64_t page_size);

/* For a profile that was stored: names the mappings that have no names yet. With `improve`, also
 * those that have a build ID and names but no lines. */
void symbolize_stored(struct profile *profile, struct binary_cache *binaries, bool improve);
