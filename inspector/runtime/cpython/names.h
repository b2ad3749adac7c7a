/* What a Python programmer calls a reference: an attribute, a variable or a key. */
#pragma once

#include "runtime/cpython/reader.h"

/* These do the work of the functions in `struct object_rules`. */
void names_list_labels(struct object_reader *self, uint64_t object,
                       const struct label_visitor *visitor);
void names_list_variables(struct object_reader *self, const struct variable_visitor *visitor,
                          note_vec *notes);
