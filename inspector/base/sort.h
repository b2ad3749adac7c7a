/* Sorted arrays of addresses. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

/* Sorts in linear time and drops repeats. */
void sort_unique(u64_vec *values);

/* The one of `values` that is nearest to `anchor`, or 0. They need not be sorted. */
uint64_t nearest(const u64_vec *values, uint64_t anchor);

/* The index of the first element that is not below `key`, or `count`. Elements are `stride` bytes
 * apart, and `keys` points at the 64-bit key of the first. */
static inline size_t lower_bound_by(const void *keys, size_t count, size_t stride, uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        uint64_t found;
        memcpy(&found, (const char *)keys + middle * stride, sizeof found);
        if (found < key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static inline size_t lower_bound(const uint64_t *keys, size_t count, uint64_t key)
{
    return lower_bound_by(keys, count, sizeof *keys, key);
}

static inline bool sorted_has(const u64_vec *values, uint64_t value)
{
    size_t at = lower_bound(values->at, values->len, value);
    return at < values->len && values->at[at] == value;
}

/* In a vector sorted by `member`: how many elements have it at or below `key`. */
#define vec_rank(v, member, key)                                                                   \
    ((v)->len && (key) != UINT64_MAX                                                               \
         ? lower_bound_by(&(v)->at->member, (v)->len, sizeof *(v)->at, (key) + 1)                  \
         : (v)->len)
