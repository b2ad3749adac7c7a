/* The anonymous, writable pages that a process has touched, for a search through all of them. To
 * read the others would cost time, and cost the process page tables. */
#pragma once

#include "target/process.h"

struct touched {
    struct memory memory; /* which reads any address, and whose scans skip the rest */
    const struct process *process;
    int pagemap;
    double deadline; /* from then on, all is absent */
};

/* It must not move afterwards. */
void touched_open(struct touched *touched, const struct process *process, double seconds);
void touched_close(struct touched *touched);
