#include "target/spool.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "base/codecs.h"
#include "base/files.h"
#include "base/parallel.h"
#include "base/text.h"
#include "target/core.h"

enum { BATCH = 128 * CORE_FILE_BLOCK };
#define MIB (1ULL << 20)
/* Spooling stops when the disk has less than this left, or less than 5% if that is smaller. */
#define SPARE_DISK (64 * MIB)
/* These stop a decompression bomb: how much may come before the core's headers give its length, how
 * much after that length, and the greatest length. */
#define MAX_HEADER_BYTES (128 * MIB)
#define MAX_TRAILING_BYTES (256 * MIB)
#define MAX_SPOOLED_BYTES (4096 * (1024 * MIB))
#define MAX_PROFILE_BYTES (1024 * MIB)
/* Up to this size a profile may expand by any ratio. */
#define SMALL_PROFILE_BYTES (32 * MIB)

/* Filling the disk to its last byte would harm whatever else runs on the machine. */
static bool has_room(int file)
{
    struct statvfs disk;
    errno = ENOSPC;
    return fstatvfs(file, &disk) || !disk.f_blocks ||
           disk.f_bavail >= MIN(SPARE_DISK / MAX(disk.f_frsize, 1), disk.f_blocks / 20);
}

static bool note_ending(struct stream *stream, note_vec *notes, struct error *error)
{
    enum stream_end end = stream_ending(stream, error);
    if (end == STREAM_CUT)
        notes_add(notes, NOTE_INPUT_CUT, "%s", error->message);
    return end == STREAM_WHOLE || end == STREAM_CUT;
}

static bool disk_failure(struct error *error)
{
    return fail(error,
                "cannot keep a temporary copy of the core: %s; set TMPDIR to a folder "
                "with more room",
                strerror(errno));
}

/* One batch is unpacked while the one before it is stored. */
struct pipeline {
    struct stream *stream;
    struct core_file *file;
    uint8_t *next;
    size_t next_size;
    struct bytes last;
    int error_number;
};

static void run_stage(void *context, size_t stage, size_t worker)
{
    (void)worker;
    struct pipeline *pipeline = context;
    if (!stage)
        pipeline->next_size = stream_take(pipeline->stream, pipeline->next, BATCH);
    else if (!has_room(pipeline->file->fd) || !core_file_append(pipeline->file, pipeline->last))
        pipeline->error_number = errno;
}

bool spool_core(struct stream *stream, struct core_file *file, progress_function *progress,
                note_vec *notes, struct error *error)
{
    if (!core_check_header(stream_peek(stream), error))
        return false;
    AUTO_FREE uint8_t *batches = alloc_resize(NULL, 2, BATCH);
    struct pipeline pipeline = {.stream = stream, .file = file, .next = batches};
    if (progress)
        progress("reading the core", 0, 0);
    run_stage(&pipeline, 0, 0);
    for (uint64_t promised = 0; pipeline.next_size;) {
        pipeline.last = (struct bytes){pipeline.next, pipeline.next_size};
        pipeline.next = pipeline.next == batches ? batches + BATCH : batches;
        parallel_for(2, run_stage, &pipeline);
        if ((errno = pipeline.error_number))
            return disk_failure(error);
        uint64_t done = file->size;
        promised = promised ? promised : core_promised_size(file);
        if (promised > MAX_SPOOLED_BYTES)
            return fail(error,
                        "the core claims to be %s long, and the limit for a compressed or "
                        "piped one is %s; decompress it to a file first",
                        human_bytes((double)promised).text, human_bytes(MAX_SPOOLED_BYTES).text);
        if (done > (promised ? promised + MAX_TRAILING_BYTES : MAX_HEADER_BYTES))
            return fail(error, "the data goes on far beyond what the core's headers describe, so "
                               "it is damaged or a decompression bomb; check where it came from");
        if (progress)
            progress("reading the core", done, promised);
    }
    return note_ending(stream, notes, error);
}

bool spool_profile(struct stream *stream, byte_vec *bytes, note_vec *notes, struct error *error)
{
    for (struct bytes run; (run = stream_next(stream)).len;) {
        size_t size = bytes->len + run.len;
        if (size > MAX_PROFILE_BYTES)
            return fail(error,
                        "the profile is larger than the limit of %s; sample less often "
                        "(raise lg_prof_sample)",
                        human_bytes(MAX_PROFILE_BYTES).text);
        if (size > SMALL_PROFILE_BYTES && size / MAX_RATIO > stream_consumed(stream))
            return fail(error,
                        "the data expands more than %d times, like a decompression bomb; "
                        "if you trust it, decompress it to a file first",
                        MAX_RATIO);
        vec_append(bytes, run.at, run.len);
    }
    return note_ending(stream, notes, error);
}
