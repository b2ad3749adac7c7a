/* A view of a running process for searching all its heap-like memory: the anonymous, writable pages
 * that it has touched. Reading the untouched pages would cost us time, and would cost the process
 * page tables. */
#pragma once

#include "target/process.h"

struct touched {
    struct memory memory; /* reads any address, but scans skip all other pages */
    const struct process *process;
    int pagemap;
    bool includes_files; /* the caller may set this, to see writable mappings of files too */
    double deadline;     /* after this time, scans find nothing more */
};

/* Opens the view, whose scans end `seconds` from now. `memory` points back at the struct, which
 * therefore must not move. */
void touched_open(struct touched *touched, const struct process *process, double seconds);

/* Closes the view's pagemap. */
void touched_close(struct touched *touched);
