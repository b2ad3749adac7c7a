/* What is known about one module while it is searched for jemallocs. */
#pragma once

#include "heap/heap.h"
#include "heap/jemalloc/layout/shapes.h"

struct search {
    const struct heap_scope *scope;
    const struct memory *memory;
    struct module *module;
    struct binary *binary; /* null if the module's file was not found */
    struct types *types;   /* null without DWARF */
    struct range data;     /* the module's .data and .bss */
    struct candidates candidates;
};
