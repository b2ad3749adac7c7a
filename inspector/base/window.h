/* A small read cache for one thread, which suits short reads at rising addresses. Several windows
 * can read the same memory at once. */
#pragma once

#include "base/memory.h"

enum { WINDOW_BYTES = 12 << 10 };

struct window {
    struct memory memory; /* read through this */
    struct memory source;
    struct range range; /* the addresses that `bytes` holds */
    uint8_t bytes[WINDOW_BYTES];
};

/* Opens an empty window on `source`, which must outlive it. It needs no closing. `memory` points
 * back at the struct, which therefore must not move. */
void window_open(struct window *window, const struct memory *source);
