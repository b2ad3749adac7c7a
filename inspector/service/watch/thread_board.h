/* By the time that a process is held at its death, its other threads are gone. So the process that
 * takes the snapshots posts what it knows of them, in memory that it shares with the watcher. */
#pragma once

#include <stdatomic.h>

#include "capture/session.h"

enum { MOST_POSTED_THREADS = 1 << 14 };

struct posted_threads {
    uint64_t image; /* of the program that they belong to */
    size_t thread_count, name_count;
    struct {
        int tid;
        uint64_t thread_pointer, in_stack;
    } threads[MOST_POSTED_THREADS];
    struct roster_entry names[MOST_POSTED_THREADS];
};

/* One side is written while the other is current, so the writer may die at any moment. */
struct thread_board {
    _Atomic unsigned current;
    struct posted_threads sides[2];
};

void thread_board_post(struct thread_board *board, const struct session *session);
/* Makes room, so that taking what is posted now allocates nothing. */
void thread_board_reserve(const struct thread_board *board, struct session *session);
/* Gives the session these threads for good, unless they are another program's. */
void thread_board_take(const struct thread_board *board, struct session *session);
