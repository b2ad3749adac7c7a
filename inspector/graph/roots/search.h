/* What the finders of roots share. Each takes its memory from those that come later. */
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
    range_vec newly_taken; /* since `taken` was */
    u64_vec taken_objects; /* whose whole content is a root, as that of a block of dynamic TLS is */
};

/* Adds a root like `model` for each pointer in the parts of the range that are not taken. */
void roots_scan(struct root_search *search, struct range range, struct root model);
/* Makes what was scanned so far count as taken. */
void roots_settle(struct root_search *search);

/* Returns the index of the name whose subject the format gives. */
uint32_t roots_name(struct root_search *search, enum root_storage storage, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Null if there is none. Whatever makes its names doubtful is noted. */
struct binary *roots_binary(struct root_search *search, struct module *module);
