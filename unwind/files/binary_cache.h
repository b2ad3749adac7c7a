/* Finds the binary of each module, and keeps it open. The cache owns the binaries, and modules of
 * several processes may share one. */
#pragma once

#include "unwind/files/binary.h"
#include "unwind/files/modules.h"

struct binary_cache {
    struct locator locator;
    VEC(struct binary *) list;
};

/* Makes an empty cache. Returns false, with `error` set, if a path in `options` does not exist. The
 * strings in `options` must outlive the cache. */
bool binary_cache_open(struct binary_cache *binaries, const struct locate_options *options,
                       struct error *error);

/* Closes all binaries. No module may use its binary afterwards. */
void binary_cache_close(struct binary_cache *binaries);

/* Frees the memory that DWARF takes. Addresses that were looked up already stay known. */
void binary_cache_rest(struct binary_cache *binaries);

/* Marks the binaries of these modules, so that the next sweep keeps them. */
void binary_cache_mark(const struct modules *modules);

/* Closes every binary that was not marked since the last sweep. Mark all modules that are still in
 * use first. */
void binary_cache_sweep(struct binary_cache *binaries);

/* Allows downloads from debuginfod again. Files that were not found for these modules will be
 * looked for once more. */
void binary_cache_go_online(struct binary_cache *binaries, struct modules *modules);

/* Finds the module's file, and sets the module's `binary`, `match`, `bias` and `problem`. Returns
 * the binary, or null if no file fits. The answer is remembered in the module. `returns` may be
 * null, or may list return addresses inside the module; a file without a build ID must then have a
 * call before them. */
struct binary *binary_cache_match(struct binary_cache *binaries, const struct modules *modules,
                                  struct module *module, const u64_vec *returns);
