/* The evidence behind the opening of `report`. */
#pragma once

#include "output/document.h"
#include "suspects/suspects_data.h"

/* Adds the path to each suspect. People see those of the first `shown`. */
void suspects_add_paths(struct document *document, const struct suspects *suspects, size_t shown);
/* Adds the parts of the process's memory. People see up to `top` rows, or all if that is 0. */
void suspects_add_memory(struct document *document, const struct suspects *suspects, size_t top);
