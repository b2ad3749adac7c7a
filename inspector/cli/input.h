/* Opens whatever the user names. Its kind comes from its bytes, never from its name. */
#pragma once

#include "cli/options.h"
#include "input/unwrap.h"
#include "report/heap_graph.h"
#include "report/report_data.h"

struct input {
    const char *name; /* For messages; null for a process. */
    bool is_target;   /* It is a core or a process, in `session`, and not a stored profile. */
    struct session session;
    struct pause_budget budget; /* For all the snapshots of this input. */
    struct profile profile;     /* A stored profile; or one that a command makes of the target. */
    const char *format;         /* The name of a stored profile's format. */
};

/* Opens a file, or the process of -p if `path` is null. The input needs closing even on failure,
 * and must not move. */
bool input_open(struct input *input, const char *path, const struct options *options,
                struct binary_cache *binaries, struct error *error);
/* Opens the command's one input, which must be a core or a process. */
bool input_open_target(struct input *input, const struct options *options,
                       struct binary_cache *binaries, struct error *error);
void input_close(struct input *input);

/* Hands over a stored profile, or makes one of a target. That is of the wanted `kind` as far as the
 * target allows: one without allocation stacks gives its holders, and a warning that says so. The
 * profile needs freeing even on failure. */
bool input_take_profile(struct input *input, const struct options *options, enum profile_kind kind,
                        struct profile *profile, struct error *error);

/* Opens an input, and takes its profile of stacks in the same way. */
bool input_profile(const char *path, const struct options *options, struct binary_cache *binaries,
                   struct profile *profile, struct error *error);

/* These are the two halves of input_profile, for a file that may hold several dumps. `name` is the
 * file's path, followed by the name of the dump. */
bool input_unwrap(const char *path, const struct options *options, struct input_items *items,
                  struct error *error);
bool input_profile_of_item(const char *name, const struct input_item *item,
                           const struct options *options, struct binary_cache *binaries,
                           struct profile *profile, struct error *error);

/* Each of the next four reads an open target as the options say, and tells the user of any pause.
 * Its result needs freeing even on failure, and an error names the input. */

bool input_snapshot(struct input *input, const struct options *options, unsigned needs,
                    struct snapshot *snapshot, struct error *error);
bool input_memory_summary(struct input *input, const struct options *options,
                          struct memory_summary *summary, struct error *error);
bool input_heap_graph(struct input *input, const struct options *options,
                      struct heap_graph *heap_graph, struct error *error);
/* If `why_no_graph` is set, the graph is left out for that reason. */
bool input_report(struct input *input, const struct options *options, const char *why_no_graph,
                  struct report_data *data, struct error *error);

/* Builds the graph without a further stop, to add types to another result. It does so only if the
 * summary shows that this is quick, or if the user gave --types; otherwise it adds a note that says
 * why there are no types. The graph needs freeing in any case. */
bool input_graph_for_types(struct input *input, const struct options *options,
                           const struct memory_summary *summary, struct heap_graph *heap_graph,
                           note_vec *notes);

/* Returns a new string with the words that name the input in a command, such as "-p 1234". */
char *input_name_for_command(const struct input *input, const struct options *options);
