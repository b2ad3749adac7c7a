/* A target together with its modules and its jemallocs: all that is known before a capture. */
#pragma once

#include "jemalloc/extents.h"
#include "jemalloc/resolve.h"
#include "target/core.h"
#include "target/page_cache.h"

struct capture_options {
    bool no_stop;
    double max_pause; /* seconds, over all the stops of one capture */
    uint64_t assumed_period;
};

struct session {
    struct binary_cache *binaries;
    struct capture_options options;
    struct target *target; /* inside one of the next two */
    struct core core;
    struct process process;
    struct page_cache cache;
    struct modules modules;
    jemalloc_vec jemallocs;
    uint64_t tls_size;
    range_vec thread_storage;
    uint64_t fingerprint; /* of the modules in which the jemallocs were found */
};

/* A session must not move once it is open, and needs closing even if opening fails. */
void session_init(struct session *session, struct binary_cache *binaries,
                  const struct capture_options *options);
bool session_open_core(struct session *session, int fd, struct error *error);
bool session_open_process(struct session *session, int pid, struct error *error);
/* For a `process` that the caller has opened. */
bool session_adopt_process(struct session *session, struct error *error);
void session_close(struct session *session);

/* Catches up with a live process, which may have loaded libraries or called exec. */
bool session_refresh(struct session *session, struct error *error);
/* Opens the binary of each module now mapped, while the process's root can still be reached. */
void session_hold_binaries(struct session *session);
bool session_is_settled(const struct session *session);

/* A thread's static TLS. Beyond it lies its stack, with stale pointers to what other threads own.
 */
struct range session_thread_storage(const struct session *session, uint64_t thread_pointer);
/* Opens the heap of one of the jemallocs, as `memory` shows it. */
bool session_heap(const struct session *session, const struct jemalloc *jemalloc,
                  const struct memory *memory, struct heap *heap);

/* Whether there is anything to walk; if not, why. */
bool session_has_profiler(struct session *session, struct error *error);
bool session_has_page_map(struct session *session, struct error *error);

/* Adds the facts that say what the target is, and its own warnings. */
void session_describe(const struct session *session, note_vec *notes);
