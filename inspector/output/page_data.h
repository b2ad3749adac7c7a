/* Writes the tree of holders and the excerpt of the graph into a page, for explorer.js to read. */
#pragma once

#include <stdio.h>

#include "profile/excerpt.h"

void page_put_holder_tree(const struct holder_tree *tree, FILE *out);
/* `input` is the words that name the target in a command. */
void page_put_excerpt(const struct excerpt *excerpt, const char *input, FILE *out);
