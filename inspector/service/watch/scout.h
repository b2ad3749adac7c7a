/* The second process of a watch. */
#pragma once

#include "service/watch/archive.h"
#include "service/watch/series.h"

/* Returns its PID, or -1. */
int scout_start(struct register_of_series *shared, struct shelf shelf,
                struct binary_cache *binaries);
/* Sets `pid` to 0. What it has posted stays readable. */
void scout_stop(int *pid);

/* Until its exec a command is a copy of us, and we may have a profiler of our own. */
bool is_copy_of_us(const struct process *process);
