/* Sets of addresses, stored as vectors of ranges. */
#pragma once

#include "base/memory.h"

/* Appends `range`, or extends the last range if `range` starts where that one ends. */
void ranges_add(range_vec *ranges, struct range range);

/* Sorts the ranges, joins those that touch or overlap, and drops empty ones. The functions below
 * need merged ranges. */
void ranges_merge(range_vec *ranges);

/* Returns the range that holds `address`, or null. */
const struct range *ranges_find(const range_vec *ranges, uint64_t address);

/* Returns whether one of the ranges shares an address with `range`. */
bool ranges_overlap(const range_vec *ranges, struct range range);

/* Sets `part` to the first part of `*rest` that lies in none of `holes`, and moves the start of
 * `*rest` past it. Returns false when no such part is left. */
bool ranges_next_outside(const range_vec *holes, struct range *rest, struct range *part);
