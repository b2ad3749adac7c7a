/* Decodes the table of line numbers in a code object. */
#pragma once

#include "runtime/cpython/reader.h"

/* Returns the line of the instruction at an offset in bytes. */
uint32_t line_at(const struct object_reader *self, uint64_t code, int64_t offset);
