/* Memory that is held for nothing: capacity that is not in use, and copies of one value. */
#pragma once

#include "suspects/chain.h"
#include "suspects/suspects_data.h"

/* Fills in the suspect's spare capacity and duplicates, if either is most of the level's bytes.
 * `sample` has objects of that level, each with a chance by its weight. */
void waste_measure(struct suspect_summary *suspect, const struct tree *tree,
                   const struct level *level, const u32_vec *sample);
