/* How a service tells its caller what happens. It prints nothing itself. */
#pragma once

#include "profile/profile.h"

struct events {
    void (*say)(void *context, const char *line);
    /* Optional. A result that is worth a look at once. */
    void (*show)(void *context, const struct profile *profile);
    void *context;
};

enum outcome { OUTCOME_COMPLETE, OUTCOME_FAILED, OUTCOME_PARTIAL };

void events_say(const struct events *events, const char *format, ...) PRINTF_LIKE(2, 3);
/* Says the warnings, and returns what they amount to. */
enum outcome events_warn(const struct events *events, const note_vec *notes);
