/* Programs map and allocate far more than they touch, and only touched pages take memory. */
#pragma once

#include "target/target.h"

/* Estimates how many bytes of the range were touched, from one page in every `stride` bytes, which
 * must be a multiple of PAGE. A hole in a core was never touched. A core without holes stores an
 * untouched page as zeros, so there a page of zeros counts as untouched too. Memory that is absent
 * counts as touched if `counts_absent`. */
uint64_t footprint_measure(const struct target *target, const struct memory *memory,
                           struct range range, uint64_t stride, bool counts_absent);

/* Whether this one page was touched, by the same rule. An absent page was not. */
bool footprint_has_page(const struct target *target, const struct memory *memory, uint64_t page);
