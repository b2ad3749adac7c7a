/* The decompression libraries, behind one interface. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

/* What unpacks to more times its size than this is taken for a bomb. */
enum { MAX_RATIO = 500 };

enum codec_result { CODEC_MORE, CODEC_FRAME_END, CODEC_DAMAGED };

struct codec_buffers {
    struct bytes in;
    uint8_t *out;
    size_t room;
};

struct codec {
    const char *name;
    struct bytes magic; /* in which a ? is any byte */
    void *(*open)(void);
    /* Advances both buffers. After the end of a frame, the next call starts another. */
    enum codec_result (*step)(void *state, struct codec_buffers *buffers);
    void (*close)(void *state);
};

/* The codec whose magic number starts these bytes, or null. */
const struct codec *codec_for(struct bytes start);

/* Appends what the first frame holds, up to about `limit` bytes; nothing if it is not compressed.
 */
void codec_unpack(struct bytes packed, size_t limit, byte_vec *plain);
