/* A copy of all that a process has written, or of some ranges of it. */
#pragma once

#include "base/progress.h"
#include "target/shared_files.h"

struct memory_copy_piece {
    struct range range;
    uint64_t offset; /* in `bytes` */
    uint64_t copied; /* from its start */
    bool is_of_a_file;
};

struct memory_copy {
    /* Serves several threads at once. What was not copied comes from the process, if it cannot have
     * changed or if `is_open`; other pages that it had never written are zeros. */
    struct memory memory;
    const struct process *process;
    VEC(struct memory_copy_piece) pieces;
    shared_file_vec shared; /* for the pages of shared mappings that are in no piece */
    uint64_t size;          /* of the pieces together */
    uint8_t *bytes;
    uint64_t room;
    bool is_open;
};

/* It must not move afterwards. */
void memory_copy_init(struct memory_copy *memory_copy, const struct process *process);
void memory_copy_free(struct memory_copy *memory_copy);

/* Replaces the pieces by the written pages of the process's mappings, or only by those within the
 * merged ranges of `only`. False if the deadline passes. */
bool memory_copy_plan(struct memory_copy *memory_copy, const range_vec *only, double deadline);

/* Makes room for this many bytes, and with `touch` spares the copy its page faults. */
bool memory_copy_reserve(struct memory_copy *memory_copy, uint64_t size, bool touch);

/* Copies a sample of the pieces, and returns the seconds that all of them would take. */
double memory_copy_dry_run(struct memory_copy *memory_copy);

/* The modules' data comes first, so that what it points to is no newer than the rest of the copy.
 * False if there is no room, or if the deadline passes. `progress` may be null. */
bool memory_copy_fill(struct memory_copy *memory_copy, double deadline,
                      progress_function *progress);
