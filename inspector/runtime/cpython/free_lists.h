/* Up to 3.13, the interpreter keeps dead lists and dictionaries in arrays. When it uses such an
 * object again, the entry stays, and then points at an object that it does not keep alive. */
#pragma once

#include "runtime/cpython/reader.h"

/* Visits each such entry as stale. */
void free_lists_find_stale(struct object_reader *self, const struct variable_visitor *visitor);
