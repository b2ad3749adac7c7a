/* Names the allocators of a process by its modules, for where no heap of theirs was found. */
#pragma once

#include "heap/heap.h"

/* "glibc", "tcmalloc", "mimalloc", "musl" or "unknown". */
const char *unsupported_allocator(const struct heap_scope *scope);

/* Adds a fact for each module that has a tcmalloc or a mimalloc in it, under whatever prefix, but
 * none of the heaps. */
void unsupported_note_bundled(const struct heap_scope *scope, const heap_vec *heaps,
                              note_vec *notes);

/* Says how this program can get an allocator that has a profiler, to follow "next time, ". */
const char *unsupported_how_to_adopt(const struct heap_scope *scope);
