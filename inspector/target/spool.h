/* Gives random access to a stream: walks jump backwards, and gcore writes its notes last. */
#pragma once

#include "base/notes.h"
#include "base/progress.h"
#include "target/core_file.h"
#include "target/stream.h"

/* Copies a core into `file`, an empty temporary file, leaving holes for its zeros. A stream that
 * ends badly adds a note. `progress` may be null. */
bool spool_core(struct stream *stream, struct core_file *file, progress_function *progress,
                note_vec *notes, struct error *error);

/* Reads a profile into memory. */
bool spool_profile(struct stream *stream, byte_vec *bytes, note_vec *notes, struct error *error);
