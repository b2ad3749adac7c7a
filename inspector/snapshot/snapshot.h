/* A snapshot is what is taken from a target at one instant. snapshot_take is the only way to one.
 *
 * The caller says in a request what it needs and how a process may be held. A core, a running
 * process and a dying one then differ only inside this folder. */
#pragma once

#include "snapshot/session.h"

/* What a snapshot is to have. These may be combined. */
enum {
    NEED_SAMPLES = 1, /* The records of each heap's profiler. */
    NEED_CENSUS = 2,  /* A census of each heap, and the means to ask what lies at an address. */
    NEED_THREADS = 4, /* The registers and stacks of all threads. */
    NEED_OBJECTS = 8, /* An inventory of all objects, with the threads and all written memory. */
};

/* How a running process is kept still while it is copied. */
enum hold {
    HOLD_BY_PAUSE, /* It is stopped, for as short a time as possible. */
    HOLD_NEVER,    /* It runs on, so what is read has to be checked, and may be approximate. */
};

/* How long one command may stop a process, over all the snapshots that it takes. */
struct pause_budget {
    double limit, spent; /* In seconds. */
    double
        exact_limit; /* Unless it is 0, a copy of all pages is exact only if that fits in this. */
    unsigned stops;
};

/* What the user has said on the command line about taking snapshots. */
struct capture_options {
    enum hold hold;
    bool has_max_pause;      /* The user has given the limit. */
    double max_pause;        /* The limit of a command's pause budget. */
    uint64_t assumed_period; /* For session_init. */
};

struct snapshot_request {
    unsigned needs;
    enum hold hold;
    struct pause_budget *budget; /* Each stop is charged to it. It may be null under HOLD_NEVER. */
    const char *allocator;       /* Only the heaps of this allocator are read; null for all. */
    /* Without this, a request for samples fails if the target has none. With it, the snapshot's
     * `has_samples` tells. */
    bool samples_are_optional;
    /* For a service that must stay light: no memory is copied whole, and a heap whose census would
     * read all its pages is left out if the process has another. */
    bool is_frugal;
    progress_function *progress; /* Told of long copies; or null. */
};

/* The request of a service that never stops its process. */
#define FRUGAL_REQUEST ((struct snapshot_request){.hold = HOLD_NEVER, .is_frugal = true})

/* What a snapshot has of one heap. */
struct heap_snapshot {
    struct heap *heap;               /* It belongs to the session. */
    const struct profiler *profiler; /* The heap's. It frees the samples if the heap is gone. */
    const struct memory *memory;     /* Where the heap's own records are to be read from. */
    struct samples *samples;         /* Null unless they were needed, and the heap has tables. */
    struct heap_size size;           /* Set along with the samples. */
};

struct snapshot {
    unsigned needs;                  /* Those of the request. */
    VEC(struct heap_snapshot) parts; /* The heaps that were read, in the session's order. */
    /* The core, or the copy of the process. A copy has only the pages that the needs call for. */
    const struct memory *memory;

    bool has_samples;
    bool knows_live;        /* With samples: whether `live` could be measured. */
    struct live_total live; /* The live bytes of all heaps that have a profiler. */
    census_vec censuses;    /* With NEED_CENSUS: one for each heap that has a census. */
    /* With NEED_CENSUS: the resident bytes of each of the target's mappings; null for a core. */
    uint64_t *resident;
    struct inventory inventory; /* With NEED_OBJECTS. */
    note_vec notes;
};

/* Takes a snapshot. It stays valid until the session is refreshed or closed, or takes another one.
 * It needs freeing even on failure. An error of the kind ERROR_TIMEOUT means that the pause would
 * have been too long, and that the process runs on as before. */
bool snapshot_take(struct session *session, const struct snapshot_request *request,
                   struct snapshot *snapshot, struct error *error);

/* Takes samples if the target has any, and otherwise a census, with a note that says why. It is for
 * a service, which has no user to choose. The request's `needs` are ignored. */
bool snapshot_take_best(struct session *session, struct snapshot_request request,
                        struct snapshot *snapshot, struct error *error);

/* Adds to the snapshot's memory the innermost part of the stack of a thread that is being held. It
 * is for a dying process, whose snapshot must not need new memory, and does nothing for a core. */
void snapshot_add_stack(struct session *session, const struct thread *thread);

/* Lists anew the objects of a process that runs on, and replaces the snapshot's inventory. */
void snapshot_renew_inventory(struct session *session, struct snapshot *snapshot);

void snapshot_free(struct snapshot *snapshot);
