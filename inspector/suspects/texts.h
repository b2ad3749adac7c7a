/* Finds the text by which a person would know an object: a client's name, a key or a path. This is
 * the program's data, so it is shown only to a user who has asked for contents. */
#pragma once

#include "suspects/suspects_data.h"
#include "suspects/tree.h"

/* Adds to `texts` the likeliest names in the objects, and in what they point to within two hops.
 * The set `contents` is entered only if `stays_inside`, and then nothing else is. Without
 * `strings`, it only says whether there are any.
 */
void texts_find_names(struct texts *texts, const struct graph *graph, const u32_vec *objects,
                      const uint64_t *contents, bool stays_inside, struct intern *strings);

/* Adds the start that the first text in most of these ranges has in common. */
void texts_find_prefix(struct texts *texts, struct image image, const range_vec *samples,
                       struct intern *strings);
