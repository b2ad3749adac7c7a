/* Explains a bad pointer, or an allocator's complaint, by the state of the heap. */
#pragma once

#include "death/blocks.h"
#include "death/examine.h"

/* Overwrites `check` as heap_check_take does. It then refines the kind of the death, and fills in
 * its blocks. If the heap has no evidence, it at most says where the pointer was read. `check` must
 * outlast the death. */
void death_diagnose(struct death *death, const struct examination *examination,
                    const struct paths *paths, struct origins *origins, const heap_vec *heaps,
                    struct heap_check *check);
