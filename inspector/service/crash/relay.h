/* Copies the core from standard input to everything that wants it. If one destination fails, the
 * others still get the whole core. */
#pragma once

#include "service/crash/settings.h"
#include "service/events.h"

/* Stores the core in `folder` under --keep-core, passes it to the handler of --then and waits for
 * that handler, and writes it to the descriptor `parser`. This closes `parser`. Both `parser` and
 * `folder` may be -1.
 *
 * Sets `*size` to the bytes that were read here, which is 0 if the next handler alone read them.
 * Returns false, after saying why, if the core could not be kept or the next handler failed. */
bool relay_core(const struct crash_settings *settings, const struct events *events, int folder,
                int parser, uint64_t *size);
