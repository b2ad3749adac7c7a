/* The programs and libraries of a process, as the typing of its heap needs them. */
#pragma once

#include "graph/graph.h"

/* Null if it has none, or if its types are of no interest: whatever the C library has in hand, it
 * was lent. */
struct debug_info *image_dwarf(const struct heap_scope *scope, struct module *module);

/* These read a module's constants, which a core leaves out, from its binary if need be. */
bool image_word(const struct graph *graph, uint64_t address, uint64_t *word);
/* A new string, or null. */
char *image_text(const struct graph *graph, uint64_t address);

/* Whether any code of the process is C++. */
bool images_have_cxx(const struct heap_scope *scope);
