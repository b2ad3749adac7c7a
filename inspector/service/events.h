/* How a service (watch, serve or core-handler) tells its caller what happens. A service prints
 * nothing itself. */
#pragma once

#include "profile/profile.h"

struct events {
    /* Receives one message, without a newline. `line` is valid only during the call. */
    void (*say)(void *context, const char *line);
    /* Receives a profile that the user should see at once, valid only during the call. Only `watch`
     * calls this; other services may leave it null. */
    void (*show)(void *context, const struct profile *profile);
    void *context;
};

/* How a piece of work ended. Child processes pass these values as their exit status, so
 * OUTCOME_COMPLETE must be 0. */
enum outcome { OUTCOME_COMPLETE, OUTCOME_FAILED, OUTCOME_PARTIAL };

/* Formats one message and passes it to `say`. The message is cut off at 4,095 bytes. */
void events_say(const struct events *events, const char *format, ...) PRINTF_LIKE(2, 3);

/* Says every note that is more than a plain fact. Returns OUTCOME_PARTIAL if any note marks the
 * result as partial, and otherwise OUTCOME_COMPLETE. */
enum outcome events_warn(const struct events *events, const note_vec *notes);
