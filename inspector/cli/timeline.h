/* The files that `trend` reads, in the order in which they were made. */
#pragma once

#include "base/error.h"
#include "cli/options.h"
#include "input/unwrap.h"
#include "profile/profile.h"

struct moment {
    char *path;
    int64_t modified;  /* nanoseconds */
    bool was_named;    /* by the user, and not just found in a folder */
    struct run_id run; /* these two are known only of our own pprof files */
    enum profile_kind kind;
    const struct input_item *item; /* if it is one of several in a file; or null */
};

typedef VEC(struct moment) moment_vec;

struct timeline {
    moment_vec moments;
    VEC(struct input_items) bundles;
};

/* Each input is a file, a folder, or an archive, which counts as a folder. */
bool timeline_list(const struct options *options, struct timeline *timeline, note_vec *notes,
                   struct error *error);
void timeline_free(struct timeline *timeline);
