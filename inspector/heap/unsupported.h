/* Allocators that can be named, but not read. */
#pragma once

#include "heap/heap.h"

/* "glibc", "tcmalloc", "mimalloc", "musl" or "unknown". */
const char *unsupported_allocator(const struct heap_scope *scope);

/* Adds a fact for each module that has one of them in it, under whatever prefix. */
void unsupported_note_bundled(const struct heap_scope *scope, note_vec *notes);

/* Says how this program can get an allocator that has a profiler, to follow "next time, ". */
const char *unsupported_how_to_adopt(const struct heap_scope *scope);
