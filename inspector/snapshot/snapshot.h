/* The one way from a target to its raw content: a core, a running process and a dying one differ
 * only in what holds them still. Afterwards the target is no longer needed. */
#pragma once

#include "snapshot/copy.h"

/* It needs freeing even on failure. */
bool capture_take(struct session *session, unsigned wants, struct capture *capture,
                  struct error *error);

/* For a caller with nobody to ask: samples if they can be had, and otherwise a census. */
bool capture_take_best(struct session *session, struct capture *capture, struct error *error);

/* Whether a heap is profiling, or may have been and has lost its roots. */
bool capture_may_have_samples(const struct session *session);
