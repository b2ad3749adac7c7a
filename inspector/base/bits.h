/* A bit set of small numbers. The caller must keep each index below the set's size. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

/* Returns an empty set for the numbers below `count`, which the caller frees. */
static inline uint64_t *bits_new(size_t count)
{
    return alloc_zeroed(count / 64 + 1, sizeof(uint64_t));
}

/* Counts the set bits. On x86-64 without -mpopcnt, the built-in would be a slower library call. */
static inline uint32_t bits_in_word(uint64_t word)
{
#if defined(__x86_64__) && !defined(__POPCNT__)
    word -= word >> 1 & 0x5555555555555555;
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
    return (uint32_t)(((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
#else
    return (uint32_t)__builtin_popcountll(word);
#endif
}

static inline bool bits_has(const uint64_t *bits, size_t index)
{
    return bits[index / 64] >> index % 64 & 1;
}

static inline void bits_remove(uint64_t *bits, size_t index)
{
    bits[index / 64] &= ~(1ULL << index % 64);
}

/* Adds `index`, and returns whether it was new. */
static inline bool bits_add(uint64_t *bits, size_t index)
{
    bool is_new = !bits_has(bits, index);
    bits[index / 64] |= 1ULL << index % 64;
    return is_new;
}

/* Counts the members from `first` up to, but not including, `end`. */
static inline size_t bits_count(const uint64_t *bits, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t step; first < end; first += step) {
        step = MIN(end - first, 64 - first % 64);
        count += bits_in_word(bits[first / 64] >> first % 64 << (64 - step));
    }
    return count;
}

static inline void bits_add_all(uint64_t *bits, const uint32_t *indexes, size_t count)
{
    enum { FETCHED_AHEAD = 32 };
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&bits[indexes[MIN(i + FETCHED_AHEAD, count - 1)] / 64], 1);
        bits[indexes[i] / 64] |= 1ULL << indexes[i] % 64;
    }
}
