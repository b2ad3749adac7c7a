/* Passes the core on standard input to all who want it. One that fails costs the others nothing. */
#pragma once

#include "service/crash/settings.h"
#include "service/events.h"

/* Stores it with --keep-core, hands it to --then, and writes it to `parser` unless that is -1.
 * Takes over `parser`. `folder` may be -1. Sets `size` to the bytes that passed through, and
 * returns false if the core could not be kept or handed on. */
bool relay_core(const struct crash_settings *settings, const struct events *events, int folder,
                int parser, uint64_t *size);
