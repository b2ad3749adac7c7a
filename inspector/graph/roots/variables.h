/* Roots in global and thread-local variables. */
#pragma once

#include "graph/roots/search.h"

void variables_scan_thread_local(struct root_search *search);
void variables_scan_global(struct root_search *search);
