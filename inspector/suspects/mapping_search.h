/* Looks into a group of mappings, and for whatever points to them. */
#pragma once

#include "suspects/mapping_groups.h"

/* The kernel joins neighbouring mappings that are alike. If the ranges are such mappings, which
 * shows in a header that repeats, this replaces them by the single mappings and returns true. */
bool mapping_split_equal_parts(struct image image, range_vec *ranges);

/* Fills in the part of the group that takes a search. The ranges are the group's, in address order.
 */
void mapping_search(const struct mapping_source *source, const range_vec *ranges,
                    struct mapping_group *group, struct intern *strings);
