/* Reads a profile that was stored in a file, as opposed to one that is taken from a core. */
#pragma once

#include "input/unwrap.h"
#include "unwind/files/binary_cache.h"

/* Parses an item that is not a core, and names its frames from the binaries that can be found.
 * `format` is set to a constant string that names the format, such as "heap_v2". The profile needs
 * freeing even on failure, and does not point into the item. */
bool stored_read(const struct input_item *item, struct binary_cache *binaries,
                 struct profile *profile, const char **format, struct error *error);
