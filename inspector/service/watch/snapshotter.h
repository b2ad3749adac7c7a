/* The second process of a watch. For each slot that the tracer has acquired, it finds the heaps,
 * publishes them, writes snapshots and starts holders jobs. It never pauses a watched process. */
#pragma once

#include "service/watch/retention.h"
#include "service/watch/slot.h"

/* Forks the snapshotter, which runs until it is stopped or the caller dies. Returns its PID, or -1
 * with errno set. */
int snapshotter_start(struct slot_table *shared, struct output_dir output_dir,
                      struct binary_cache *binaries);

/* Kills and reaps the snapshotter, if `*pid` is one, and sets `*pid` to 0. What the snapshotter has
 * published stays readable. */
void snapshotter_stop(int *pid);

/* Returns whether the process is a fork of heapinspect that has not yet called exec. Its heap would
 * be ours, and must not be taken for the command's. */
bool is_copy_of_us(const struct process *process);
