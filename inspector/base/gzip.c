#include "base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

enum { MEMORY_LEVEL = 8, FLUSH_BYTES = 16 };

struct gzip_piece gzip_pack(struct bytes plain, bool is_urgent, bool is_last)
{
    struct gzip_piece piece = {.checksum = (uint32_t)crc32_z(0, plain.at, plain.len),
                               .plain_size = plain.len};
    z_stream stream = {.next_in = plain.at, .avail_in = (uInt)plain.len};
    if (deflateInit2(&stream, is_urgent ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                     -MAX_WBITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    stream.avail_out = (uInt)deflateBound(&stream, plain.len) + FLUSH_BYTES;
    stream.next_out = vec_reserve(&piece.packed, stream.avail_out);
    deflate(&stream, is_last ? Z_FINISH : Z_SYNC_FLUSH);
    piece.packed.len = stream.total_out;
    deflateEnd(&stream);
    return piece;
}

void gzip_write(struct gzip_piece *pieces, size_t count, FILE *out)
{
    static const uint8_t header[] = {0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 3};
    struct {
        uint32_t checksum, plain_size;
    } trailer = {0, 0};
    fwrite(header, sizeof header, 1, out);
    for (struct gzip_piece *piece = pieces; piece < pieces + count; piece++) {
        fwrite(piece->packed.at, 1, piece->packed.len, out);
        trailer.checksum =
            (uint32_t)crc32_combine(trailer.checksum, piece->checksum, (z_off_t)piece->plain_size);
        trailer.plain_size += (uint32_t)piece->plain_size;
        vec_free(&piece->packed);
    }
    fwrite(&trailer, sizeof trailer, 1, out);
}
