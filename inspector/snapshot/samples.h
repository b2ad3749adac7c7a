/* What a snapshot does for the profilers' records, beyond reading them. */
#pragma once

#include "snapshot/snapshot.h"

/* Searches all memory for the records of each heap whose tables are damaged for good. Returns
 * whether it found any, in which case the samples have to be read again. */
bool samples_salvage(struct session *session, const struct snapshot *snapshot);

/* Whether any heap has a profile to give. If none has, `error` says why. */
bool samples_exist(struct session *session, const struct snapshot *snapshot, struct error *error);

/* Names the threads, corrects the counters, and measures how much of the heap the samples cover.
 * These need the target, but not that it holds still. */
void samples_complete(struct session *session, struct snapshot *snapshot);
