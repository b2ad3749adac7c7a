/* A profile as a flame graph. flame.js draws it from the data that is written here. */
#pragma once

#include "output/format.h"
#include "view/call_tree.h"

/* The build embeds these from the scripts in this folder, and from page.css. */
extern const char page_script[], page_style[];

struct flame {
    const struct profile *profile;
    struct names names;
    struct call_tree tree;
    const char *root; /* what the frame of the total is called */
    char *legend;
};

/* Lays out the profile, which must outlast the result. */
void flame_open(struct flame *flame, const struct profile_output *output);
void flame_close(struct flame *flame);

/* Whether a node of a difference has changed by no more than sampling could explain. */
bool flame_is_noise(const struct tree_node *node);

/* Writes the names and the nodes, in elements called `tag`, for flame.js to read. `key` stands for
 * this graph in a URL. */
void flame_put_data(const struct flame *flame, const char *tag, const char *key, FILE *out);
/* Lays out the profile and writes its data, for an HTML page. */
void flame_write(const struct profile_output *output, const char *key, FILE *out);
