/* Builds one gzip member from pieces that are compressed separately, and so can be compressed in
 * parallel. This works because flushed deflate streams can be concatenated. */
#pragma once

#include <stdio.h>

#include "base/cursor.h"
#include "base/vec.h"

struct gzip_piece {
    byte_vec packed;
    uint32_t checksum;
    size_t plain_size;
};

/* Compresses one piece of less than 4 GiB. `is_urgent` chooses speed over size. `is_last` must be
 * true for the final piece, and for no other. */
struct gzip_piece gzip_pack(struct bytes plain, bool is_urgent, bool is_last);

/* Writes the pieces as one gzip file, and frees their bytes. The caller checks `out` for errors. */
void gzip_write(struct gzip_piece *pieces, size_t count, FILE *out);
