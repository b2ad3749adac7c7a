/* One gzip member out of pieces that are compressed apart: flushed runs of deflate can be joined.
 */
#pragma once

#include <stdio.h>

#include "base/cursor.h"
#include "base/vec.h"

struct gzip_piece {
    byte_vec packed;
    uint32_t checksum;
    size_t plain_size;
};

struct gzip_piece gzip_pack(struct bytes plain, bool is_urgent, bool is_last);
/* Frees each piece's bytes. */
void gzip_write(struct gzip_piece *pieces, size_t count, FILE *out);
