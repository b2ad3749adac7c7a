/* Finds the individual sampled objects. Each has an extent to itself, whose e_prof_tctx names the
 * object's tctx. */
#pragma once

#include "heap/jemalloc/prof/tables.h"
#include "profile/objects.h"

/* Implements `list_objects` of struct profiler: appends each live sampled object to `objects`. Adds
 * a note if the objects do not add up to the counters in `samples`. */
void objects_collect(const struct heap *heap, const struct memory *memory,
                     const struct samples *samples, object_vec *objects, note_vec *notes);

/* Fills `tables->weights` with an estimate from the size of each object, which is better than one
 * from the counters. A record gets a weight only if all its objects were found. */
void objects_weigh(const struct heap *heap, const struct memory *memory,
                   struct prof_tables *tables);
