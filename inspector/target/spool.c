#include "target/spool.h"

#include <errno.h>
#include <sys/statvfs.h>

#include "base/files.h"
#include "base/text.h"
#include "target/core.h"

enum { PAGE = 4096, MOST_RATIO = 500 };
#define MIB (1ULL << 20)
#define SPARE_DISK (64 * MIB)
#define MOST_HEADER_BYTES (128 * MIB)
#define MOST_TRAILING_BYTES (256 * MIB)
#define MOST_SPOOLED_BYTES (4096 * (1024 * MIB))
#define MOST_PROFILE_BYTES (1024 * MIB)
#define SMALL_PROFILE_BYTES (32 * MIB)

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

static bool write_at(int file, const uint8_t *bytes, size_t size, uint64_t offset)
{
    return !size || (lseek(file, (off_t)offset, SEEK_SET) >= 0 && write_all(file, bytes, size));
}

static bool write_sparse(int file, struct bytes run, uint64_t offset)
{
    size_t pending = 0;
    for (size_t at = 0; at < run.len; at += PAGE) {
        if (!is_zero(run.at + at, MIN(PAGE, run.len - at)))
            continue;
        if (!write_at(file, run.at + pending, at - pending, offset + pending))
            return false;
        pending = MIN(at + PAGE, run.len);
    }
    return write_at(file, run.at + pending, run.len - pending, offset + pending);
}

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

bool spool_core(struct stream *stream, int file, progress_function *progress, note_vec *notes,
                struct error *error)
{
    if (!core_check_header(stream_peek(stream), error))
        return false;
    uint64_t done = 0, promised = 0;
    for (struct bytes run; (run = stream_next(stream)).len;) {
        if (!has_room(file) || !write_sparse(file, run, done))
            return disk_failure(error);
        done += run.len;
        if (!promised && !ftruncate(file, (off_t)done))
            promised = core_promised_size(file, done);
        if (promised > MOST_SPOOLED_BYTES)
            return fail(error,
                        "the core claims to be %s long, and the limit for a compressed or "
                        "piped one is %s; decompress it to a file first",
                        human_bytes((double)promised).text, human_bytes(MOST_SPOOLED_BYTES).text);
        if (done > (promised ? promised + MOST_TRAILING_BYTES : MOST_HEADER_BYTES))
            return fail(error, "the data goes on far beyond what the core's headers describe, so "
                               "it is damaged or a decompression bomb; check where it came from");
        if (progress)
            progress("reading the core", done, promised);
    }
    if (ftruncate(file, (off_t)done))
        return disk_failure(error);
    return note_ending(stream, notes, error);
}

bool spool_profile(struct stream *stream, byte_vec *bytes, note_vec *notes, struct error *error)
{
    for (struct bytes run; (run = stream_next(stream)).len;) {
        size_t size = bytes->len + run.len;
        if (size > MOST_PROFILE_BYTES)
            return fail(error,
                        "the profile is larger than the limit of %s; sample less often "
                        "(raise lg_prof_sample)",
                        human_bytes(MOST_PROFILE_BYTES).text);
        if (size > SMALL_PROFILE_BYTES && size / MOST_RATIO > stream_consumed(stream))
            return fail(error,
                        "the data expands more than %d times, like a decompression bomb; "
                        "if you trust it, decompress it to a file first",
                        MOST_RATIO);
        vec_append(bytes, run.at, run.len);
    }
    return note_ending(stream, notes, error);
}
