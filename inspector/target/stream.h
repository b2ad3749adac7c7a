/* The bytes of a file or a pipe, with any layers of compression taken off. */
#pragma once

#include <sys/types.h>

#include "base/codecs.h"
#include "base/error.h"

enum { STREAM_PEEK = 4096, MAX_LAYERS = 3 };

enum stream_end { STREAM_WHOLE, STREAM_CUT, STREAM_DAMAGED, STREAM_UNREADABLE };

struct stream;

struct stream_source {
    /* As read_up_to. */
    ssize_t (*read)(void *context, void *buffer, size_t size);
    void *context;
    const struct stream *outer; /* which it is unpacked from, or null */
};

struct stream *stream_open_source(struct stream_source source);
/* `fd` stays the caller's. */
struct stream *stream_open(int fd);
void stream_close(struct stream **stream);

/* The first bytes, without using them up: at least STREAM_PEEK, unless the stream is shorter. */
struct bytes stream_peek(struct stream *stream);
/* The next run of bytes, which lasts until the next call. It is empty at the end. */
struct bytes stream_next(struct stream *stream);

/* The same, straight into a buffer of a megabyte or more, which is filled unless the stream ends.
 */
size_t stream_take(struct stream *stream, uint8_t *buffer, size_t size);

/* Null for plain input. */
const char *stream_compression(const struct stream *stream);
/* How many bytes have been read from the outermost source. */
uint64_t stream_consumed(const struct stream *stream);
/* Why it ended. For anything but a whole stream, `error` says so in words. */
enum stream_end stream_ending(const struct stream *stream, struct error *error);
