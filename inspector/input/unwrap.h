/* Finds the cores and profiles in a file, beneath whatever they were passed on in. Their kind comes
 * from their bytes, never from a name. */
#pragma once

#include "base/progress.h"
#include "output/heap.h"
#include "target/core_file.h"

enum parcel_kind { PARCEL_CORE, PARCEL_DUMP, PARCEL_PPROF, PARCEL_FOLDED };

struct parcel {
    enum parcel_kind kind;
    char *name;       /* within the file, such as "/dumps/a.heap" or "#2"; or empty */
    int64_t modified; /* nanoseconds; 0 where it is not known */
    struct core_file core;
    struct dump_text content;
    note_vec notes;
};

struct parcels {
    VEC(struct parcel) list;
    bool is_wrapped; /* in more than compression */
    bool is_archive;
    note_vec notes;      /* of the whole file */
    struct bytes mapped; /* this and the next hold the contents */
    VEC(uint8_t *) buffers;
};

struct unwrap_options {
    progress_function *progress; /* or null */
    bool reads_little;           /* of a core, so that a packed copy will do */
};

/* On success there is at least one. `fd` stays the caller's; the result needs freeing in any case.
 */
bool unwrap_file(struct parcels *parcels, int fd, struct unwrap_options options,
                 struct error *error);
bool unwrap_bytes(struct parcels *parcels, struct bytes bytes, struct error *error);
void parcels_free(struct parcels *parcels);
