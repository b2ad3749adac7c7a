/* The words that lie in live memory but are not in use, such as the spare capacity of a container
 * and weak pointers. Whoever knows of one records it here, as proved or as guessed, and the scan
 * applies the one rule for each:
 *
 * - A word that is proved stale makes no edge. What only such words point to is lost.
 * - A word that is guessed stale makes a doubtful edge. What only such words point to is possibly
 * lost. */
#pragma once

#include "base/ranges.h"
#include "base/units.h"

/* All zeros is empty. */
struct stale_words {
    range_vec proved, guessed;
};

/* Records the whole words in the range. A range that a damaged container gave may be any at all. */
static inline void stale_words_add(struct stale_words *stale, struct range range, bool is_proved)
{
    range = (struct range){align_up(range.start, WORD), align_down(range.end, WORD)};
    range_vec *list = is_proved ? &stale->proved : &stale->guessed;
    if (range.start < range.end && range.end < ADDRESS_LIMIT)
        vec_push(list, range);
}

/* Must come between the last addition and any search or scan. */
static inline void stale_words_sort(struct stale_words *stale)
{
    ranges_merge(&stale->proved);
    ranges_merge(&stale->guessed);
}

static inline bool stale_words_has(const struct stale_words *stale, uint64_t address)
{
    return ranges_find(&stale->proved, address) || ranges_find(&stale->guessed, address);
}

static inline void stale_words_free(struct stale_words *stale)
{
    vec_free(&stale->proved);
    vec_free(&stale->guessed);
}
