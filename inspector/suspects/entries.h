/* Chooses, among the children of one level of a chain, the objects that the next level starts with.
 */
#pragma once

#include "suspects/chain.h"

enum {
    /* One kind stands for all the children if it has this percentage of their weight, as in
     * Eclipse's Memory Analyzer. */
    DOMINANT = 70,
    MAX_OUTLIERS = 8,
    /* An outlier has this many times the mean of the rest. */
    OUTLIER_FACTOR = 8,
    /* A table's children are no elements if they have this many times less than its elements, as
     * short keys have beside large values. */
    MAX_WEIGHT_RATIO = 16,
};

/* The children are those of `parents` objects, or of a root if that is 0. Those of one owner lie
 * side by side, and there is at least one. */
struct level entries_choose(const struct tree *tree, const u32_vec *children, size_t parents);

/* Returns the kind whose objects among these weigh most themselves. */
uint32_t entries_heaviest_kind(const struct tree *tree, const u32_vec *objects);
