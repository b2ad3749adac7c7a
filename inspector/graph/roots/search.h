/* What the finders of roots share. They run one after another, and a range that one of them has
 * scanned is skipped by the later ones. So each word is a root once, under the most specific name.
 */
#pragma once

#include "graph/graph.h"
#include "graph/typing/typed_roots.h"

#define ROOT_IN_FLIGHT "[passing through the allocator]"

struct root_search {
    struct graph *graph;
    const heap_vec *heaps;
    const struct inventory *inventory;
    struct typed_roots *typed;
    struct scanner scanner;
    size_t max_roots;
    range_vec taken;       /* merged */
    range_vec newly_taken; /* scanned since the last roots_settle */
    u64_vec taken_objects; /* numbers of the objects whose words are all roots, as in a block of
                              dynamic TLS */
};

/* Adds a root like `model` for each pointer in the parts of the range that are not taken. */
void roots_scan(struct root_search *search, struct range range, struct root model);
/* Makes what was scanned so far count as taken. */
void roots_settle(struct root_search *search);

/* Returns the index of the name whose subject the format gives. */
uint32_t roots_name(struct root_search *search, enum root_storage storage, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Returns the module's binary, or null. Whatever makes its names doubtful is added to the graph's
 * notes. */
struct binary *roots_binary(struct root_search *search, struct module *module);
