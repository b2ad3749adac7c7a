/* jemalloc's heap_v2 text, and jeprof's --raw form of it. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/mappings.h"
#include "model/profile.h"

struct heap_file {
    struct mappings mappings;
    bool has_names; /* it carries its own symbols */
};

bool heap_sniff(struct bytes start);

/* Gives stacks as jemalloc recorded them, for symbolize_raw. Both results need freeing even on
 * failure. */
bool heap_read(struct bytes text, struct profile *profile, struct heap_file *file,
               struct error *error);
