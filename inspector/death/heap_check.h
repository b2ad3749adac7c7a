/* Lists what is damaged in a heap, and the pointers that lead to freed objects. It does so whether
 * the process crashed or not. */
#pragma once

#include "death/blocks.h"

/* Overwrites `check`, whose strings it uses in place of those of the source. If `death` was inside
 * an allocator, that thread is no excuse for records that disagree. */
void heap_check_take(struct heap_check *check, struct block_source source,
                     const struct death *death);
