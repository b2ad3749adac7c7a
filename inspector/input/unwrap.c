#include "input/unwrap.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/codecs.h"
#include "base/files.h"
#include "input/archive.h"
#include "input/embedded.h"
#include "input/line_reader.h"
#include "input/other_formats.h"
#include "output/folded.h"
#include "output/pprof.h"
#include "target/core.h"
#include "target/spool.h"

enum { MAX_WRAPPINGS = 4, MAX_PARCELS = 10000, MAX_CORES = 64 };
#define SMALL_BYTES (256ULL << 20)
#define MAX_KEPT_BYTES (2ULL << 30)

struct unwrapping {
    struct parcels *parcels;
    struct unwrap_options options;
    const struct stream *outermost;
    uint64_t unpacked, kept; /* bytes, cores apart */
    size_t cores, passed;
    char *first_passed;
    bool is_in_core;
};

/* Where in the file the work has got to. */
struct place {
    struct unwrapping *work;
    const char *name;
    int64_t modified;
    int depth;
    note_vec *notes;
    bool *is_unknown; /* is set where a failure only means that nothing of ours is there */
};

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_WRAPPINGS
static bool unwrap_stream(struct place place, struct stream *stream, struct error *error);

static bool add_parcel(struct place place, struct parcel parcel, struct error *error)
{
    struct parcels *parcels = place.work->parcels;
    parcel.name = parcel.name ? parcel.name : text_copy(place.name);
    parcel.modified = place.modified;
    notes_copy(&parcel.notes, place.notes);
    vec_push(&parcels->list, parcel);
    return (parcels->list.len <= MAX_PARCELS && place.work->cores <= MAX_CORES) ||
           fail(error, "it exceeds the limit of %s dumps or %d cores; unpack or split it",
                human_count(MAX_PARCELS).text, MAX_CORES);
}

static bool refuse_unknown(struct place place, struct bytes start, struct error *error)
{
    *place.is_unknown = true;
    return other_format_refuse(start, error);
}

static ssize_t read_bytes(void *context, void *buffer, size_t size)
{
    struct bytes *rest = context;
    size = MIN(size, rest->len);
    if (size)
        memcpy(buffer, rest->at, size);
    *rest = (struct bytes){size ? rest->at + size : rest->at, rest->len - size};
    return (ssize_t)size;
}

static bool go_deeper(struct place *place, struct error *error)
{
    place->work->parcels->is_wrapped = true;
    return ++place->depth <= MAX_WRAPPINGS ||
           fail(error,
                "it exceeds the limit of %d wrappings, such as archives and base64, inside "
                "one another; unpack the outer ones",
                MAX_WRAPPINGS);
}

static bool unwrap_inner(struct place place, struct bytes bytes, size_t lines_passed,
                         struct error *error)
{
    if (!go_deeper(&place, error))
        return false;
    CLEANUP(stream_close)
    struct stream *stream = stream_open_source((struct stream_source){read_bytes, &bytes, NULL});
    if (lines_passed)
        notes_add(place.notes, NOTE_PASSED_OVER, "passed over %zu line%s of text around the data",
                  lines_passed, plural(lines_passed));
    return unwrap_stream(place, stream, error);
}

static bool unwrap_encoded(struct place place, struct bytes text, struct error *error)
{
    struct peeled peeled = {0};
    bool is_found = peel_json(text, &peeled);
    if (!is_found) {
        peeled.lines_passed = 0;
        is_found = peel_base64(text, &peeled);
    }
    if (peeled.is_cut)
        notes_add(place.notes, NOTE_INPUT_CUT, "the base64 data is cut short; copy it again");
    bool is_read =
        is_found && unwrap_inner(place, (struct bytes){peeled.bytes.at, peeled.bytes.len},
                                 peeled.lines_passed, error);
    vec_free(&peeled.bytes);
    /* Any long word passes for base64. */
    if (!is_found || (!is_read && *place.is_unknown && peeled.lines_passed))
        return refuse_unknown(place, text, error);
    return is_read;
}

static bool add_dumps(struct place place, const dump_text_vec *dumps, struct error *error)
{
    vec_each (dump, dumps) {
        struct parcel parcel = {PARCEL_DUMP, .core.fd = -1, .content = *dump};
        if (dumps->len > 1)
            parcel.name = text_format("%s#%zu", place.name, (size_t)(dump - dumps->at) + 1);
        if (!add_parcel(place, parcel, error))
            return false;
    }
    return true;
}

/* Sets `is_needed` if a parcel points into the bytes. */
static bool unwrap_content(struct place place, struct bytes bytes, bool *is_needed,
                           struct error *error)
{
    size_t lines, banner = peel_banner(bytes, &lines);
    struct parcel parcel = {PARCEL_PPROF, .core.fd = -1, .content.text = bytes};
    if (banner)
        return unwrap_inner(place, (struct bytes){bytes.at + banner, bytes.len - banner}, lines,
                            error);
    CLEANUP(line_reader_close) struct line_reader reader = {0};
    AUTO_VEC dump_text_vec dumps = {0};
    /* Text can start like a pprof file, but has no zero byte unless it is wide. */
    bool may_be_pprof = pprof_sniff(bytes) && memchr(bytes.at, 0, bytes.len);
    line_reader_open(&reader, bytes);
    if (!may_be_pprof || reader.converted.len)
        heap_find_dumps(reader.rest, MAX_PARCELS + 1, &dumps);
    if (!dumps.len && !may_be_pprof) {
        if (folded_sniff(reader.rest))
            parcel.kind = PARCEL_FOLDED;
        else if (!pprof_sniff(bytes) || bytes.at[1] >= ' ' || bytes.at[1] == '\n')
            return unwrap_encoded(place, reader.rest, error);
    }
    if (dumps.len && reader.converted.len) {
        vec_push(&place.work->parcels->buffers, reader.converted.at);
        place.work->kept += reader.converted.len;
        reader.converted = (byte_vec){0};
    } else {
        *is_needed = true;
    }
    return dumps.len ? add_dumps(place, &dumps, error) : add_parcel(place, parcel, error);
}

static bool spend(void *context, uint64_t bytes, struct error *error)
{
    struct unwrapping *work = ((struct place *)context)->work;
    uint64_t given = MAX(stream_consumed(work->outermost), work->parcels->mapped.len);
    work->unpacked += work->is_in_core ? 0 : bytes;
    if (work->kept > MAX_KEPT_BYTES)
        return fail(error,
                    "its profiles exceed the limit of %s together; unpack it, and give the folder",
                    human_bytes(MAX_KEPT_BYTES).text);
    return work->unpacked <= SMALL_BYTES || work->unpacked / MAX_RATIO <= given ||
           fail(error,
                "the archive expands more than %d times, like a decompression bomb; if you "
                "trust it, unpack it first",
                MAX_RATIO);
}

static bool visit_member(void *context, const struct archive_member *member, struct error *error)
{
    struct place *outer = context;
    struct unwrapping *work = outer->work;
    CLEANUP(notes_free) note_vec notes = {0};
    bool is_unknown = false;
    const char *own_name = member->name + (starts_with(member->name, "./") ? 2 : 0);
    AUTO_FREE char *name = text_format("%s/%.1024s", outer->name, own_name);
    notes_copy(&notes, outer->notes);
    /* macOS adds one of these for each file. */
    if (starts_with(path_base(name), "._") ||
        unwrap_stream(
            (struct place){work, name, member->modified, outer->depth, &notes, &is_unknown},
            member->stream, error))
        return true;
    if (is_unknown && !work->passed++)
        work->first_passed = text_format("%s: %s", name + 1, error->message);
    return is_unknown || fail_in(error, name + 1);
}

static bool unwrap_archive(struct place place, struct stream *stream, struct error *error)
{
    struct unwrapping *work = place.work;
    work->parcels->is_archive = true;
    return go_deeper(&place, error) &&
           archive_visit(stream, &(struct archive_visitor){visit_member, spend, &place},
                         &work->parcels->notes, error);
}

static bool is_elf(struct bytes start)
{
    return start.len >= SELFMAG && !memcmp(start.at, ELFMAG, SELFMAG);
}

static bool unwrap_core(struct place place, struct stream *stream, struct error *error)
{
    struct bytes start = stream_peek(stream);
    if (!core_check_header(start, error)) {
        *place.is_unknown = start.len >= sizeof(Elf64_Ehdr) && start.at[EI_NIDENT] != ET_CORE;
        return false;
    }
    CLEANUP(core_file_close)
    struct core_file file = {.fd = open_temporary(error),
                             .is_packed = place.work->options.reads_little};
    place.work->is_in_core = true;
    place.work->cores++;
    bool is_spooled =
        file.fd >= 0 && spool_core(stream, &file, place.work->options.progress, place.notes, error);
    place.work->is_in_core = false;
    return is_spooled &&
           add_parcel(place, (struct parcel){PARCEL_CORE, .core = core_file_copy(&file)}, error);
}

/* Whether it is worth reading to its end. Wide text has zeros, but never four in a row. */
static bool may_hold_profile(struct bytes start)
{
    size_t lines, head = MIN(start.len, 256);
    return start.len && !other_format_is_certain(start) &&
           (pprof_sniff(start) || peel_banner(start, &lines) ||
            !memmem(start.at, head, "\0\0\0\0", 4) || memmem(start.at, head, "heap", 4));
}

static bool unwrap_stream(struct place place, struct stream *stream, struct error *error)
{
    struct bytes start = stream_peek(stream);
    if (codec_for(start) && stream_compression(stream))
        return fail(error,
                    "it exceeds the limit of %d layers of compression; decompress the outer ones",
                    MAX_LAYERS);
    if (is_elf(start))
        return unwrap_core(place, stream, error);
    if (archive_sniff(start))
        return unwrap_archive(place, stream, error);
    if (!may_hold_profile(start))
        return stream_ending(stream, error) == STREAM_WHOLE && refuse_unknown(place, start, error);
    AUTO_VEC byte_vec copy = {0};
    bool is_needed = false;
    if (!spool_profile(stream, &copy, place.notes, error) ||
        (place.depth && !spend(&place, copy.len, error)))
        return false;
    copy.at = alloc_resize(copy.at, copy.len, 1);
    bool is_read = unwrap_content(place, (struct bytes){copy.at, copy.len}, &is_needed, error);
    if (is_needed) {
        vec_push(&place.work->parcels->buffers, copy.at);
        place.work->kept += copy.len;
        copy.at = NULL;
    }
    /* What is cut is not recognized for that very reason. */
    if (!is_read && stream_ending(stream, error) != STREAM_WHOLE)
        *place.is_unknown = false;
    return is_read;
}
// NOLINTEND(misc-no-recursion)

static bool conclude(struct unwrapping *work, bool is_read, struct error *error)
{
    AUTO_FREE char *first_passed = work->first_passed;
    struct parcels *parcels = work->parcels;
    if (is_read && !parcels->list.len && parcels->notes.len)
        return fail(error, "%s", parcels->notes.at[0].text);
    if (is_read && !parcels->list.len)
        return fail(error, "the archive holds no core or heap profile%s%s",
                    first_passed ? "; its first file is " : ", and no other file; make it again",
                    first_passed ? first_passed : "");
    if (work->passed)
        notes_add(&parcels->notes, NOTE_PASSED_OVER,
                  "passed over %zu other file%s in the archive; if the program is among them, "
                  "unpack it and give it with --exe",
                  work->passed, plural(work->passed));
    return is_read;
}

/* `file` is -1 unless the stream is of a whole regular file, which can be read in place. */
static bool unwrap(struct unwrapping *work, struct stream *stream, int file, struct stat status,
                   struct error *error)
{
    CLEANUP(notes_free) note_vec notes = {0};
    bool is_unknown = false, is_needed = false;
    struct place place = {work, "", timespec_nanos(status.st_mtim), 0, &notes, &is_unknown};
    struct bytes start = stream_peek(stream);
    work->outermost = stream;
    if (file >= 0 && is_elf(start))
        return add_parcel(place, (struct parcel){PARCEL_CORE, .core.fd = dup(file)}, error);
    void *mapped = file >= 0 && !archive_sniff(start) && may_hold_profile(start)
                       ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                       : MAP_FAILED;
    if (mapped == MAP_FAILED)
        return conclude(work, unwrap_stream(place, stream, error), error);
    work->parcels->mapped = (struct bytes){mapped, (size_t)status.st_size};
    return conclude(work, unwrap_content(place, work->parcels->mapped, &is_needed, error), error);
}

bool unwrap_file(struct parcels *parcels, int fd, struct unwrap_options options,
                 struct error *error)
{
    struct stat status;
    *parcels = (struct parcels){0};
    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        status = (struct stat){0};
    bool is_at_start = status.st_size && !lseek(fd, 0, SEEK_CUR);
    CLEANUP(stream_close) struct stream *stream = stream_open(fd);
    return unwrap(&(struct unwrapping){.parcels = parcels, .options = options}, stream,
                  is_at_start && !stream_compression(stream) ? fd : -1, status, error);
}

bool unwrap_bytes(struct parcels *parcels, struct bytes bytes, struct error *error)
{
    *parcels = (struct parcels){0};
    CLEANUP(stream_close)
    struct stream *stream = stream_open_source((struct stream_source){read_bytes, &bytes, NULL});
    return unwrap(&(struct unwrapping){.parcels = parcels}, stream, -1, (struct stat){0}, error);
}

void parcels_free(struct parcels *parcels)
{
    vec_each (parcel, &parcels->list) {
        free(parcel->name);
        core_file_close(&parcel->core);
        notes_free(&parcel->notes);
    }
    vec_each (buffer, &parcels->buffers)
        free(*buffer);
    if (parcels->mapped.at)
        munmap((void *)parcels->mapped.at, parcels->mapped.len);
    vec_free(&parcels->list);
    vec_free(&parcels->buffers);
    notes_free(&parcels->notes);
}
