/* A target together with its modules and its heaps: all that is known before a capture. */
#pragma once

#include "heap/allocator.h"
#include "snapshot/thread_names.h"
#include "target/core.h"
#include "target/memory_copy.h"

/* What keeps a process still while it is copied. */
enum hold {
    HOLD_BY_PAUSE,
    HOLD_NEVER,
    HOLD_ALREADY, /* it is dying, and the caller or the kernel holds its memory */
};

struct capture_options {
    enum hold hold;
    double max_pause; /* seconds, over all the stops of one capture */
    uint64_t assumed_period;
    progress_function *progress; /* or null */
    const name_vec *given_types; /* as FIELD=TYPE; or null */
    bool never_copies;           /* a process that is not stopped, since memory is short */
    bool types_only_the_lost;    /* where that takes a guess */
};

struct session {
    struct binary_cache *binaries;
    struct capture_options options;
    struct target *target; /* inside one of the next two */
    struct core core;
    struct process process;
    struct page_cache cache;
    struct memory_copy memory_copy;
    struct descriptors descriptors;
    struct modules modules;
    struct heap_scope scope;
    heap_vec heaps; /* those that were chosen */
    heap_vec set_aside;
    bool knows_plain_heaps;
    range_vec foreign; /* for the scope; a copy of the process leaves them out too */
    struct roster roster;
    uint64_t fingerprint; /* of the modules in which the heaps were found */
};

/* A session must not move once it is open, and needs closing even if opening fails. */
void session_init(struct session *session, struct binary_cache *binaries,
                  const struct capture_options *options);
bool session_open_core(struct session *session, struct core_file file, struct error *error);
bool session_open_process(struct session *session, int pid, struct error *error);
/* For a `process` that the caller has opened. */
bool session_adopt_process(struct session *session, struct error *error);
/* The same, but nothing of it is read before the first refresh. */
void session_attach(struct session *session);
void session_close(struct session *session);

/* Catches up with a live process, which may have loaded libraries or called exec. */
bool session_refresh(struct session *session, struct error *error);
/* The same, but the heaps stay as they are. */
bool session_refresh_modules(struct session *session, struct error *error);
/* Makes the next refresh look for the heaps again. */
void session_doubt_heaps(struct session *session);
/* Takes a copy of a heap that another session found in the same program. */
void session_adopt_heap(struct session *session, const struct heap *heap);
/* Gives back the memory of its copies. */
void session_rest(struct session *session);
/* Opens the binary of each module, while the process's root can still be reached. */
void session_hold_binaries(struct session *session);

/* A session starts with the heaps whose allocators have a profiler. The plain ones are looked for
 * when they are first chosen, and come last. */
enum heap_choice { HEAPS_WITH_PROFILER = 1, HEAPS_PLAIN = 2, HEAPS_ALL = 3 };
void session_choose(struct session *session, enum heap_choice choice);
/* Whether a heap that was chosen needs a copy of all of a process's memory. */
bool session_needs_all_pages(const struct session *session);

bool session_is_proved(const struct session *session);
bool session_is_profiling(const struct session *session);
bool session_has_census(const struct session *session);

/* Each says why not, and returns false. Only the first points to `report`. */
bool session_explain_no_profile(const struct session *session, struct error *error);
bool session_explain_no_stacks(const struct session *session, struct error *error);
bool session_explain_no_census(const struct session *session, struct error *error);

/* Adds the facts that say what the target is, and its own warnings. */
void session_describe(const struct session *session, note_vec *notes);
