/* An object without a type still points to things that have names: functions, tables of operations,
 * globals and literals. All of these belong to the program, so they may be shown unasked. */
#pragma once

#include "base/intern.h"
#include "runtime/image.h"
#include "suspects/suspects_data.h"

/* Returns the symbol around an address of a module, without a compiler's suffix, as a new string;
 * or null. `offset` gets the distance from its start, and `size` its size. */
char *symbol_around(struct image image, uint64_t address, uint64_t *offset, uint64_t *size);

/* Names what lies at an address of a module. The name is kept in `strings`. The C and C++ libraries
 * give no clue, since objects of every kind point into them. */
struct clue clue_of_address(struct image image, uint64_t address, struct intern *strings);

/* Returns the most telling clue among the words that most of these objects have in common. */
struct clue clue_of_objects(struct image image, const range_vec *objects, struct intern *strings);
