/* Reads a file or a pipe from start to end, and removes up to MAX_LAYERS layers of compression,
 * which are recognized by their first bytes. */
#pragma once

#include <sys/types.h>

#include "base/codecs.h"
#include "base/error.h"

enum { STREAM_PEEK = 4096, MAX_LAYERS = 3 };

enum stream_end { STREAM_WHOLE, STREAM_CUT, STREAM_DAMAGED, STREAM_UNREADABLE };

struct stream;

struct stream_source {
    /* Fills the buffer unless the data ends. Returns the number of bytes, or -1 with errno set. */
    ssize_t (*read)(void *context, void *buffer, size_t size);
    void *context;
    const struct stream *outer; /* the stream that this source is unpacked from, or null */
};

/* Opens a stream over a function. This reads the first bytes, but cannot fail: stream_ending()
 * reports any error. The caller closes the stream. */
struct stream *stream_open_source(struct stream_source source);

/* Opens a stream over `fd`, as stream_open_source() does. The stream does not close `fd`. */
struct stream *stream_open(int fd);

/* Frees the stream and sets `*stream` to null. It may be null already. */
void stream_close(struct stream **stream);

/* Returns the next bytes without consuming them. There are at least STREAM_PEEK, unless the stream
 * ends sooner. */
struct bytes stream_peek(struct stream *stream);

/* Consumes and returns the next bytes, which stay valid until the next call on the stream. The
 * result is empty at the end. */
struct bytes stream_next(struct stream *stream);

/* Reads the next bytes straight into `buffer`, which must hold 1 MiB or more, and returns how many
 * there were. The buffer is filled unless the stream ends. */
size_t stream_take(struct stream *stream, uint8_t *buffer, size_t size);

/* Returns the name of the innermost compression, such as "zstd", or null for plain input. */
const char *stream_compression(const struct stream *stream);

/* Returns how many bytes have been read from the underlying file or pipe. */
uint64_t stream_consumed(const struct stream *stream);

/* Returns why a stream that has been read to its end ended. Unless the result is STREAM_WHOLE, this
 * also sets `error`. */
enum stream_end stream_ending(const struct stream *stream, struct error *error);
