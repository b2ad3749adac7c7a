/* One process that the tracer waits to see die. */
#pragma once

#include "service/events.h"
#include "service/watch/series.h"
#include "service/watch/settings.h"
#include "target/exit_trap.h"
#include "target/oom.h"

struct ward {
    int pid;
    struct session session;
    struct exit_trap trap;
    struct oom_watch oom;
    struct series *series;
    uint64_t version; /* of the heaps that it has from the board */
    bool is_prepared; /* those are settled */
    bool was_awaited; /* on its way to the trap */
    double next_upkeep, retry;
};

/* What the tracer has for all its wards. */
struct watch {
    const struct watch_settings *settings;
    const struct events *events;
    struct binary_cache *binaries;
    struct register_of_series *shared;
    int folder, scout;
    double readers_held_until; /* 0 while the scout and its job run */
    struct page_cache reserve; /* locked in memory, and lent to whichever dies */
    size_t reserved_pages;
    int last_writer; /* the end of a pipe that closes when the last writer has ended; or -1 */
};

/* Null if it cannot be opened, or there are too many. It is not yet traced. */
struct ward *ward_open(struct watch *watch, int pid, bool is_relative, struct error *error);
void ward_close(struct ward **ward);

/* Keeps the trap, the heaps and the reserve ready for a death at any moment. It does nothing slow.
 * False if the process may not be traced. */
bool ward_keep(struct watch *watch, struct ward *ward, struct error *error);

/* Lets its stopped threads go on, and returns whether it is dying or dead. */
bool ward_poll(struct ward *ward);
