/* The entry point of a walk over glibc's heap. */
#pragma once

#include "heap/glibc/walk.h"

/* Passes every chunk of every arena, and then every mmapped chunk, to `walk->visit`. The caller
 * sets the first group of fields in `walk`, zeroes the rest, and calls walk_free() afterwards. The
 * walk cannot fail: what is damaged or missing goes into `walk->notes`. */
void arenas_walk(struct walk *walk);
