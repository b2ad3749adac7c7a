#include "input/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <locale.h>

#include "base/text.h"

/* Bounds the time spent on an archive of empty files. */
enum { MAX_MEMBERS = 100000 };
/* A POSIX tar header has 512 bytes. Its field `magic` follows `linkname`, which ends with a NUL. */
enum { TAR_HEADER_BYTES = 512, TAR_MAGIC_AT = 257 };

/* The functions of libarchive that are used, without their prefix. */
// clang-format off
#define FUNCTIONS(X) \
    X(read_new) X(read_support_format_tar) X(read_support_format_zip_streamable) X(read_open) \
    X(read_next_header) X(read_data) X(read_free) X(error_string) X(entry_pathname) \
    X(entry_filetype) X(entry_mtime) X(entry_mtime_nsec) X(entry_is_encrypted)
// clang-format on
#define AS_MEMBER(name) __typeof__(archive_##name) *(name);
struct library {
    FUNCTIONS(AS_MEMBER)
};

#ifdef STATIC_BUILD

static bool load(struct library *library)
{
#define AS_VALUE(name) archive_##name,
    *library = (struct library){FUNCTIONS(AS_VALUE)};
    return true;
}

#else

/* The library is loaded on first use, because it brings libxml2 and ICU, which would slow every
 * start. */
static bool load(struct library *library)
{
    void *handle = dlopen("libarchive.so.13", RTLD_LAZY | RTLD_NODELETE);
#define AS_LOOKUP(name) &&(library->name = dlsym(handle, "archive_" #name))
    return handle FUNCTIONS(AS_LOOKUP);
}

#endif

struct archive_reader {
    struct library library;
    struct archive *archive;
    struct stream *stream;
    const struct archive_visitor *visitor;
    struct error refusal;
    bool is_refused; /* the visitor would not spend more, and `refusal` says why */
    bool is_damaged;
};

bool archive_sniff(struct bytes start)
{
    /* A zip archive starts with the header of its first file or, if it is empty, with its end. */
    bool is_zip =
        start.len >= 4 && (!memcmp(start.at, "PK\3\4", 4) || !memcmp(start.at, "PK\5\6", 4));
    bool is_tar = start.len >= TAR_HEADER_BYTES && !start.at[TAR_MAGIC_AT - 1] &&
                  !memcmp(start.at + TAR_MAGIC_AT, "ustar", 5);
    return is_zip || is_tar;
}

/* Gives libarchive the next bytes of the archive. */
static la_ssize_t feed(struct archive *archive, void *context, const void **buffer)
{
    (void)archive;
    struct archive_reader *reader = context;
    struct bytes run = stream_next(reader->stream);
    *buffer = run.at;
    reader->is_refused |=
        !reader->visitor->spend(reader->visitor->context, run.len, &reader->refusal);
    return reader->is_refused ? -1 : (la_ssize_t)run.len;
}

/* The read function of a member's stream. Damage ends that stream early. */
static ssize_t read_member(void *context, void *buffer, size_t size)
{
    struct archive_reader *reader = context;
    size_t done = 0;
    for (la_ssize_t got = 1; got > 0 && done < size; done += (size_t)MAX(got, 0)) {
        got = reader->library.read_data(reader->archive, (char *)buffer + done, size - done);
        reader->is_damaged |= got < 0;
    }
    return (ssize_t)done;
}

static bool visit_member(struct archive_reader *reader, struct archive_entry *entry,
                         struct error *error)
{
    const struct library *library = &reader->library;
    const char *name = library->entry_pathname(entry);
    if (library->entry_filetype(entry) != AE_IFREG)
        return true;
    if (library->entry_is_encrypted(entry))
        return fail(error, "the archive is encrypted; unpack it, and give the dump");
    CLEANUP(stream_close)
    struct stream *stream =
        stream_open_source((struct stream_source){read_member, reader, reader->stream});
    int64_t seconds = MAX(MIN(library->entry_mtime(entry), UINT32_MAX), 0);
    struct archive_member member = {
        name ? name : "(a name that cannot be read)",
        seconds * 1000000000 + (uint32_t)library->entry_mtime_nsec(entry), stream};
    return reader->visitor->visit(reader->visitor->context, &member, error);
}

static bool visit_all(struct archive_reader *reader, struct error *error)
{
    const struct library *library = &reader->library;
    struct archive_entry *entry;
    library->read_support_format_tar(reader->archive);
    library->read_support_format_zip_streamable(reader->archive);
    int status = library->read_open(reader->archive, reader, NULL, feed, NULL);
    for (size_t count = 0; status == ARCHIVE_OK && !reader->is_damaged; count++) {
        status = library->read_next_header(reader->archive, &entry);
        status = status == ARCHIVE_WARN ? ARCHIVE_OK : status;
        if (count == MAX_MEMBERS)
            return fail(error, "the archive exceeds the limit of %s files; unpack the dump from it",
                        human_count(MAX_MEMBERS).text);
        if (status == ARCHIVE_OK && !visit_member(reader, entry, error))
            return false;
    }
    reader->is_damaged |= status != ARCHIVE_EOF;
    /* The checksum of the compression comes after the archive's own end, so read on to it. */
    for (const void *run; !reader->is_damaged && feed(NULL, reader, &run) > 0;)
        continue;
    return true;
}

bool archive_visit(struct stream *stream, const struct archive_visitor *visitor, note_vec *notes,
                   struct error *error)
{
    struct archive_reader reader = {.stream = stream, .visitor = visitor};
    if (!load(&reader.library))
        return fail(error, "this is an archive, and libarchive.so.13 is missing; install "
                           "libarchive13, or unpack it");
    /* In the C locale, libarchive gives no name for a file whose name is not ASCII. */
    locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(unicode);
    if (!(reader.archive = reader.library.read_new()))
        out_of_memory();
    bool is_read = visit_all(&reader, error);
    const char *problem = reader.library.error_string(reader.archive);
    if (reader.is_refused)
        *error = reader.refusal;
    else if (is_read && (reader.is_damaged || stream_ending(stream, error) != STREAM_WHOLE))
        notes_add(notes, NOTE_INPUT_CUT, "the archive is cut or damaged (%.*s); copy it again",
                  problem ? (int)strcspn(problem, "\n") : INT32_MAX,
                  problem ? problem : "its compressed data does not end well");
    reader.library.read_free(reader.archive);
    uselocale(before);
    if (unicode)
        freelocale(unicode);
    return is_read && !reader.is_refused;
}
