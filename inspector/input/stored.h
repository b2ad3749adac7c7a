/* Makes a profile, with names, of an item that is no core. */
#pragma once

#include "input/unwrap.h"
#include "unwind/files/binary_cache.h"

/* `format` gets the name of what it was. The profile needs freeing even on failure. */
bool stored_read(const struct input_item *item, struct binary_cache *binaries,
                 struct profile *profile, const char **format, struct error *error);
