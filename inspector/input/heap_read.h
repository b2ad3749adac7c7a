/* jemalloc's heap_v2 text, the older text of gperftools and Go, and jeprof's --raw form of both. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/mappings.h"
#include "profile/profile.h"

/* One dump within a text. It runs from the dump's first line to the next dump, or to the end. */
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

/* Appends up to `most` dumps that are found in any UTF-8 text. They point into the text. */
void heap_find_dumps(struct bytes text, size_t most, dump_text_vec *dumps);

/* Reads one dump, with its stacks as the profiler recorded them. `file` gets what is needed to name
 * the frames. Both results need freeing even on failure. */
bool heap_read(struct dump_text dump, struct profile *profile, struct heap_file *file,
               struct error *error);
