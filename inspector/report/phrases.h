/* The parts of the opening sentences. Each function returns a new string. */
#pragma once

#include "suspects/suspects_data.h"

/* "97.7 MiB, 82% of the process's memory". The share is rounded down, so only all is called 100%.
 */
char *phrase_amount(const struct suspects *suspects, uint64_t bytes);

/* "the global `sessions`", "the variable `batch.items` in `worker`" or "the Java heap". */
char *phrase_anchor(const struct anchor *anchor);

/* "5,000 `session` objects" or "6,565 blocks of 20.0 KiB". Without a `count`, it is the plural
 * alone.
 */
char *phrase_group(const struct group *group, const char *count);
/* The same for a single object: "a block of 256.0 KiB". */
char *phrase_one(const struct group *group);

/* "a list", "a `std::map`" or "3 hash tables". It is empty for CONTAINER_NONE. */
char *phrase_collection(const struct collection *collection);

/* "150,000 `Order` objects" or "about 40,000 records of 4,544 bytes". It is empty if nothing was
 * found inside. */
char *phrase_interior(const struct interior *interior);

/* Up to three quoted names. It is empty if there are none. */
char *phrase_names(const struct texts *texts);

/* A name in backquotes, without the arguments of its templates if it is long. */
char *phrase_name(const char *name);

/* Makes the first letter a capital, in place, and returns the text. */
char *capitalized(char *text);
