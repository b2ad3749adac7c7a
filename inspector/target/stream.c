#include "target/stream.h"

#include <assert.h>

#include <errno.h>

#include "base/files.h"

enum { BUFFER_SIZE = 256 << 10 };

/* A layer that reads a source, or one that decompresses the layer below. */
struct stream {
    int fd;
    struct stream_source source; /* in place of the descriptor, if it has a function */
    struct stream *below;
    const struct codec *codec;
    void *state;
    struct bytes input;
    bool between_frames, ended;
    enum stream_end end;
    int error_number;
    uint64_t consumed;
    size_t filled;
    uint8_t buffer[BUFFER_SIZE];
};

static void fill_from_source(struct stream *stream, uint8_t *buffer, size_t size)
{
    ssize_t got = stream->source.read ? stream->source.read(stream->source.context, buffer, size)
                                      : read_up_to(stream->fd, buffer, size);
    if (got < 0) {
        stream->end = STREAM_UNREADABLE;
        stream->error_number = errno;
    }
    stream->filled = (size_t)MAX(got, 0);
    stream->consumed += stream->filled;
    stream->ended = stream->filled < size;
}

static void fill_from_codec(struct stream *stream, uint8_t *buffer, size_t size)
{
    struct codec_buffers buffers = {stream->input, buffer, size};
    while (buffers.room && !stream->ended) {
        if (!buffers.in.len)
            buffers.in = stream_next(stream->below);
        if (stream->between_frames && buffers.in.len && !buffers.in.at[0]) {
            buffers.in.at++; /* xz and tape archivers pad between frames with zeros */
            buffers.in.len--;
            continue;
        }
        if (stream->between_frames && !buffers.in.len) {
            stream->ended = true;
            break;
        }
        size_t before = buffers.in.len + buffers.room;
        enum codec_result result = stream->codec->step(stream->state, &buffers);
        stream->between_frames = result == CODEC_FRAME_END;
        if (result == CODEC_DAMAGED ||
            (result == CODEC_MORE && before == buffers.in.len + buffers.room)) {
            stream->ended = true;
            stream->end = result == CODEC_DAMAGED || buffers.in.len ? STREAM_DAMAGED : STREAM_CUT;
        }
    }
    stream->input = buffers.in;
    stream->filled = size - buffers.room;
}

struct bytes stream_peek(struct stream *stream)
{
    if (!stream->filled && !stream->ended)
        (stream->codec ? fill_from_codec : fill_from_source)(stream, stream->buffer, BUFFER_SIZE);
    return (struct bytes){stream->buffer, stream->filled};
}

struct bytes stream_next(struct stream *stream)
{
    struct bytes run = stream_peek(stream);
    stream->filled = 0;
    return run;
}

size_t stream_take(struct stream *stream, uint8_t *buffer, size_t size)
{
    assert(size >= BUFFER_SIZE);
    size_t done = stream->filled;
    memcpy(buffer, stream->buffer, done);
    stream->filled = 0;
    if (!stream->ended)
        (stream->codec ? fill_from_codec : fill_from_source)(stream, buffer + done, size - done);
    done += stream->filled;
    stream->filled = 0;
    return done;
}

static struct stream *add_layers(struct stream *stream)
{
    const struct codec *codec;
    for (int layer = 0; layer < MAX_LAYERS && (codec = codec_for(stream_peek(stream))); layer++) {
        struct stream *above = alloc_zeroed(1, sizeof *above);
        above->below = stream;
        above->codec = codec;
        above->state = codec->open();
        stream = above;
    }
    return stream;
}

struct stream *stream_open(int fd)
{
    struct stream *stream = alloc_zeroed(1, sizeof *stream);
    stream->fd = fd;
    return add_layers(stream);
}

struct stream *stream_open_source(struct stream_source source)
{
    struct stream *stream = alloc_zeroed(1, sizeof *stream);
    stream->source = source;
    return add_layers(stream);
}

void stream_close(struct stream **stream)
{
    while (*stream) {
        struct stream *top = *stream;
        *stream = top->below;
        if (top->codec)
            top->codec->close(top->state);
        alloc_free(top);
    }
}

const char *stream_compression(const struct stream *stream)
{
    return stream->codec ? stream->codec->name : NULL;
}

uint64_t stream_consumed(const struct stream *stream)
{
    while (stream->below || stream->source.outer)
        stream = stream->below ? stream->below : stream->source.outer;
    return stream->consumed;
}

enum stream_end stream_ending(const struct stream *stream, struct error *error)
{
    /* Report the lowest layer that failed, since it caused any failure above it. */
    const struct stream *cause = stream;
    while ((stream = stream->below))
        if (stream->end != STREAM_WHOLE)
            cause = stream;
    if (cause->end == STREAM_UNREADABLE)
        error_set(error, ERROR_OTHER, "cannot read it: %s; check the path and the disk",
                  strerror(cause->error_number));
    else if (cause->end == STREAM_CUT)
        error_set(error, ERROR_OTHER, "the %s data is cut short; copy the file again",
                  cause->codec->name);
    else if (cause->end == STREAM_DAMAGED)
        error_set(error, ERROR_OTHER,
                  "the %s data is damaged, or needs a window above 128 MiB; copy the file again, "
                  "or decompress it with its own tool",
                  cause->codec->name);
    return cause->end;
}
