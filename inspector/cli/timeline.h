/* The files that `trend` reads, in the order in which they were made. */
#pragma once

#include "base/error.h"
#include "base/notes.h"

struct moment {
    char *path;
    int64_t modified; /* nanoseconds */
    bool was_named;   /* by the user, and not just found in a folder */
};

typedef VEC(struct moment) moment_vec;

/* Each input is a file or a folder. */
bool timeline_list(const name_vec *inputs, moment_vec *moments, note_vec *notes,
                   struct error *error);
void timeline_free(moment_vec *moments);
