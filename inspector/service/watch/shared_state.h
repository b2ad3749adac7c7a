/* What the snapshotter has learned about a process, published in shared memory for the tracer. The
 * tracer needs the heaps because it has no time to search for them. It needs the threads because,
 * by the time that it holds a dying process, the other threads are gone. */
#pragma once

#include <stdatomic.h>

#include "snapshot/session.h"

/* Threads beyond the limit are left out. If heaps are left out, the state is not settled, and the
 * tracer searches for itself. */
enum { MAX_SHARED_THREADS = 1 << 14, MAX_SHARED_HEAP_BYTES = 64 << 10 };

struct state_buffer {
    uint64_t image;   /* which program image (see struct process) this describes */
    bool is_settled;  /* another search would find no more heaps */
    uint64_t version; /* hash of `heaps` and `image`; 0 if nothing is published */
    size_t heap_bytes, thread_count, name_count;
    /* Each allocator's heap struct, back to back. The pointers to allocators in them are valid in
     * both processes, because the snapshotter is a fork of the tracer. */
    _Alignas(16) uint8_t heaps[MAX_SHARED_HEAP_BYTES];
    struct {
        int tid;
        uint64_t thread_pointer, in_stack;
    } threads[MAX_SHARED_THREADS];
    struct named_thread names[MAX_SHARED_THREADS];
};

/* A double buffer. The snapshotter writes one buffer while the other is current, so it may die at
 * any moment and still leave a whole state. */
struct shared_state {
    _Atomic unsigned current;
    struct state_buffer buffers[2];
};

/* In the snapshotter: writes the session's heaps, threads and thread names into the spare buffer,
 * and then makes that buffer current. */
void shared_state_publish(struct shared_state *state, const struct session *session,
                          bool is_settled);

/* In the tracer: replaces the session's heaps by the published ones and updates `*version`, unless
 * the session has that version already or the process now runs another program. Also reserves
 * memory, so that shared_state_load_threads() need not allocate. Returns true if the session now
 * has the published heaps and they are settled. */
bool shared_state_load_heaps(const struct shared_state *state, struct session *session,
                             uint64_t *version);

/* In the tracer, at a death: lists the threads that are left, and adds the published threads and
 * names unless they belong to another program. Later refreshes of the session keep this list. */
void shared_state_load_threads(const struct shared_state *state, struct session *session);
