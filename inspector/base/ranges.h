/* Sets of addresses, as ranges. */
#pragma once

#include "base/memory.h"

/* Appends it, or lengthens the last one if it starts where that ends. */
void ranges_add(range_vec *ranges, struct range range);

/* Sorts them, and joins those that touch. The functions below need that. */
void ranges_merge(range_vec *ranges);

/* The one that holds the address, or null. */
const struct range *ranges_find(const range_vec *ranges, uint64_t address);

/* Takes from `rest` its first part that is in none of `holes`. False if there is none. */
bool ranges_next_outside(const range_vec *holes, struct range *rest, struct range *part);
