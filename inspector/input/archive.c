#include "input/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <locale.h>

#include "base/text.h"

enum { MAX_MEMBERS = 100000, TAR_MAGIC_AT = 257 };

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

/* Loaded on first use: it brings libxml2 and ICU, which would slow every start. */
static bool load(struct library *library)
{
    void *handle = dlopen("libarchive.so.13", RTLD_LAZY | RTLD_NODELETE);
#define AS_LOOKUP(name) &&(library->name = dlsym(handle, "archive_" #name))
    return handle FUNCTIONS(AS_LOOKUP);
}

#endif

struct reading {
    struct library library;
    struct archive *archive;
    struct stream *stream;
    const struct archive_visitor *visitor;
    struct error refusal;
    bool is_refused, is_damaged;
};

bool archive_sniff(struct bytes start)
{
    return (start.len >= 4 && (!memcmp(start.at, "PK\3\4", 4) || !memcmp(start.at, "PK\5\6", 4))) ||
           (start.len >= 2 * TAR_MAGIC_AT - 2 && !start.at[TAR_MAGIC_AT - 1] &&
            !memcmp(start.at + TAR_MAGIC_AT, "ustar", 5));
}

static la_ssize_t feed(struct archive *archive, void *context, const void **buffer)
{
    (void)archive;
    struct reading *reading = context;
    struct bytes run = stream_next(reading->stream);
    *buffer = run.at;
    reading->is_refused |=
        !reading->visitor->spend(reading->visitor->context, run.len, &reading->refusal);
    return reading->is_refused ? -1 : (la_ssize_t)run.len;
}

static ssize_t read_member(void *context, void *buffer, size_t size)
{
    struct reading *reading = context;
    size_t done = 0;
    for (la_ssize_t got = 1; got > 0 && done < size; done += (size_t)MAX(got, 0)) {
        got = reading->library.read_data(reading->archive, (char *)buffer + done, size - done);
        reading->is_damaged |= got < 0;
    }
    return (ssize_t)done;
}

static bool visit_member(struct reading *reading, struct archive_entry *entry, struct error *error)
{
    const struct library *library = &reading->library;
    const char *name = library->entry_pathname(entry);
    if (library->entry_filetype(entry) != AE_IFREG)
        return true;
    if (library->entry_is_encrypted(entry))
        return fail(error, "the archive is encrypted; unpack it, and give the dump");
    CLEANUP(stream_close)
    struct stream *stream =
        stream_open_source((struct stream_source){read_member, reading, reading->stream});
    int64_t seconds = MAX(MIN(library->entry_mtime(entry), UINT32_MAX), 0);
    struct archive_member member = {
        name ? name : "(a name that cannot be read)",
        seconds * 1000000000 + (uint32_t)library->entry_mtime_nsec(entry), stream};
    return reading->visitor->visit(reading->visitor->context, &member, error);
}

static bool visit_all(struct reading *reading, struct error *error)
{
    const struct library *library = &reading->library;
    struct archive_entry *entry;
    library->read_support_format_tar(reading->archive);
    library->read_support_format_zip_streamable(reading->archive);
    int status = library->read_open(reading->archive, reading, NULL, feed, NULL);
    for (size_t count = 0; status == ARCHIVE_OK && !reading->is_damaged; count++) {
        status = library->read_next_header(reading->archive, &entry);
        status = status == ARCHIVE_WARN ? ARCHIVE_OK : status;
        if (count == MAX_MEMBERS)
            return fail(error, "the archive exceeds the limit of %s files; unpack the dump from it",
                        human_count(MAX_MEMBERS).text);
        if (status == ARCHIVE_OK && !visit_member(reading, entry, error))
            return false;
    }
    reading->is_damaged |= status != ARCHIVE_EOF;
    /* A checksum of the compression comes after the archive's own end. */
    for (const void *run; !reading->is_damaged && feed(NULL, reading, &run) > 0;)
        continue;
    return true;
}

bool archive_visit(struct stream *stream, const struct archive_visitor *visitor, note_vec *notes,
                   struct error *error)
{
    struct reading reading = {.stream = stream, .visitor = visitor};
    if (!load(&reading.library))
        return fail(error, "this is an archive, and libarchive.so.13 is missing; install "
                           "libarchive13, or unpack it");
    /* A name that is not ASCII is lost in the C locale. */
    locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(unicode);
    if (!(reading.archive = reading.library.read_new()))
        out_of_memory();
    bool is_read = visit_all(&reading, error);
    const char *problem = reading.library.error_string(reading.archive);
    if (reading.is_refused)
        *error = reading.refusal;
    else if (is_read && (reading.is_damaged || stream_ending(stream, error) != STREAM_WHOLE))
        notes_add(notes, NOTE_INPUT_CUT, "the archive is cut or damaged (%.*s); copy it again",
                  problem ? (int)strcspn(problem, "\n") : INT32_MAX,
                  problem ? problem : "its compressed data does not end well");
    reading.library.read_free(reading.archive);
    uselocale(before);
    if (unicode)
        freelocale(unicode);
    return is_read && !reading.is_refused;
}
