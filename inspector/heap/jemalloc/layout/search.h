/* What is known of one module while its jemallocs are looked for. */
#pragma once

#include "heap/heap.h"
#include "heap/jemalloc/layout/shapes.h"

struct search {
    const struct heap_scope *scope;
    const struct memory *memory;
    struct module *module;
    struct binary *binary; /* or null */
    struct types *types;   /* or null */
    struct range data;
    struct candidates candidates;
};
