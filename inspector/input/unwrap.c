#include "input/unwrap.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/codecs.h"
#include "base/files.h"
#include "input/archive.h"
#include "input/embedded.h"
#include "input/encoding.h"
#include "input/folded_read.h"
#include "input/other_formats.h"
#include "output/pprof.h"
#include "target/core.h"
#include "target/spool.h"

/* These limits keep a small file from costing unbounded time, memory or descriptors. */
enum { MAX_WRAPPINGS = 4, MAX_ITEMS = 10000, MAX_CORES = 64 };
#define MAX_KEPT_BYTES (2ULL << 30)
/* An archive may unpack to this many bytes at any ratio. Beyond it, MAX_RATIO applies. */
#define SMALL_BYTES (256ULL << 20)

/* The state of the work on one file. */
struct unwrapping {
    struct input_items *items;
    struct unwrap_options options;
    const struct stream *outermost;
    uint64_t unpacked; /* the bytes that came out of wrappings, not counting cores */
    uint64_t kept;     /* the bytes in the buffers that items point into */
    size_t cores;
    size_t passed;      /* the files in archives that were neither cores nor profiles */
    char *first_passed; /* the name of the first of those, and why it was passed over */
    bool is_in_core;
};

/* One level of wrapping. It is passed by value, so an inner level never changes an outer one. */
struct nesting {
    struct unwrapping *work;
    const char *name;
    int64_t modified;
    int depth;
    note_vec *notes; /* are copied to each item that is found below this level */
    /* Is set if a failure means only that there is no core or profile here. Inside an archive, such
     * a file is passed over, while any other failure ends the work. */
    bool *is_unknown;
};

// NOLINTBEGIN(misc-no-recursion): bounded by MAX_WRAPPINGS
static bool unwrap_stream(struct nesting level, struct stream *stream, struct error *error);

static bool add_item(struct nesting level, struct input_item item, struct error *error)
{
    struct input_items *items = level.work->items;
    item.name = item.name ? item.name : text_copy(level.name);
    item.modified = level.modified;
    notes_copy(&item.notes, level.notes);
    vec_push(&items->list, item);
    return (items->list.len <= MAX_ITEMS && level.work->cores <= MAX_CORES) ||
           fail(error, "it exceeds the limit of %s dumps or %d cores; unpack or split it",
                human_count(MAX_ITEMS).text, MAX_CORES);
}

static bool refuse_unknown(struct nesting level, struct bytes start, struct error *error)
{
    *level.is_unknown = true;
    return other_format_refuse(start, error);
}

/* The read function of a stream whose source is a `struct bytes`. */
static ssize_t read_bytes(void *context, void *buffer, size_t size)
{
    struct bytes *rest = context;
    size = MIN(size, rest->len);
    if (size)
        memcpy(buffer, rest->at, size);
    *rest = (struct bytes){size ? rest->at + size : rest->at, rest->len - size};
    return (ssize_t)size;
}

static bool go_deeper(struct nesting *level, struct error *error)
{
    level->work->items->is_wrapped = true;
    return ++level->depth <= MAX_WRAPPINGS ||
           fail(error,
                "it exceeds the limit of %d wrappings, such as archives and base64, inside "
                "one another; unpack the outer ones",
                MAX_WRAPPINGS);
}

/* Goes on with bytes that were found inside text. The items get copies of what they need. */
static bool unwrap_inner(struct nesting level, struct bytes bytes, size_t lines_passed,
                         struct error *error)
{
    if (!go_deeper(&level, error))
        return false;
    CLEANUP(stream_close)
    struct stream *stream = stream_open_source((struct stream_source){read_bytes, &bytes, NULL});
    if (lines_passed)
        notes_add(level.notes, NOTE_PASSED_OVER, "passed over %zu line%s of text around the data",
                  lines_passed, plural(lines_passed));
    return unwrap_stream(level, stream, error);
}

/* Handles text that is no profile itself, but may hold one in JSON or in base64. */
static bool unwrap_embedded(struct nesting level, struct bytes text, struct error *error)
{
    struct embedded embedded;
    if (!embedded_decode_json(text, &embedded, error)) {
        *level.is_unknown = true;
        return false;
    }
    bool is_json = embedded.bytes.len;
    if (!is_json)
        embedded = embedded_decode_base64(text);
    AUTO_VEC byte_vec data = embedded.bytes;
    if (!data.len)
        return refuse_unknown(level, text, error);
    if (embedded.is_cut)
        notes_add(level.notes, NOTE_INPUT_CUT, "%s; copy it again",
                  is_json ? "a record of the JSON log is cut or malformed"
                          : "the base64 data is cut short");
    if (unwrap_inner(level, (struct bytes){data.at, data.len}, embedded.lines_passed, error))
        return true;
    /* Any long word passes for base64. If there was other text, that text is what to name. */
    if (*level.is_unknown && embedded.lines_passed)
        return refuse_unknown(level, text, error);
    return false;
}

static bool add_dumps(struct nesting level, const dump_text_vec *dumps, struct error *error)
{
    vec_each (dump, dumps) {
        struct input_item item = {INPUT_HEAP_DUMP, .core.fd = -1, .content = *dump};
        if (dumps->len > 1)
            item.name = text_format("%s#%zu", level.name, (size_t)(dump - dumps->at) + 1);
        if (!add_item(level, item, error))
            return false;
    }
    return true;
}

static bool add_whole(struct nesting level, enum input_kind kind, struct bytes content,
                      struct error *error)
{
    return add_item(level, (struct input_item){kind, .core.fd = -1, .content.text = content},
                    error);
}

/* Sets `is_needed` if an item points into `text`. */
static bool unwrap_text(struct nesting level, struct bytes text, bool *is_needed,
                        struct error *error)
{
    AUTO_VEC dump_text_vec dumps = {0};
    heap_find_dumps(text, MAX_ITEMS + 1, &dumps);
    *is_needed = true;
    if (dumps.len)
        return add_dumps(level, &dumps, error);
    if (folded_sniff(text))
        return add_whole(level, INPUT_FOLDED, text, error);
    /* A pprof file that is cut early may have no zero byte yet. Its second byte is the length of a
     * short record, where text has a printable character or a newline. */
    if (pprof_sniff(text) && text.at[1] < ' ' && text.at[1] != '\n')
        return add_whole(level, INPUT_PPROF, text, error);
    *is_needed = false;
    return unwrap_embedded(level, text, error);
}

/* Takes over a buffer that items point into. */
static void keep_buffer(struct unwrapping *work, uint8_t *buffer, size_t size)
{
    vec_push(&work->items->buffers, buffer);
    work->kept += size;
}

/* Handles a file that is whole in memory, and is neither a core nor an archive. Sets `is_needed` if
 * an item points into `bytes`. */
static bool unwrap_content(struct nesting level, struct bytes bytes, bool *is_needed,
                           struct error *error)
{
    size_t lines, banner = embedded_find_binary(bytes, &lines);
    if (banner)
        return unwrap_inner(level, (struct bytes){bytes.at + banner, bytes.len - banner}, lines,
                            error);
    /* Text can start like a pprof file, but a whole pprof file has a zero byte: the length of its
     * first string, which is empty. */
    if (pprof_sniff(bytes) && memchr(bytes.at, 0, bytes.len)) {
        *is_needed = true;
        return add_whole(level, INPUT_PPROF, bytes, error);
    }
    struct bytes text;
    uint8_t *converted;
    if (!encoding_to_utf8(bytes, &text, &converted, error)) {
        *level.is_unknown = true;
        return false;
    }
    bool is_text_needed, is_read = unwrap_text(level, text, &is_text_needed, error);
    *is_needed = is_text_needed && !converted;
    if (is_text_needed && converted)
        keep_buffer(level.work, converted, text.len);
    else
        alloc_free(converted);
    return is_read;
}

/* Counts bytes that were unpacked from an archive, and fails once there are too many. */
static bool spend(void *context, uint64_t bytes, struct error *error)
{
    struct unwrapping *work = ((struct nesting *)context)->work;
    uint64_t given = MAX(stream_consumed(work->outermost), work->items->mapped.len);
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
    struct nesting *outer = context;
    struct unwrapping *work = outer->work;
    CLEANUP(notes_free) note_vec notes = {0};
    bool is_unknown = false;
    const char *own_name = member->name + (starts_with(member->name, "./") ? 2 : 0);
    AUTO_FREE char *name = text_format("%s/%.1024s", outer->name, own_name);
    notes_copy(&notes, outer->notes);
    /* macOS adds a file "._NAME" with the attributes of each file. */
    if (starts_with(path_base(name), "._") ||
        unwrap_stream(
            (struct nesting){work, name, member->modified, outer->depth, &notes, &is_unknown},
            member->stream, error))
        return true;
    if (is_unknown && !work->passed++)
        work->first_passed = text_format("%s: %s", name + 1, error->message);
    return is_unknown || fail_in(error, name + 1);
}

static bool unwrap_archive(struct nesting level, struct stream *stream, struct error *error)
{
    struct unwrapping *work = level.work;
    work->items->is_archive = true;
    return go_deeper(&level, error) &&
           archive_visit(stream, &(struct archive_visitor){visit_member, spend, &level},
                         &work->items->notes, error);
}

static bool is_elf(struct bytes start)
{
    return start.len >= SELFMAG && !memcmp(start.at, ELFMAG, SELFMAG);
}

/* A core is read at random, so a stream of it is first copied to a temporary file. */
static bool unwrap_core(struct nesting level, struct stream *stream, struct error *error)
{
    struct bytes start = stream_peek(stream);
    if (!core_check_header(start, error)) {
        *level.is_unknown = start.len >= sizeof(Elf64_Ehdr) && start.at[EI_NIDENT] != ET_CORE;
        return false;
    }
    CLEANUP(core_file_close)
    struct core_file file = {.fd = open_temporary(error),
                             .is_packed = level.work->options.reads_little};
    level.work->is_in_core = true;
    level.work->cores++;
    bool is_spooled =
        file.fd >= 0 && spool_core(stream, &file, level.work->options.progress, level.notes, error);
    level.work->is_in_core = false;
    return is_spooled &&
           add_item(level, (struct input_item){INPUT_CORE, .core = core_file_copy(&file)}, error);
}

/* Tells from its first bytes whether a file is worth reading to its end. Four zeros in a row mark
 * binary data, since even text in UTF-32 has fewer. */
static bool may_hold_profile(struct bytes start)
{
    size_t lines, head = MIN(start.len, 256);
    return start.len && !other_format_is_certain(start) &&
           (pprof_sniff(start) || embedded_find_binary(start, &lines) ||
            !memmem(start.at, head, "\0\0\0\0", 4) || memmem(start.at, head, "heap", 4));
}

static bool unwrap_stream(struct nesting level, struct stream *stream, struct error *error)
{
    struct bytes start = stream_peek(stream);
    if (codec_for(start) && stream_compression(stream))
        return fail(error,
                    "it exceeds the limit of %d layers of compression; decompress the outer ones",
                    MAX_LAYERS);
    if (is_elf(start))
        return unwrap_core(level, stream, error);
    if (archive_sniff(start))
        return unwrap_archive(level, stream, error);
    if (!may_hold_profile(start))
        return stream_ending(stream, error) == STREAM_WHOLE && refuse_unknown(level, start, error);
    AUTO_VEC byte_vec copy = {0};
    bool is_needed = false;
    if (!spool_profile(stream, &copy, level.notes, error) ||
        (level.depth && !spend(&level, copy.len, error)))
        return false;
    copy.at = alloc_resize(copy.at, copy.len, 1);
    bool is_read = unwrap_content(level, (struct bytes){copy.at, copy.len}, &is_needed, error);
    if (is_needed) {
        keep_buffer(level.work, copy.at, copy.len);
        copy.at = NULL;
    }
    /* If the stream is cut or damaged, that may be why its content was not recognized. The error
     * then names the damage, and the file is not passed over. */
    if (!is_read && stream_ending(stream, error) != STREAM_WHOLE)
        *level.is_unknown = false;
    return is_read;
}
// NOLINTEND(misc-no-recursion)

/* Turns an archive without any item into an error, and notes the files that were passed over. */
static bool conclude(struct unwrapping *work, bool is_read, struct error *error)
{
    AUTO_FREE char *first_passed = work->first_passed;
    struct input_items *items = work->items;
    if (is_read && !items->list.len && items->notes.len)
        return fail(error, "%s", items->notes.at[0].text);
    if (is_read && !items->list.len)
        return fail(error, "the archive holds no core or heap profile%s%s",
                    first_passed ? "; its first file is " : ", and no other file; make it again",
                    first_passed ? first_passed : "");
    if (work->passed)
        notes_add(&items->notes, NOTE_PASSED_OVER,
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
    struct nesting level = {work, "", timespec_nanos(status.st_mtim), 0, &notes, &is_unknown};
    struct bytes start = stream_peek(stream);
    work->outermost = stream;
    if (file >= 0 && is_elf(start))
        return add_item(level, (struct input_item){INPUT_CORE, .core.fd = dup(file)}, error);
    void *mapped = file >= 0 && !archive_sniff(start) && may_hold_profile(start)
                       ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                       : MAP_FAILED;
    if (mapped == MAP_FAILED)
        return conclude(work, unwrap_stream(level, stream, error), error);
    work->items->mapped = (struct bytes){mapped, (size_t)status.st_size};
    return conclude(work, unwrap_content(level, work->items->mapped, &is_needed, error), error);
}

bool unwrap_file(struct input_items *items, int fd, struct unwrap_options options,
                 struct error *error)
{
    struct stat status;
    *items = (struct input_items){0};
    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        status = (struct stat){0};
    bool is_at_start = status.st_size && !lseek(fd, 0, SEEK_CUR);
    CLEANUP(stream_close) struct stream *stream = stream_open(fd);
    return unwrap(&(struct unwrapping){.items = items, .options = options}, stream,
                  is_at_start && !stream_compression(stream) ? fd : -1, status, error);
}

bool unwrap_bytes(struct input_items *items, struct bytes bytes, struct error *error)
{
    *items = (struct input_items){0};
    CLEANUP(stream_close)
    struct stream *stream = stream_open_source((struct stream_source){read_bytes, &bytes, NULL});
    return unwrap(&(struct unwrapping){.items = items}, stream, -1, (struct stat){0}, error);
}

void input_items_free(struct input_items *items)
{
    vec_each (item, &items->list) {
        alloc_free(item->name);
        core_file_close(&item->core);
        notes_free(&item->notes);
    }
    vec_each (buffer, &items->buffers)
        alloc_free(*buffer);
    if (items->mapped.at)
        munmap((void *)items->mapped.at, items->mapped.len);
    vec_free(&items->list);
    vec_free(&items->buffers);
    notes_free(&items->notes);
}
