/* Finds the main arena by its bins, with no symbols, and proves its layout by the ring of arenas.
 */
#pragma once

#include "heap/glibc/glibc.h"

/* False if the module has no malloc of glibc's that is in use. */
bool glibc_find_in(const struct heap_scope *scope, const struct module *module,
                   struct glibc *glibc);

struct glibc_settings glibc_read_settings(const struct glibc *glibc, const struct memory *memory);

/* The size of the header of the heap that starts with this arena, or 0 if none does. */
uint64_t arena_heap_header(const struct memory *memory, uint64_t arena);

/* With this library preloaded, MALLOC_CHECK_ has the heap in an arena of the library's own. */
#define DEBUGGING_MALLOC "libc_malloc_debug.so"
