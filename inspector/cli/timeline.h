/* The files that `trend` reads, in the order in which they were made. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

struct moment {
    char *path;
    int64_t modified;  /* nanoseconds */
    bool was_named;    /* by the user, and not just found in a folder */
    struct run_id run; /* these two are known only of our own pprof files */
    enum profile_kind kind;
};

typedef VEC(struct moment) moment_vec;

/* Each input is a file or a folder. */
bool timeline_list(const name_vec *inputs, moment_vec *moments, note_vec *notes,
                   struct error *error);
void timeline_free(moment_vec *moments);
