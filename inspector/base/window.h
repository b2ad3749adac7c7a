/* One thread's own view of a memory, for small reads in rising order. */
#pragma once

#include "base/memory.h"

enum { WINDOW_BYTES = 12 << 10 };

struct window {
    struct memory memory; /* what to read through */
    struct memory source;
    struct range range;
    uint8_t bytes[WINDOW_BYTES];
};

/* It must not move afterwards. */
void window_open(struct window *window, const struct memory *source);
