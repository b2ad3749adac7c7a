/* The copy of a process at its death, made by a thread of its own so that the tracer stays free.
 *
 * An OOM kill leaves two seconds. So near a memory limit the thread copies ahead, and at the death
 * has to store only what is new or has changed. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "target/memory_copy.h"

/* What the thread is told at the death. */
struct last_order {
    int reader;      /* a thread that is held at its exit */
    range_vec first; /* merged ranges that are read before all others; the copy takes them over */
    double deadline; /* from clock_seconds() */
    bool is_oom;     /* the reaper is coming, and a page in swap cannot be read before it does */
    /* Processes that die together are copied one by one, so that at least the first is whole. */
    sem_t *turn;
};

struct last_copy {
    struct process process;
    struct memory_copy pages;
    /* Once this is set, the fields above and below are the caller's to read. */
    atomic_bool is_done;
    bool is_usable;   /* otherwise `why` says why not */
    bool was_reaped;  /* the kernel took memory back before the copy was done */
    bool lacked_room; /* the disk and our memory could not take all pages */
    struct error why;

    /* The rest is private. */
    int pid, folder;
    uint64_t limit;
    pthread_t thread;
    bool is_joined, has_turn, has_copied_ahead;
    sem_t wake;
    pthread_rwlock_t reading; /* the thread gives it up only to wait or to use the disk */
    atomic_bool is_ordered, is_cancelled, must_stop_ahead;
    struct last_order order;
    void *_Atomic ballast;
};

/* Starts the thread. With a `limit`, which is the memory limit that the process is near, it copies
 * ahead. The file goes into `folder` if that has room. Returns null if no thread can be started. */
struct last_copy *last_copy_start(int pid, int folder, uint64_t limit);

/* Gives up the memory that was set aside for this moment. Call it first of all at a death. */
void last_copy_drop_ballast(struct last_copy *copy);

/* Has the thread bring the copy up to date, and then set `is_done`. It does not wait. */
void last_copy_order(struct last_copy *copy, struct last_order order);

/* Has the thread stop reading as soon as it can. It does not wait. */
void last_copy_cancel(struct last_copy *copy);

/* Keeps the thread out of the process until last_copy_readmit(). Returns false, and does nothing,
 * if the thread may be inside it now. It does not wait. */
bool last_copy_lock_out(struct last_copy *copy);
void last_copy_readmit(struct last_copy *copy);

/* Waits for the thread's end. */
void last_copy_join(struct last_copy *copy);

/* Ends the thread, frees the copy and sets `*copy` to null, which it may be already. */
void last_copy_free(struct last_copy **copy);
