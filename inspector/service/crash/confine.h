/* Runs a parser of untrusted bytes in a child without privileges, network or the right to write
 * files. It speaks through its parent, and opens binaries by asking it. The parent hands over
 * programs, libraries and debug files, and nothing else. */
#pragma once

#include "service/events.h"
#include "unwind/files/locate.h"

enum { CONFINE_FAILED = 9 }; /* the exit status of a child that could not give up its rights */

struct confined {
    int pid;    /* 0 in the child */
    int socket; /* to the other */
};

/* As fork does, it returns in both. False if there is no child. */
bool confine_fork(struct confined *child);
/* In the child: gives up root for good, and makes `options` and `events` go through the parent.
 * Exits if it cannot. */
void confine_self(struct confined *self, struct locate_options *options, struct events *events);

/* In the parent: serves the child until it ends, or kills it after `patience` seconds. `root` is
 * the target's root folder, or -1. Returns the child's wait status. */
int confine_serve(struct confined *child, int root, double patience, const struct events *events);
