/* Says what a set of described objects is made of. */
#pragma once

#include "suspects/suspects_data.h"
#include "suspects/tree.h"

/* Returns the group of the type that holds the most among the objects. Its bytes are all that it
 * holds, and its count is 0 if there are no objects. */
struct group makeup_main_group(const struct tree *tree, const u32_vec *objects,
                               struct intern *strings);

/* Sets the suspect's `bulk` and `middle` from the set of its contents. With `is_linked`, its
 * elements become all the contents that have their type. */
void makeup_describe_below(const struct tree *tree, const uint64_t *contents, bool is_linked,
                           struct suspect_summary *suspect, struct intern *strings);
