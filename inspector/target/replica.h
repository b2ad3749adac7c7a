/* A copy of all that a process has written, or of some ranges of it. */
#pragma once

#include "base/progress.h"
#include "target/shared_files.h"

struct replica_piece {
    struct range range;
    uint64_t offset; /* in `bytes` */
    uint64_t copied; /* from its start */
    bool is_of_a_file;
};

struct replica {
    /* Serves several threads at once. What was not copied comes from the process, if it cannot have
     * changed or if `is_open`; other pages that it had never written are zeros. */
    struct memory memory;
    const struct process *process;
    VEC(struct replica_piece) pieces;
    shared_file_vec shared; /* for the pages of shared mappings that are in no piece */
    uint64_t size;          /* of the pieces together */
    uint8_t *bytes;
    uint64_t room;
    bool is_open;
};

/* It must not move afterwards. */
void replica_init(struct replica *replica, const struct process *process);
void replica_free(struct replica *replica);

/* Replaces the pieces by the written pages of the process's mappings, or only by those within the
 * merged ranges of `only`. False if the deadline passes. */
bool replica_plan(struct replica *replica, const range_vec *only, double deadline);

/* Makes room for this many bytes, and with `touch` spares the copy its page faults. */
bool replica_reserve(struct replica *replica, uint64_t size, bool touch);

/* Copies a sample of the pieces, and returns the seconds that all of them would take. */
double replica_rehearse(struct replica *replica);

/* The modules' data comes first, so that what it points to is no newer than the rest of the copy.
 * False if there is no room, or if the deadline passes. `progress` may be null. */
bool replica_copy(struct replica *replica, double deadline, progress_function *progress);
