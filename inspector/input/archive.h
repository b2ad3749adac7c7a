/* tar and zip, through libarchive. */
#pragma once

#include "base/notes.h"
#include "target/stream.h"

struct archive_member {
    const char *name;
    int64_t modified; /* nanoseconds */
    struct stream *stream;
};

struct archive_visitor {
    bool (*visit)(void *context, const struct archive_member *member, struct error *error);
    /* Is told of the bytes that the archive reads, and can refuse more. */
    bool (*spend)(void *context, uint64_t bytes, struct error *error);
    void *context;
};

bool archive_sniff(struct bytes start);
/* Visits each regular file. An archive that is cut or damaged after its start leaves a note. */
bool archive_visit(struct stream *stream, const struct archive_visitor *visitor, note_vec *notes,
                   struct error *error);
