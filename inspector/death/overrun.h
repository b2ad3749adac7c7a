/* Recognizes bytes that one write has left across the end of an object or of a field. */
#pragma once

#include "death/death.h"

struct run_of_bytes {
    enum overrun kind; /* OVERRUN_NONE if the bytes before the word are not like it */
    uint64_t start;
};

/* Follows back what the aligned word at `address` continues: a text, a fill, a count, or data that
 * is no pointer and no small number. The run need not end with a whole word. */
struct run_of_bytes overrun_before(const struct memory *memory, uint64_t address);

/* Returns an address that surely belongs to the write. The few bytes before a text may be text by
 * chance. */
static inline uint64_t run_first_sure(struct run_of_bytes run)
{
    return run.start + (run.kind == OVERRUN_TEXT ? sizeof(uint64_t) - 1 : 0);
}

/* A run must have this many bytes on the near side of an end before it is said to cross that end.
 * Two words in a row are rarely alike by chance. */
enum { MIN_RUN_BEFORE_END = 16 };
