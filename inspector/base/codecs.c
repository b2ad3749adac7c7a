#include "base/codecs.h"

#include <limits.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zstd.h>
#define ZLIB_CONST
#include <bzlib.h>
#include <zlib.h>

#include "base/alloc.h"

/* Enough for the strongest presets of xz and zstd, and for zstd --long. */
enum { LG_MAX_WINDOW = 27, GZIP_ONLY = 16 };

static void advance(struct codec_buffers *buffers, size_t taken, size_t given)
{
    buffers->in.at += taken;
    buffers->in.len -= taken;
    buffers->out += given;
    buffers->room -= given;
}

static void *gzip_open(void)
{
    z_stream *state = alloc_zeroed(1, sizeof *state);
    if (inflateInit2(state, MAX_WBITS + GZIP_ONLY) != Z_OK)
        out_of_memory();
    return state;
}

static enum codec_result gzip_step(void *self, struct codec_buffers *buffers)
{
    z_stream *state = self;
    state->next_in = buffers->in.at;
    state->avail_in = (uInt)MIN(buffers->in.len, UINT_MAX);
    state->next_out = buffers->out;
    state->avail_out = (uInt)MIN(buffers->room, UINT_MAX);
    int status = inflate(state, Z_NO_FLUSH);
    advance(buffers, (size_t)(state->next_in - buffers->in.at),
            (size_t)(state->next_out - buffers->out));
    if (status == Z_STREAM_END)
        return inflateReset(state) == Z_OK ? CODEC_FRAME_END : CODEC_DAMAGED;
    return status == Z_OK || status == Z_BUF_ERROR ? CODEC_MORE : CODEC_DAMAGED;
}

static void gzip_close(void *state)
{
    inflateEnd(state);
    alloc_free(state);
}

static void *zstd_open(void)
{
    ZSTD_DCtx *state = ZSTD_createDCtx();
    if (!state)
        out_of_memory();
    ZSTD_DCtx_setParameter(state, ZSTD_d_windowLogMax, LG_MAX_WINDOW);
    return state;
}

static enum codec_result zstd_step(void *state, struct codec_buffers *buffers)
{
    ZSTD_inBuffer in = {buffers->in.at, buffers->in.len, 0};
    ZSTD_outBuffer out = {buffers->out, buffers->room, 0};
    size_t status = ZSTD_decompressStream(state, &out, &in);
    advance(buffers, in.pos, out.pos);
    return ZSTD_isError(status) ? CODEC_DAMAGED : status ? CODEC_MORE : CODEC_FRAME_END;
}

static void zstd_close(void *state)
{
    ZSTD_freeDCtx(state);
}

static void *lz4_open(void)
{
    LZ4F_dctx *state;
    if (LZ4F_isError(LZ4F_createDecompressionContext(&state, LZ4F_VERSION)))
        out_of_memory();
    return state;
}

static enum codec_result lz4_step(void *state, struct codec_buffers *buffers)
{
    size_t taken = buffers->in.len, given = buffers->room;
    size_t status = LZ4F_decompress(state, buffers->out, &given, buffers->in.at, &taken, NULL);
    if (LZ4F_isError(status))
        return CODEC_DAMAGED;
    advance(buffers, taken, given);
    return status ? CODEC_MORE : CODEC_FRAME_END;
}

static void lz4_close(void *state)
{
    LZ4F_freeDecompressionContext(state);
}

static void xz_start(lzma_stream *state)
{
    if (lzma_stream_decoder(state, 5ULL << (LG_MAX_WINDOW - 2), 0) != LZMA_OK)
        out_of_memory();
}

static void *xz_open(void)
{
    lzma_stream *state = alloc_zeroed(1, sizeof *state);
    xz_start(state);
    return state;
}

static enum codec_result xz_step(void *self, struct codec_buffers *buffers)
{
    lzma_stream *state = self;
    state->next_in = buffers->in.at;
    state->avail_in = buffers->in.len;
    state->next_out = buffers->out;
    state->avail_out = buffers->room;
    lzma_ret status = lzma_code(state, LZMA_RUN);
    advance(buffers, buffers->in.len - state->avail_in, buffers->room - state->avail_out);
    if (status != LZMA_STREAM_END)
        return status == LZMA_OK || status == LZMA_BUF_ERROR ? CODEC_MORE : CODEC_DAMAGED;
    xz_start(state);
    return CODEC_FRAME_END;
}

static void xz_close(void *state)
{
    lzma_end(state);
    alloc_free(state);
}

static void bzip2_start(bz_stream *state)
{
    if (BZ2_bzDecompressInit(state, 0, 0) != BZ_OK)
        out_of_memory();
}

static void *bzip2_open(void)
{
    bz_stream *state = alloc_zeroed(1, sizeof *state);
    bzip2_start(state);
    return state;
}

static enum codec_result bzip2_step(void *self, struct codec_buffers *buffers)
{
    bz_stream *state = self;
    unsigned given = (unsigned)MIN(buffers->in.len, UINT_MAX),
             room = (unsigned)MIN(buffers->room, UINT_MAX);
    state->next_in = (char *)buffers->in.at;
    state->avail_in = given;
    state->next_out = (char *)buffers->out;
    state->avail_out = room;
    int status = BZ2_bzDecompress(state);
    advance(buffers, given - state->avail_in, room - state->avail_out);
    if (status != BZ_STREAM_END)
        return status == BZ_OK ? CODEC_MORE : CODEC_DAMAGED;
    BZ2_bzDecompressEnd(state);
    bzip2_start(state);
    return CODEC_FRAME_END;
}

static void bzip2_close(void *state)
{
    BZ2_bzDecompressEnd(state);
    alloc_free(state);
}

#define MAGIC(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

static bool has_magic(struct bytes start, struct bytes magic)
{
    for (size_t i = 0; i < magic.len; i++)
        if (i >= start.len || (magic.at[i] != '?' && magic.at[i] != start.at[i]))
            return false;
    return true;
}

const struct codec *codec_for(struct bytes start)
{
    static const struct codec codecs[] = {
        {"gzip", MAGIC("\x1f\x8b"), gzip_open, gzip_step, gzip_close},
        {"zstd", MAGIC("\x28\xb5\x2f\xfd"), zstd_open, zstd_step, zstd_close},
        /* pzstd starts with a frame that is to be skipped. */
        {"zstd", MAGIC("\x50\x2a\x4d\x18"), zstd_open, zstd_step, zstd_close},
        {"lz4", MAGIC("\x04\x22\x4d\x18"), lz4_open, lz4_step, lz4_close},
        {"xz", MAGIC("\3757zXZ\0"), xz_open, xz_step, xz_close},
        /* Plain text can start with "BZh", so the magic number of the first block is tested too. */
        {"bzip2", MAGIC("BZh?1AY&SY"), bzip2_open, bzip2_step, bzip2_close},
    };
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (has_magic(start, codecs[i].magic))
            return &codecs[i];
    return NULL;
}

void codec_unpack(struct bytes packed, size_t limit, byte_vec *plain)
{
    struct codec_buffers buffers = {.in = packed};
    const struct codec *codec = codec_for(packed);
    if (!codec)
        return;
    void *state = codec->open();
    for (enum codec_result result = CODEC_MORE;
         result == CODEC_MORE && !buffers.room && plain->len < limit;) {
        buffers.room = 256 << 10;
        buffers.out = vec_extend(plain, buffers.room);
        result = codec->step(state, &buffers);
        plain->len -= buffers.room;
    }
    codec->close(state);
}
