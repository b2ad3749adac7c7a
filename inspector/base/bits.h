/* A set of small numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

static inline uint64_t *bits_new(size_t count)
{
    return alloc_zeroed(count / 64 + 1, sizeof(uint64_t));
}

static inline bool bits_has(const uint64_t *bits, size_t index)
{
    return bits[index / 64] >> index % 64 & 1;
}

static inline void bits_remove(uint64_t *bits, size_t index)
{
    bits[index / 64] &= ~(1ULL << index % 64);
}

/* True if it is new. */
static inline bool bits_add(uint64_t *bits, size_t index)
{
    bool is_new = !bits_has(bits, index);
    bits[index / 64] |= 1ULL << index % 64;
    return is_new;
}
