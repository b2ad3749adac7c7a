/* Allocators that can be named, but not read. */
#pragma once

#include "heap/heap.h"

/* "glibc", "tcmalloc", "mimalloc", "musl" or "unknown". */
const char *unsupported_allocator(const struct heap_scope *scope);
