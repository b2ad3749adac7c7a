#pragma once

#include <stdbool.h>

struct crash_settings {
    int pid;
    const char *folder;
    bool keep_core, writes_holders;
    char **next_handler; /* null, or a command that ends with null */
};
