/* A session is a target together with its modules and its heaps: all that is known of the target
 * before a snapshot is taken. It also owns the memory into which a process is copied. */
#pragma once

#include "heap/allocator.h"
#include "snapshot/thread_table.h"
#include "target/core.h"
#include "target/memory_copy.h"

struct session {
    struct binary_cache *binaries;
    struct target *target; /* It points into `core` or into `process`; null until one is open. */
    struct core core;
    struct process process;
    bool is_dying; /* See session_mark_dying. */

    struct modules modules;
    struct heap_scope scope;
    heap_vec heaps;       /* All that were found, in the order that heaps_find gives. */
    uint64_t fingerprint; /* Of the modules in which the heaps were found; 0 to look again. */
    struct thread_table thread_table;

    /* A snapshot of a process lies in these. */
    struct page_cache cache;
    struct memory_copy memory_copy;
    struct descriptors descriptors;
};

/* Starts a session without a target. `assumed_period` is the user's --sample-period, or 0. From now
 * on the session must not move, and it needs closing even if opening it fails. */
void session_init(struct session *session, struct binary_cache *binaries, uint64_t assumed_period);

/* Each of these three gives the session its target, and finds the modules and the heaps. The first
 * takes over the file. The last is for a `process` that the caller has opened. */
bool session_open_core(struct session *session, struct core_file file, struct error *error);
bool session_open_process(struct session *session, int pid, struct error *error);
bool session_adopt_process(struct session *session, struct error *error);
/* Makes the `process` that the caller has opened the target, and reads nothing of it until the
 * first refresh. */
void session_attach(struct session *session);
void session_close(struct session *session);

/* Says that the process is exiting or dumping core, and that the caller or the kernel holds its
 * memory. A snapshot then never stops it, and reads it once, with as little new memory as it can.
 */
void session_mark_dying(struct session *session);
/* Whether the OOM reaper has begun to take the memory of a dying process, by the pages that are in
 * the page cache. */
bool session_was_reaped(const struct session *session);

/* Catches up with a live process, which may have loaded libraries or called exec. It fails if the
 * process has ended or may no longer be read, and the session then stays as it was. */
bool session_refresh(struct session *session, struct error *error);
/* Reads the mappings and the modules again, and leaves the heaps as they are. */
bool session_refresh_modules(struct session *session, struct error *error);
/* Makes the next refresh look for all heaps again. */
void session_doubt_heaps(struct session *session);
/* Looks for all heaps now, in the modules that the session has. */
void session_find_heaps_again(struct session *session);
/* Appends a copy of a heap that another session has found in the same program. */
void session_adopt_heap(struct session *session, const struct heap *heap);
/* Gives back the memory of the copies. What a snapshot has read from them stays valid. */
void session_rest(struct session *session);
/* Opens the binary of each module now, while the process's root folder can still be reached. */
void session_hold_binaries(struct session *session);

/* Whether every heap has shown all of its layout. */
bool session_is_proved(const struct session *session);
/* Whether some heap's profiler has samples. */
bool session_is_profiling(const struct session *session);
/* Whether some heap is profiling, or has lost the globals that would tell. */
bool session_may_have_samples(const struct session *session);
/* Whether some heap can be counted. */
bool session_has_census(const struct session *session);
/* The first heap whose allocator has a profiler, whether that is on or not; or null. */
const struct heap *session_profiler_heap(const struct session *session);

/* Each of these three says in `error` why the target cannot give something, and what to do. They
 * return false, so that a caller can return their result. The first adds that `report` can do
 * without stacks. */
bool session_explain_no_profile(const struct session *session, struct error *error);
bool session_explain_no_stacks(const struct session *session, struct error *error);
bool session_explain_no_census(const struct session *session, struct error *error);

/* Adds the facts that say what the target is, and the target's own warnings. */
void session_describe(const struct session *session, note_vec *notes);
