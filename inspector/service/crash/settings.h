/* What the user asked of `core-handler`. */
#pragma once

#include <stdbool.h>

struct crash_settings {
    int pid;            /* the crashed process, from %P in core_pattern */
    const char *folder; /* where the results go */
    bool keep_core, writes_holders;
    char **next_handler; /* the command of --then, ending with null; or null */
};
