/* The `core-handler` service, for kernel.core_pattern. While the kernel waits for a core to be
 * read, the crashed process still exists. So the profile usually comes from the process's memory,
 * and the core need not be read at all. */
#pragma once

#include "service/crash/settings.h"
#include "service/events.h"

struct crash_result {
    enum outcome outcome;
    /* The process had no known allocator. That is true of most crashes, so it is not worth a line
     * in the system log. */
    bool has_no_allocator;
};

/* Handles one crash, whose core is on standard input. Writes the final profile and, as the settings
 * ask, writes the holders profile, keeps the core and passes it to the next handler. All parsing
 * happens in confined children. Failures are reported through `events`. This sets the umask, and
 * ignores SIGPIPE and SIGXFSZ for good. */
struct crash_result crash_handle(const struct crash_settings *settings,
                                 const struct events *events);
