/* For kernel.core_pattern. While the kernel waits for its core to be read, the crashed process is
 * still there. So the profile comes from its memory, and the core need not be read at all. */
#pragma once

#include "service/crash/settings.h"
#include "service/events.h"

struct crash_result {
    enum outcome outcome;
    bool has_no_allocator; /* as with most crashes, which is not worth a line in the system log */
};

/* The core is on standard input. */
struct crash_result crash_handle(const struct crash_settings *settings,
                                 const struct events *events);
