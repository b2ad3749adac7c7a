#include "cli/input.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "analysis/jit.h"
#include "analysis/symbolize.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "capture/assemble.h"
#include "capture/inquest.h"
#include "capture/overview.h"
#include "cli/messages.h"
#include "format/heap.h"
#include "format/pprof.h"
#include "target/spool.h"
#include "unwind/files/debuginfod.h"

struct source {
    int fd;
    struct stat status;
    struct stream *stream;
    bool is_plain_file; /* which can be read in place */
    note_vec notes;
};

static void source_close(struct source *source)
{
    stream_close(&source->stream);
    close_indirect(&source->fd);
    notes_free(&source->notes);
}

static bool source_open(struct source *source, const char *path, struct error *error)
{
    bool is_stdin = !strcmp(path, "-");
    *source = (struct source){.fd = is_stdin ? dup(STDIN_FILENO)
                                             : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)};
    if (source->fd < 0 || fstat(source->fd, &source->status))
        return fail(error, "%s; %s", strerror(errno),
                    errno == EACCES ? "cores are private to their owner, so try sudo"
                    : strspn(path, "0123456789") == strlen(path)
                        ? "for a running process, use -p PID"
                        : "check the path, or see 'heapinspect --help'");
    if (S_ISDIR(source->status.st_mode))
        return fail(error, "this is a folder; name a file in it, or use 'heapinspect trend'");
    if (isatty(source->fd))
        return fail(error, "this is a terminal; pipe a core or a profile in, or name a file");
    bool at_start = S_ISREG(source->status.st_mode) && !lseek(source->fd, 0, SEEK_CUR);
    source->stream = stream_open(source->fd);
    source->is_plain_file = at_start && !stream_compression(source->stream);
    return true;
}

static bool open_core(struct input *input, struct source *source, struct error *error)
{
    AUTO_CLOSE int file = source->is_plain_file ? dup(source->fd) : open_temporary(error);
    bool ready =
        file >= 0 && (source->is_plain_file ||
                      spool_core(source->stream, file, show_progress, &source->notes, error));
    end_progress();
    if (!ready || !session_open_core(&input->session, dup(file), error))
        return false;
    struct target *target = input->session.target;
    if (S_ISREG(source->status.st_mode))
        target->time_nanos = timespec_nanos(source->status.st_mtim);
    notes_copy(&target->notes, &source->notes);
    return input->is_target = true;
}

static bool read_heap_file(struct input *input, struct bytes text, struct binary_cache *binaries,
                           struct error *error)
{
    struct heap_file file;
    bool parsed = heap_read(text, &input->profile, &file, error);
    if (parsed) {
        CLEANUP(modules_free) struct modules modules;
        modules_identify(&modules, &file.mappings, NULL, 0);
        symbolize_raw(&input->profile, file.has_names ? NULL : binaries, &modules, &file.mappings,
                      4096);
        jit_name_frames(&input->profile, NULL, NULL);
    }
    mappings_free(&file.mappings);
    return parsed;
}

static bool read_pprof_file(struct input *input, struct bytes message,
                            struct binary_cache *binaries, struct error *error)
{
    const struct locate_options *given = &binaries->locator.options;
    if (!pprof_read(message, &input->profile, error))
        return false;
    symbolize_stored(&input->profile, binaries,
                     given->exe || given->sysroot || given->debug_dirs.len ||
                         debuginfod_is_configured());
    return true;
}

static bool open_profile(struct input *input, struct source *source, struct binary_cache *binaries,
                         struct error *error)
{
    AUTO_VEC byte_vec copy = {0};
    size_t size = (size_t)source->status.st_size;
    void *mapped = source->is_plain_file ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, source->fd, 0)
                                         : MAP_FAILED;
    if (mapped == MAP_FAILED && !spool_profile(source->stream, &copy, &source->notes, error))
        return false;
    struct bytes bytes =
        mapped == MAP_FAILED ? (struct bytes){copy.at, copy.len} : (struct bytes){mapped, size};
    bool parsed =
        (input->is_heap_file ? read_heap_file : read_pprof_file)(input, bytes, binaries, error);
    if (mapped != MAP_FAILED)
        munmap(mapped, size);
    notes_copy(&input->profile.notes, &source->notes);
    return parsed;
}

static bool is_the_output(const struct source *source, const struct options *options)
{
    struct stat output;
    return options->output && S_ISREG(source->status.st_mode) && !stat(options->output, &output) &&
           output.st_ino == source->status.st_ino && output.st_dev == source->status.st_dev;
}

static bool open_file(struct input *input, const char *path, const struct options *options,
                      struct binary_cache *binaries, struct error *error)
{
    CLEANUP(source_close) struct source source;
    if (!source_open(&source, path, error))
        return false;
    struct bytes start = stream_peek(source.stream);
    bool is_core = start.len >= SELFMAG && !memcmp(start.at, ELFMAG, SELFMAG);
    input->is_heap_file = !is_core && heap_sniff(start);
    bool is_pprof = !is_core && !input->is_heap_file && pprof_sniff(start);
    /* Adding names to a profile in place loses nothing. */
    if (is_the_output(&source, options) &&
        !(is_pprof && !*options->command->name && options->format == format_named("pprof")))
        return fail(
            error, "this is also the output, and would be overwritten; choose another name for -o");
    AUTO_FREE char *folder = path_folder(path);
    binaries->locator.input_folder = intern_copy(&binaries->locator.strings, folder);
    if (is_core)
        return open_core(input, &source, error);
    if (input->is_heap_file || is_pprof)
        return open_profile(input, &source, binaries, error);
    if (stream_ending(source.stream, error) != STREAM_WHOLE)
        return false;
    if (!start.len)
        return fail(error, "this is empty, and so not a core dump; check 'ulimit -c' and the free "
                           "space where it was written");
    return fail(error, "this is not a core dump, a jemalloc .heap file or a pprof profile; give "
                       "one of those, plain or compressed "
                       "with gzip, zstd, xz or lz4");
}

bool input_open(struct input *input, const char *path, const struct options *options,
                struct binary_cache *binaries, struct error *error)
{
    *input = (struct input){.name = path && !strcmp(path, "-") ? "standard input" : path,
                            .is_target = !path};
    session_init(&input->session, binaries, &options->capture);
    if (!path)
        return session_open_process(&input->session, options->pid, error);
    return open_file(input, path, options, binaries, error) || fail_in(error, input->name);
}

void input_close(struct input *input)
{
    session_close(&input->session);
    profile_free(&input->profile);
}

static bool take(struct input *input, unsigned wants, struct capture *capture, struct error *error)
{
    if (!capture_take(&input->session, wants, capture, error))
        return input->name && fail_in(error, input->name);
    report_pause(capture);
    return true;
}

bool input_profile(const char *path, const struct options *options, struct binary_cache *binaries,
                   struct profile *profile, struct error *error)
{
    CLEANUP(input_close) struct input input;
    CLEANUP(capture_free) struct capture capture = {0};
    *profile = (struct profile){0};
    if (!input_open(&input, path, options, binaries, error) ||
        (input.is_target && !take(&input, WANT_SAMPLES, &capture, error)))
        return false;
    if (input.is_target)
        assemble_profile(&input.session, &capture, &input.profile);
    *profile = input.profile;
    input.profile = (struct profile){0};
    return true;
}

static bool open_target(struct input *input, const char *path, const struct options *options,
                        struct binary_cache *binaries, struct error *error)
{
    return input_open(input, path, options, binaries, error) &&
           (input->is_target ||
            fail(error,
                 "%s is a stored profile, which holds sums only; '%s' needs a core or -p PID",
                 input->name, options->command->name));
}

bool input_capture(struct input *input, const char *path, const struct options *options,
                   struct binary_cache *binaries, unsigned wants, struct capture *capture,
                   struct error *error)
{
    *capture = (struct capture){0};
    return open_target(input, path, options, binaries, error) && take(input, wants, capture, error);
}

bool input_overview(struct input *input, const struct options *options,
                    struct binary_cache *binaries, struct census *census, struct error *error)
{
    CLEANUP(capture_free) struct capture capture = {0};
    *census = (struct census){0};
    if (!open_target(input, options_input(options), options, binaries, error))
        return false;
    if (!overview_take(&input->session, options->allocator, census, &capture, error))
        return input->name && fail_in(error, input->name);
    report_pause(&capture);
    return true;
}

bool input_survey(struct input *input, const struct options *options, struct binary_cache *binaries,
                  struct survey *survey, struct error *error)
{
    *survey = (struct survey){0};
    if (!open_target(input, options_input(options), options, binaries, error))
        return false;
    input->session.options.progress = show_progress;
    input->session.options.given_types = &options->given_types;
    input->session.options.types_only_the_lost =
        (options->command->takes & FOR_LEAKS) && (!options->format || options->format->write);
    bool is_taken = survey_take(survey, &input->session, &options->view, error);
    end_progress();
    report_pause(&survey->capture);
    return is_taken || (input->name && fail_in(error, input->name));
}

bool input_findings(struct input *input, const struct options *options,
                    struct binary_cache *binaries, struct findings *findings, struct error *error)
{
    struct inquest inquest = {.view = &options->view, .shows_contents = options->shows_contents};
    *findings = (struct findings){0};
    if (!open_target(input, options_input(options), options, binaries, error))
        return false;
    input->session.options.progress = show_progress;
    input->session.options.given_types = &options->given_types;
    bool is_held = inquest_hold(&inquest, &input->session, findings, error);
    end_progress();
    report_pause(&inquest.pauses);
    return is_held || (input->name && fail_in(error, input->name));
}

bool input_glance(struct input *input, const struct options *options, const struct census *census,
                  struct survey *survey, note_vec *notes)
{
    enum { MOST_OBJECTS_UNASKED = 5000000, MOST_MIB_OF_CORE = 2048, MOST_MIB_OF_PROCESS = 256 };
    *survey = (struct survey){0};
    struct session *session = &input->session;
    uint64_t bytes = census->total.bytes[USE_LIVE] +
                     (session->target->is_live ? census->resident : census->mapped)[AREA_ANONYMOUS];
    bool is_small =
        census->total.live_objects <= MOST_OBJECTS_UNASKED &&
        bytes >> 20 <= (session->target->is_live ? MOST_MIB_OF_PROCESS : MOST_MIB_OF_CORE);
    if (options->never_types)
        return false;
    if (!is_small && !options->always_types) {
        notes_add(notes, NOTE_TYPES,
                  "types: not named, since that reads all of this large process; add --types");
        return false;
    }
    struct error error;
    session->options.progress = show_progress;
    bool is_taken = survey_glance(survey, session, &options->view, &error);
    end_progress();
    if (!is_taken)
        notes_add(notes, NOTE_TYPES, "types: not named: %s", error.message);
    return is_taken;
}
