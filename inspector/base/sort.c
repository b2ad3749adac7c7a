#include "base/sort.h"

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

static void sort_by_digit(const uint64_t *from, uint64_t *to, size_t count, unsigned shift)
{
    size_t next[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i] >> shift) % DIGITS]++;
    for (size_t digit = 0, total = 0; digit < DIGITS; digit++) {
        size_t here = next[digit];
        next[digit] = total;
        total += here;
    }
    for (size_t i = 0; i < count; i++)
        to[next[(from[i] >> shift) % DIGITS]++] = from[i];
}

void sort_unique(u64_vec *values)
{
    size_t count = values->len;
    if (count < 2)
        return;
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= values->at[i] ^ values->at[0];

    uint64_t *from = values->at, *to = alloc_resize(NULL, count, sizeof *to);
    while (varying) {
        unsigned shift = (unsigned)__builtin_ctzll(varying);
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
        sort_by_digit(from, to, count, shift);
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    alloc_free(to);

    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (from[i] != from[kept - 1])
            from[kept++] = from[i];
    *values = (u64_vec){from, kept, count};
}

void sort_roughly(uint32_t *numbers, size_t count, uint32_t limit)
{
    /* With more digits, the writes would go to more pages than the processor keeps track of. */
    enum { BYTE_BITS = 8, BYTES = 1 << BYTE_BITS };
    unsigned bits = 32 - (unsigned)__builtin_clz(limit | 1), low = bits - MIN(bits, 2 * BYTE_BITS),
             high = low + BYTE_BITS;
    size_t next_low[BYTES + 1] = {0}, next_high[BYTES + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        next_low[(numbers[i] >> low) % BYTES + 1]++;
        next_high[(numbers[i] >> high) + 1]++;
    }
    for (size_t digit = 1; digit < BYTES; digit++) {
        next_low[digit] += next_low[digit - 1];
        next_high[digit] += next_high[digit - 1];
    }
    AUTO_FREE uint32_t *other = alloc_resize(NULL, count, sizeof *other);
    for (size_t i = 0; i < count; i++)
        other[next_low[(numbers[i] >> low) % BYTES]++] = numbers[i];
    for (size_t i = 0; i < count; i++)
        numbers[next_high[other[i] >> high]++] = other[i];
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

uint64_t nearest(const u64_vec *values, uint64_t anchor)
{
    uint64_t best = 0;
    vec_each (value, values)
        if (!best || distance(*value, anchor) < distance(best, anchor))
            best = *value;
    return best;
}

int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}
