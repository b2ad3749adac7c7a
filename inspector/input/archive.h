/* Reads tar and zip archives as a stream, through libarchive. Nothing is extracted to a disk, so
 * the names in an archive are only ever labels. */
#pragma once

#include "base/notes.h"
#include "target/stream.h"

/* One regular file in an archive. All of it is valid only during the visit. */
struct archive_member {
    const char *name;
    int64_t modified; /* in nanoseconds since the epoch */
    struct stream *stream;
};

/* Each function may stop the reading by filling `error` and returning false. */
struct archive_visitor {
    /* Is called for each regular file, and need not read the file to its end. */
    bool (*visit)(void *context, const struct archive_member *member, struct error *error);
    /* Is told of each run of bytes that is taken from the archive's own stream. */
    bool (*spend)(void *context, uint64_t bytes, struct error *error);
    void *context;
};

/* Tells whether a file that starts with these bytes is a tar or zip archive. */
bool archive_sniff(struct bytes start);

/* Visits the regular files in their order in the archive. If the archive is cut or damaged, the
 * files before that point are visited, a note is added, and the call still succeeds. It fails if
 * the visitor does, if libarchive is missing, or if the archive is encrypted or has too many files.
 */
bool archive_visit(struct stream *stream, const struct archive_visitor *visitor, note_vec *notes,
                   struct error *error);
