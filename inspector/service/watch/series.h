/* What the two processes of a watch share. The tracer only waits for deaths, so that it is never
 * busy, or waiting for memory, at one. The scout finds the heaps and takes the snapshots. */
#pragma once

#include "service/watch/board.h"

/* Of one process that is watched. A sequence number of 0 means none. */
struct series {
    _Atomic int pid;         /* 0 while this place is free; the tracer sets it last */
    _Atomic unsigned tenant; /* counts the processes that have had this place */
    bool is_relative;        /* it is not the one that the user named */

    _Atomic uint64_t oldest, newest;
    _Atomic int64_t newest_time; /* nanoseconds, on the monotonic clock */
    _Atomic size_t pages;        /* that the last capture took */
    _Atomic bool is_hopeless;    /* nothing can ever be written of it */
    struct board board;
};

struct register_of_series {
    size_t room;
    _Atomic size_t used;
    _Atomic int job; /* the scout's child that writes holders, until it is reaped; or 0 */
    struct series all[];
};

/* Null if there is no memory for it. */
struct register_of_series *series_open_register(size_t room);
/* Null if it is full. */
struct series *series_enter(struct register_of_series *shared, int pid, bool is_relative);
void series_leave(struct series *series);
