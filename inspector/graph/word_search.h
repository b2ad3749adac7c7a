/* Searches the memory for words of given values. Unlike the edges, this also finds what points to
 * freed memory. */
#pragma once

#include "graph/paths.h"

/* The order matters: it runs from the word that is most likely to be in use. */
enum word_place { WORD_IN_GLOBAL, WORD_IN_OBJECT, WORD_IN_THREAD, WORD_IN_FREED };

struct found_word {
    uint64_t address, value;
    enum word_place place;
    uint32_t object; /* for WORD_IN_OBJECT */
};
typedef VEC(struct found_word) found_word_vec;

/* Appends the first `max` words whose value lies in one of the merged ranges, in the order of their
 * places. It leaves out the words that are known to be stale, and those in freed memory unless
 * `includes_freed`. It reads the whole heap, and the graph must have a target. */
void word_search(const struct graph *graph, const range_vec *values, bool includes_freed,
                 size_t max, found_word_vec *found);

/* What a word is to the program. */
struct word_name {
    char *holder; /* as "timers" or "store.visitors.basket" */
    /* The type that the word is declared to point to; or null. */
    const struct type *pointee;
    bool is_in_library_type; /* a container or a smart pointer has the word */
};

/* Names a word that is not in freed memory. The caller frees `holder`. */
struct word_name word_name(const struct paths *paths, struct found_word word);
