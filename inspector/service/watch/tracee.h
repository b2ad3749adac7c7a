/* A tracee is one process that the tracer has attached to, in order to hold it at its death. */
#pragma once

#include "service/events.h"
#include "service/watch/settings.h"
#include "service/watch/slot.h"
#include "snapshot/snapshot.h"
#include "target/exit_trap.h"
#include "target/last_copy.h"
#include "target/oom.h"
#include "target/thread_keeper.h"

/* What the kernel calls a process that writes the results of a death. */
#define WRITER_NAME "heapinspect-out"

/* What has been taken from a dying tracee. */
struct remains {
    struct ending ending;
    /* The slot may go to another process before a writer needs these. */
    struct {
        bool is_discovered;
        uint64_t oldest, newest;
        int64_t newest_time;
    } slot;
    struct snapshot snapshot; /* for the final profile, if `has_snapshot` */
    struct error why;         /* why there is none */
    bool has_snapshot;
    bool awaits_census;  /* it is to be taken from the copy, since it reads all of the heap */
    bool has_warned;     /* what the copy lacks has been said with that census */
    bool has_reserve;    /* the session's page cache is the watch's reserve */
    bool is_copying;     /* the tracee is held, or was, for a copy that has not been collected */
    double deadline;     /* when the copy must end */
    double reads_end_by; /* until when a read that is under way delays the release; 0 if no OOM */
};

struct tracee {
    int pid;
    struct session session;
    struct exit_trap trap;
    struct oom_watch oom;
    struct process_slot *slot;
    /* These two are null, except near a memory limit and at the death. */
    struct thread_keeper *keeper;
    struct last_copy *copy;
    bool is_near;
    struct remains remains;
    uint64_t version; /* of the heaps that the session has from the shared state */
    bool is_prepared; /* those heaps are settled */
    bool was_awaited; /* the tracer has already waited once for it to reach its trap */
    double next_maintenance, retry; /* when tracee_maintain() is due, and the delay until then */
};

/* What all the tracees of a watch have in common. */
struct watch {
    const struct watch_settings *settings;
    const struct events *events;
    struct binary_cache *binaries;
    struct slot_table *shared;
    int folder;                /* descriptor of the output folder */
    int snapshotter;           /* its PID, or 0 once it has ended */
    double readers_held_until; /* 0 while the snapshotter and its job run */
    struct page_cache reserve; /* locked in memory, and lent to the tracee that dies */
    size_t reserved_pages;
    bool is_reserve_lent, has_had_children;
    bool has_deaths_waiting; /* a dying tracee has not had its final profile taken yet */
    unsigned copying;        /* how many tracees are being copied at their death */
    sem_t turn;              /* see struct last_order */
    /* Pipes that close when the newest writer has written its profile, and its report; or -1. */
    int last_profile, last_report;
};

/* Opens process `pid` and acquires a slot for it, but does not yet trace it. Returns null, with
 * `error` set, if the process cannot be opened or no slot is free (ERROR_NO_ROOM). */
struct tracee *tracee_open(struct watch *watch, int pid, bool is_discovered, struct error *error);

/* Releases the slot, frees the tracee and sets `*tracee` to null. `*tracee` may be null already. */
void tracee_close(struct tracee **tracee);

/* Ends the threads that serve the tracee, and frees its copy and its remains. */
void tracee_rest(struct tracee *tracee);

/* Whether tracee_maintain() is due. */
bool tracee_needs_maintenance(const struct tracee *tracee);

/* Keeps the exit trap, the heaps and the reserve of pages ready for a death at any moment, and sets
 * `next_maintenance`. It does nothing slow. Returns false, with `error` set, if the process may not
 * be traced. */
bool tracee_maintain(struct watch *watch, struct tracee *tracee, struct error *error);

/* Continues those of the tracee's threads that have stopped for us. Returns whether the tracee is
 * dying or dead. It never waits. */
bool tracee_poll(struct tracee *tracee);
