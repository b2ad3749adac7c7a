/* Runs a parser of untrusted bytes in a child that has no privileges, no network and no right to
 * open files. The child sends its messages through its parent, and asks the parent to open
 * binaries. The parent hands over only programs, libraries and debug files (file_policy.h). */
#pragma once

#include "service/events.h"
#include "unwind/files/locate.h"

enum { CONFINE_FAILED = 9 }; /* the exit status of a child that could not give up its rights */

struct confined {
    int pid;    /* the child's PID in the parent, and 0 in the child */
    int socket; /* connects the parent and the child */
};

/* Forks, and returns true in both processes. The child is not confined until it calls
 * confine_self(). Returns false, with errno set, if there is no child. */
bool confine_fork(struct confined *child);

/* In the child: gives up root for good, and installs the filter of system calls. Sets `options` and
 * `events` to go through the parent; both then point to `self`. Exits with CONFINE_FAILED if any
 * right cannot be given up. */
void confine_self(struct confined *self, struct locate_options *options, struct events *events);

/* In the parent: answers the child's requests until it ends, and kills it after `timeout` seconds.
 * `root` is a descriptor of the target's root folder, or -1. Closes the socket, reaps the child and
 * returns its wait status. */
int confine_serve(struct confined *child, int root, double timeout, const struct events *events);
