/* Gets the raw tables out of a target. Nothing is symbolized while a process is stopped. */
#pragma once

#include "capture/session.h"
#include "jemalloc/extents.h"

enum { WANT_PROFILER = 1, WANT_EXTENTS = 2 };

struct capture {
    VEC(struct snapshot)
    snapshots;                   /* beside the session's jemallocs; zeros for one without tables */
    const struct memory *memory; /* the core, or the copy of the process */
    double pause, longest_pause;
    unsigned stops;
    note_vec notes;
};

bool capture_take(struct session *session, unsigned wants, struct capture *capture,
                  struct error *error);
void capture_free(struct capture *capture);

/* The two halves of a capture, for a caller that holds the process still by its own means. The
 * first fills the session's cache and allocates nothing; the second returns whether all is
 * complete. */
void capture_copy(struct session *session, unsigned wants, bool thorough);
bool capture_walk(struct session *session, unsigned wants, struct capture *capture);

/* The two ways to read a live process. */
bool capture_stopped(struct session *session, unsigned wants, struct capture *capture,
                     struct error *error);
bool capture_running(struct session *session, unsigned wants, struct capture *capture);

/* Gives live threads that have no name in jemalloc their kernel names. */
void capture_name_threads(const struct session *session, struct capture *capture);
