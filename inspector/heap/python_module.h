/* Finds what CPython exports. Its allocator and its runtime both start from there. */
#pragma once

#include "heap/heap.h"

/* Returns the run-time addresses of a variable or a function, or an empty range. It looks in the
 * program first, which has the copy that counts if a variable was relocated into it. */
struct range python_export(const struct heap_scope *scope, const char *name);

/* Whether the module has the interpreter in it. Only its name tells if its file is missing. */
bool python_is_in(const struct heap_scope *scope, struct module *module);
