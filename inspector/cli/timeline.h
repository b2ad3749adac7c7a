/* The files that `trend` reads, in the order in which they were made. */
#pragma once

#include "base/error.h"
#include "cli/options.h"
#include "input/unwrap.h"
#include "profile/profile.h"

struct snapshot_file {
    char *path;
    int64_t modified;       /* nanoseconds */
    bool was_named;         /* The user named it; it was not just found in a folder. */
    struct run_id run;      /* It is all zeros unless the file is one of our own pprof files. */
    enum profile_kind kind; /* It is PROFILE_KINDS if it is not known. */
    const struct input_item *item; /* Its content, if it is one of several in a file. */
};

typedef VEC(struct snapshot_file) snapshot_file_vec;

struct timeline {
    snapshot_file_vec files;
    VEC(struct input_items) bundles;
};

/* Lists the snapshots among the user's inputs, oldest first. An input is a file, a folder, or an
 * archive, which counts as a folder. Files of other runs or kinds are left out, with a note. It
 * fails if an input cannot be opened. `timeline` must start as zeros, and needs freeing even on
 * failure. */
bool timeline_list(const struct options *options, struct timeline *timeline, note_vec *notes,
                   struct error *error);
void timeline_free(struct timeline *timeline);
