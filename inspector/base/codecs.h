/* The decompression libraries, behind one interface. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

/* Data that expands more than this many times is taken for a decompression bomb. */
enum { MAX_RATIO = 500 };

enum codec_result { CODEC_MORE, CODEC_FRAME_END, CODEC_DAMAGED };

/* The input that is left, and the `room` bytes at `out` that are left for output. */
struct codec_buffers {
    struct bytes in;
    uint8_t *out;
    size_t room;
};

struct codec {
    const char *name;
    struct bytes magic; /* how its data starts; '?' matches any byte */
    void *(*open)(void);
    /* Decompresses some input, and advances both buffers. After CODEC_FRAME_END, the next call
     * starts another frame. */
    enum codec_result (*step)(void *state, struct codec_buffers *buffers);
    void (*close)(void *state);
};

/* The codec whose magic number starts these bytes, or null. */
const struct codec *codec_for(struct bytes start);

/* Appends the contents of the first frame of `packed` to `plain`, until `plain` has about `limit`
 * bytes. It stops at damage without saying so, and appends nothing if `packed` is not
 * compressed. */
void codec_unpack(struct bytes packed, size_t limit, byte_vec *plain);
