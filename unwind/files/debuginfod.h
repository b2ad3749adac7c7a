/* Downloads by build ID, through elfutils' client and its cache. */
#pragma once

#include <stdbool.h>

/* Whether DEBUGINFOD_URLS names a server. Without it no connection is ever opened. */
bool debuginfod_is_configured(void);

/* Null if downloads can work; otherwise why not. */
const char *debuginfod_obstacle(void);

/* Returns a descriptor and a new string with its path, or -1. */
int debuginfod_fetch(const char *build_id, bool debug_file, char **path);
