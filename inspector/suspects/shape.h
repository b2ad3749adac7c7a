/* The shape of an object is its size and the sort of each of its words. Without a type, the shape
 * is what tells which objects are alike. */
#pragma once

#include "graph/graph.h"

enum word_sort {
    WORD_ZERO,
    WORD_NUMBER,   /* It is small, whether positive or negative. */
    WORD_POINTER,  /* It leads into mapped memory other than a module. */
    WORD_CONSTANT, /* It leads into a module: to a function, a vtable, a global or a literal. */
    WORD_DATA,     /* It is anything else, such as text or a hash. */
};

/* `scope` may be null, for a graph without a target. `index` may be null if there is no heap. */
enum word_sort word_sort_of(const struct heap_scope *scope, const struct object_index *index,
                            uint64_t word);

/* The first words of an object. Links and counters beyond them are not seen. */
enum { MAX_SHAPE_WORDS = 512 };

struct object_words {
    uint64_t address, size;
    size_t count; /* It is 0 if the object cannot be read. */
    uint64_t at[MAX_SHAPE_WORDS];
};

void object_words_read(struct object_words *words, const struct graph *graph, uint32_t object);

/* Whether two objects could be of one type, by the first `max_words` of each. A word that is null
 * in one of them says nothing, and the sizes are not compared. */
bool shapes_are_alike(const struct graph *graph, const struct object_words *a,
                      const struct object_words *b, size_t max_words);

/* Returns the offset of the first word of `source` that points into `target`, or NONE. Only the
 * first MiB is searched. */
uint32_t offset_of_pointer(const struct graph *graph, uint32_t source, uint32_t target);
