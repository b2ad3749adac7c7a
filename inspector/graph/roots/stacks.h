/* Roots in the threads' registers, stacks and descriptors. */
#pragma once

#include "graph/roots/search.h"

/* Adds the roots of all threads, live or ended. It must come after the thread-local variables,
 * which lie at the top of a stack. */
void stacks_scan(struct root_search *search);
