/* What the scout has learned of a process, in memory that it shares with the tracer. The tracer has
 * no time to look for heaps, and by the time that it holds a dying process, the other threads are
 * gone. */
#pragma once

#include <stdatomic.h>

#include "snapshot/session.h"

enum { MAX_POSTED_THREADS = 1 << 14, MAX_POSTED_HEAP_BYTES = 64 << 10 };

struct posting {
    uint64_t image;   /* of the program that they belong to */
    bool is_settled;  /* no other search would find more */
    uint64_t version; /* of the heaps */
    size_t heap_bytes, thread_count, name_count;
    _Alignas(16) uint8_t heaps[MAX_POSTED_HEAP_BYTES];
    struct {
        int tid;
        uint64_t thread_pointer, in_stack;
    } threads[MAX_POSTED_THREADS];
    struct roster_entry names[MAX_POSTED_THREADS];
};

/* One side is written while the other is current, so the writer may die at any moment. */
struct board {
    _Atomic unsigned current;
    struct posting sides[2];
};

void board_post(struct board *board, const struct session *session, bool is_settled);
/* Gives the session the heaps that are posted for its program, unless it has that `version` of
 * them, and makes room, so that taking the threads allocates nothing. Returns whether they are
 * settled. */
bool board_prepare(const struct board *board, struct session *session, uint64_t *version);
/* Gives the session the threads for good, unless they are another program's. */
void board_take_threads(const struct board *board, struct session *session);
