/* Single objects: each sampled one has an extent to itself, which names its profiler record. */
#pragma once

#include "heap/jemalloc/prof/tables.h"
#include "profile/objects.h"

/* As list_objects of struct profiler. */
void objects_collect(const struct heap *heap, const struct memory *memory,
                     const struct samples *samples, object_vec *objects, note_vec *notes);

/* Gives the tables a weight for each record whose objects were all found. */
void objects_weigh(const struct heap *heap, const struct memory *memory,
                   struct prof_tables *tables);
