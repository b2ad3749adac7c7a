/* Tells a Python object from a buffer, and finds where its references lie. */
#pragma once

#include "runtime/cpython/reader.h"

/* Does the work of `describe` in struct object_rules. */
bool describe_block(struct object_reader *self, struct range block,
                    const struct part_visitor *parts, struct object_description *description);
