/* Finds glibc's `main_arena` (a struct malloc_state) and `mp_` (a struct malloc_par) in a module's
 * data. Neither is exported, so both are recognized by their contents, and the arena's layout is
 * confirmed by following the ring of arenas. */
#pragma once

#include "heap/glibc/glibc.h"

/* Searches the data of `module` and fills in `glibc`. Returns false if the module has no glibc
 * malloc, or one that has never allocated. If bins are found but their layout is too old or cannot
 * be confirmed, returns true with `heap.has_census` clear, so that the caller can say why it
 * refuses. */
bool glibc_find_in(const struct heap_scope *scope, const struct module *module,
                   struct glibc *glibc);

/* Reads the present values of `mp_` from `memory`. `is_known` is false in the result if `mp_` was
 * not found or cannot be read. */
struct glibc_settings glibc_read_settings(const struct glibc *glibc, const struct memory *memory);

/* A non-main arena directly follows the heap_info of its first heap. Returns the size of that
 * heap_info, or 0 if `arena` does not follow a heap_info that points back at it. */
uint64_t arena_heap_info_size(const struct memory *memory, uint64_t arena);

/* MALLOC_CHECK_ needs this library preloaded. The heap is then in an arena of that library, which
 * has no tcache. */
#define DEBUGGING_MALLOC "libc_malloc_debug.so"
