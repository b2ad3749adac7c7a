/* Finds the binary of each module, and keeps it open until it is swept. */
#pragma once

#include "unwind/files/binary.h"
#include "unwind/files/modules.h"

struct binary_cache {
    struct locator locator;
    VEC(struct binary *) list;
};

bool binary_cache_open(struct binary_cache *binaries, const struct locate_options *options,
                       struct error *error);
void binary_cache_close(struct binary_cache *binaries);

/* Gives back the memory that DWARF takes. Addresses already looked up stay known. */
void binary_cache_rest(struct binary_cache *binaries);

/* Closes the binaries of all modules but those that were marked since the last sweep. */
void binary_cache_mark(const struct modules *modules);
void binary_cache_sweep(struct binary_cache *binaries);

/* Lets it download again, and look once more for what it did not find for these modules. */
void binary_cache_go_online(struct binary_cache *binaries, struct modules *modules);

/* Sets the module's binary, match and problem. Null if no file fits. `returns` may list return
 * addresses in the module, which a file without a build ID must then agree with. */
struct binary *binary_cache_match(struct binary_cache *binaries, const struct modules *modules,
                                  struct module *module, const u64_vec *returns);
