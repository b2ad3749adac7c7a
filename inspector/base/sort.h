/* Sorting and searching arrays of addresses. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

/* Sorts the values with a radix sort, and drops duplicates. The vector's storage may move. */
void sort_unique(u64_vec *values);

/* Compares two uint64_t for vec_sort, so that the largest comes first. */
int compare_descending(const void *left, const void *right);

/* Returns the value that is nearest to `anchor`, or 0 if there are none. The values need not be
 * sorted, and must not be 0. */
uint64_t nearest(const u64_vec *values, uint64_t anchor);

/* Returns the index of the first element whose key is not below `key`, or `count`. The elements are
 * sorted and lie `stride` bytes apart, and `keys` points at the 64-bit key of the first. */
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

/* For a vector that is sorted by the 64-bit `member`: gives the number of elements in which it is
 * at most `key`. So the last element that starts at or below an address has the index rank - 1. */
#define vec_rank(v, member, key)                                                                   \
    ((v)->len && (key) != UINT64_MAX                                                               \
         ? lower_bound_by(&(v)->at->member, (v)->len, sizeof *(v)->at, (key) + 1)                  \
         : (v)->len)

/* Sorts numbers that are below `limit` by their 16 leading bits. That is enough to visit the
 * entries of an array from its start to its end, which is several times faster than jumping about.
 */
void sort_roughly(uint32_t *numbers, size_t count, uint32_t limit);
