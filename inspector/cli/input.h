/* Opens whatever the user names. Its kind comes from its bytes, never from its name. */
#pragma once

#include "cli/options.h"
#include "input/unwrap.h"
#include "report/heap_graph.h"
#include "report/report_data.h"

struct input {
    const char *name; /* for messages */
    bool is_target;   /* a core or a process, in `session`; otherwise a stored profile */
    struct session session;
    struct profile profile;
    const char *format; /* of a stored one */
};

/* A null `path` stands for -p PID. The input needs closing even on failure, and must not move. */
bool input_open(struct input *input, const char *path, const struct options *options,
                struct binary_cache *binaries, struct error *error);
void input_close(struct input *input);

/* Opens an input and makes a profile of it, which needs freeing even on failure. */
bool input_profile(const char *path, const struct options *options, struct binary_cache *binaries,
                   struct profile *profile, struct error *error);

/* The two halves of that, for a file that may hold several. `name` is its path, then the item's.
 */
bool input_unwrap(const char *path, const struct options *options, struct input_items *items,
                  struct error *error);
bool input_profile_of_item(const char *name, const struct input_item *item,
                           const struct options *options, struct binary_cache *binaries,
                           struct profile *profile, struct error *error);

/* Opens an input that must be a core or a process, and captures it. */
bool input_capture(struct input *input, const char *path, const struct options *options,
                   struct binary_cache *binaries, unsigned wants, struct capture *capture,
                   struct error *error);

/* The same, for where all of its memory sits. */
bool input_memory_summary(struct input *input, const struct options *options,
                          struct binary_cache *binaries, struct census *census,
                          struct error *error);

/* The same, for its graph of objects. */
bool input_heap_graph(struct input *input, const struct options *options,
                      struct binary_cache *binaries, struct heap_graph *heap_graph,
                      struct error *error);

/* The same, for all that can be learned. The findings need freeing even on failure. */
bool input_open_target(struct input *input, const struct options *options,
                       struct binary_cache *binaries, struct error *error);
/* For that target. With a reason, the graph is left out. The findings need freeing in any case. */
bool input_findings(struct input *input, const struct options *options, const char *why_no_graph,
                    struct findings *findings, struct error *error);

/* Finds the types of an open target's objects, if that is quick or asked for. Otherwise it notes
 * why not. The survey needs freeing in any case. */
bool input_graph_unpaused(struct input *input, const struct options *options,
                          const struct census *census, struct heap_graph *heap_graph,
                          note_vec *notes);
