/* Roots in global and thread-local variables. */
#pragma once

#include "graph/roots/search.h"

/* Both add a root for each pointer in such variables, named by its symbol or else by its offset,
 * and add the variables that DWARF describes to the typed roots. */
void variables_scan_thread_local(struct root_search *search);
void variables_scan_global(struct root_search *search);
