/* Stores a stream so that it can be read in any order. That is needed because pointers lead
 * backwards, and because gcore writes its notes last. */
#pragma once

#include "base/notes.h"
#include "base/progress.h"
#include "target/core_file.h"
#include "target/stream.h"

/* Copies a core into `file`, which must be an empty temporary file; zeros take no disk space. A
 * stream that is cut short adds a note and still succeeds. Returns false, with `error` set, if the
 * stream is not a core, is damaged or implausibly long, or would fill the disk. `progress` may be
 * null. */
bool spool_core(struct stream *stream, struct core_file *file, progress_function *progress,
                note_vec *notes, struct error *error);

/* Appends the whole stream to `bytes`, which the caller frees in any case. A stream that is cut
 * short adds a note and still succeeds. Returns false, with `error` set, if the stream is damaged,
 * exceeds 1 GiB, or expands like a decompression bomb. */
bool spool_profile(struct stream *stream, byte_vec *bytes, note_vec *notes, struct error *error);
