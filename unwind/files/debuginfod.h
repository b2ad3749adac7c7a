/* Downloads files by build ID, through elfutils' debuginfod client and its cache. */
#pragma once

#include <stdbool.h>

/* Returns whether DEBUGINFOD_URLS names a server. Without it, no connection is ever opened. */
bool debuginfod_is_configured(void);

/* Returns a static message that says why downloads cannot work, or null if they can. */
const char *debuginfod_obstacle(void);

/* Downloads the debug file or the executable with this hexadecimal build ID, which may take long.
 * Returns a descriptor and sets `*path`; the caller closes the one and frees the other. Returns -1
 * on failure. */
int debuginfod_fetch(const char *build_id, bool debug_file, char **path);
