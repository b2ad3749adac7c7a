/* Writes a file that zstd has compressed. It appears under its name when it is closed. */
#pragma once

#include "base/files.h"

struct zstd_file {
    struct new_file file;
    struct ZSTD_CCtx_s *state; /* null unless the file is being written */
    int failure;               /* the errno of a failure, or 0; nothing is written after one */
};

/* Starts a file of mode 0600. `folder` may be -1, which is a failure. */
void zstd_file_open(struct zstd_file *file, int folder, const char *name);
void zstd_file_write(struct zstd_file *file, const void *bytes, size_t size);
/* Commits the file even after a failure, because its start is still worth keeping. */
void zstd_file_close(struct zstd_file *file);
