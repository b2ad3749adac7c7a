/* A local copy of all the pages that a process has written, or of those in some ranges. Call
 * memory_copy_plan() to choose the pages, memory_copy_reserve() before a pause, and
 * memory_copy_fill() during it. */
#pragma once

#include "base/progress.h"
#include "target/shared_files.h"

/* Adjacent pages, of at most 1 MiB, that one system call copies. */
struct memory_copy_piece {
    struct range range;
    uint64_t offset;   /* where its copy starts in `bytes` */
    uint64_t copied;   /* how many bytes from its start could be read */
    bool is_of_a_file; /* it is a module's .data or .bss, or part of another mapped file */
};

struct memory_copy {
    /* Reads the copy, and may be used by several threads at once. A page that was not copied is
     * read from the process if a file backs it, or if `is_open` is set. An anonymous page that was
     * never written reads as zeros. */
    struct memory memory;
    const struct process *process;
    VEC(struct memory_copy_piece) pieces; /* sorted by address */
    shared_file_vec shared; /* for the pages of shared mappings that are in no piece */
    uint64_t size;          /* of the pieces together */
    uint8_t *bytes;
    uint64_t room; /* the capacity of `bytes` */
    bool is_open;  /* read every page that the copy lacks from the process */
};

/* Makes an empty copy. `memory` points back at the struct, which therefore must not move. */
void memory_copy_init(struct memory_copy *memory_copy, const struct process *process);

/* Frees the pages, the pieces and the shared files. */
void memory_copy_free(struct memory_copy *memory_copy);

/* Replaces the pieces by the written pages of the process's mappings, as /proc/PID/pagemap shows
 * them. If `only` is not null, it holds merged ranges, and pages outside them are left out. Returns
 * false, with an incomplete plan, if `deadline` (from clock_seconds()) passes. */
bool memory_copy_plan(struct memory_copy *memory_copy, const range_vec *only, double deadline);

/* Allocates room for `size` bytes, or returns false if there is no memory. With `touch`, also
 * writes to each page, so that memory_copy_fill() takes no page faults. */
bool memory_copy_reserve(struct memory_copy *memory_copy, uint64_t size, bool touch);

/* Copies a sample of the planned pieces, and returns the estimated seconds for copying them all.
 * Returns 0 if there are no pieces or no memory. */
double memory_copy_dry_run(struct memory_copy *memory_copy);

/* Copies the planned pieces, in parallel. The modules' data is copied first, so that in a running
 * process it points at nothing that is newer than the rest of the copy. Returns false if there is
 * no memory or `deadline` passes. `progress` may be null. */
bool memory_copy_fill(struct memory_copy *memory_copy, double deadline,
                      progress_function *progress);
