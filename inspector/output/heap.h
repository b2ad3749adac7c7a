/* jemalloc's heap_v2 text, the older text of gperftools and Go, and jeprof's --raw form of both. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/mappings.h"
#include "profile/profile.h"

/* From a dump's first line to the next dump, or to the end. */
struct dump_text {
    struct bytes text;
    size_t lines_above;
    bool is_first;
};
typedef VEC(struct dump_text) dump_text_vec;

struct heap_file {
    struct mappings mappings;
    bool has_names; /* it carries its own symbols */
    bool is_legacy;
};

/* Finds the dumps in any UTF-8 text, up to `most`. */
void heap_find_dumps(struct bytes text, size_t most, dump_text_vec *dumps);

/* Gives stacks as the profiler recorded them. Both results need freeing even on failure. */
bool heap_read(struct dump_text dump, struct profile *profile, struct heap_file *file,
               struct error *error);
