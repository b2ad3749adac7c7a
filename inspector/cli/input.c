#include "cli/input.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/messages.h"
#include "input/stored.h"
#include "report/assemble.h"
#include "report/census_profile.h"
#include "report/memory_summary.h"
#include "report/report_build.h"
#include "service/store.h"
#include "target/core_writer.h"

/* Unless the user allows more, a process is stopped for no longer than this to copy it exactly. */
#define EXACT_COPY_SECONDS 0.2

static int open_source(const char *path, struct stat *status, struct error *error)
{
    AUTO_CLOSE int fd =
        !strcmp(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || fstat(fd, status))
        error_set(error, ERROR_OTHER, "%s; %s", strerror(errno),
                  errno == EACCES ? "cores are private to their owner, so try sudo"
                  : strspn(path, "0123456789") == strlen(path)
                      ? "for a running process, use -p PID"
                      : "check the path, or see 'heapinspect --help'");
    else if (S_ISDIR(status->st_mode))
        error_set(error, ERROR_OTHER,
                  "this is a folder; name a file in it, or use 'heapinspect trend'");
    else if (isatty(fd))
        error_set(error, ERROR_OTHER,
                  "this is a terminal; pipe a core or a profile in, or name a file");
    else
        return dup(fd);
    return -1;
}

static bool is_the_output(const struct stat *status, const struct options *options)
{
    struct stat output;
    return options->output && S_ISREG(status->st_mode) && !stat(options->output, &output) &&
           output.st_ino == status->st_ino && output.st_dev == status->st_dev;
}

bool input_unwrap(const char *path, const struct options *options, struct input_items *items,
                  struct error *error)
{
    struct stat status;
    AUTO_CLOSE int fd = open_source(path, &status, error);
    *items = (struct input_items){0};
    struct unwrap_options how = {show_progress,
                                 !(options->command->takes & (TAKES_GRAPH | TAKES_TYPES))};
    bool is_found = fd >= 0 && unwrap_file(items, fd, how, error);
    end_progress();
    /* Adding names to a profile in place loses nothing. */
    if (is_found && is_the_output(&status, options) &&
        !(items->list.at[0].kind == INPUT_PPROF && !items->is_wrapped && !*options->command->name &&
          options->format == format_named("pprof")))
        return fail(
            error, "this is also the output, and would be overwritten; choose another name for -o");
    return is_found;
}

static bool open_item(struct input *input, const struct input_item *item,
                      const note_vec *more_notes, struct error *error)
{
    input->is_target = item->kind == INPUT_CORE;
    if (input->is_target
            ? !session_open_core(&input->session, core_file_copy(&item->core), error)
            : !stored_read(item, input->session.binaries, &input->profile, &input->format, error))
        return false;
    if (input->is_target && item->modified)
        input->session.target->time_nanos = item->modified;
    note_vec *notes = input->is_target ? &input->session.target->notes : &input->profile.notes;
    notes_copy(notes, more_notes);
    notes_copy(notes, &item->notes);
    return true;
}

static void look_beside(const char *path, struct binary_cache *binaries)
{
    AUTO_FREE char *folder = path_folder(path);
    binaries->locator.input_folder = intern_copy(&binaries->locator.strings, folder);
}

static bool open_file(struct input *input, const char *path, const struct options *options,
                      struct error *error)
{
    CLEANUP(input_items_free) struct input_items items;
    if (!input_unwrap(path, options, &items, error))
        return false;
    size_t count = items.list.len;
    if (count > 1 && items.is_archive)
        return fail(error,
                    "this archive holds %zu dumps, from %s to %s; 'heapinspect trend' reads them "
                    "all, or unpack one, or two for 'heapinspect diff'",
                    count, items.list.at[0].name + 1, vec_last(&items.list)->name + 1);
    if (count > 1)
        notes_add(&items.notes, NOTE_SEVERAL_DUMPS,
                  "the file holds %zu dumps, and this is the last alone, from line %zu; "
                  "'heapinspect trend' reads them all",
                  count, vec_last(&items.list)->content.lines_above + 1);
    look_beside(path, input->session.binaries);
    return open_item(input, vec_last(&items.list), &items.notes, error);
}

bool input_open(struct input *input, const char *path, const struct options *options,
                struct binary_cache *binaries, struct error *error)
{
    *input = (struct input){
        .name = path && !strcmp(path, "-") ? "standard input" : path,
        .is_target = !path,
        .budget = {.limit = options->capture.max_pause,
                   .exact_limit = options->capture.has_max_pause ? 0 : EXACT_COPY_SECONDS}};
    session_init(&input->session, binaries, options->capture.assumed_period);
    if (!path)
        return session_open_process(&input->session, options->pid, error);
    return open_file(input, path, options, error) || fail_in(error, input->name);
}

void input_close(struct input *input)
{
    session_close(&input->session);
    profile_free(&input->profile);
}

static struct snapshot_request request_of(struct input *input, const struct options *options)
{
    return (struct snapshot_request){.hold = options->capture.hold,
                                     .budget = &input->budget,
                                     .allocator = options->allocator,
                                     .progress = show_progress};
}

static bool conclude(const struct input *input, bool is_taken, struct error *error)
{
    end_progress();
    if (is_taken || error->kind != ERROR_TIMEOUT)
        report_pause(&input->budget);
    return is_taken || (input->name && fail_in(error, input->name));
}

bool input_snapshot(struct input *input, const struct options *options, unsigned needs,
                    struct snapshot *snapshot, struct error *error)
{
    struct snapshot_request request = request_of(input, options);
    request.needs = needs;
    /* Which allocation holds an address can be told without the profiler. */
    request.samples_are_optional = options->has_address;
    return conclude(input, snapshot_take(&input->session, &request, snapshot, error), error);
}

static bool make_holders(struct input *input, const struct options *options,
                         struct profile *profile, struct error *error)
{
    CLEANUP(heap_graph_free) struct heap_graph heap_graph = {0};
    if (!input_heap_graph(input, options, &heap_graph, error))
        return false;
    CLEANUP(paths_close) struct paths paths;
    paths_open(&paths, &heap_graph.graph);
    heap_graph_holders(&heap_graph, &paths, NULL, profile);
    return true;
}

static bool make_census(struct input *input, const struct options *options, struct profile *profile,
                        struct error *error)
{
    CLEANUP(memory_summary_free) struct memory_summary summary = {0};
    if (!input_memory_summary(input, options, &summary, error))
        return false;
    census_to_profile(&summary, profile);
    profile->time_nanos = input->session.target->time_nanos;
    profile->run = input->session.target->run;
    return true;
}

/* Whether there are stacks may show only in the attempt to read them. */
static bool make_stacks_or_holders(struct input *input, const struct options *options,
                                   struct profile *profile, struct error *error)
{
    struct session *session = &input->session;
    struct snapshot_request request = request_of(input, options);
    request.needs = NEED_SAMPLES;
    CLEANUP(snapshot_free) struct snapshot snapshot = {0};
    bool is_taken = snapshot_take(session, &request, &snapshot, error);
    if (is_taken || session_is_profiling(session) || !session_has_census(session)) {
        if (conclude(input, is_taken, error))
            assemble_profile(session, &snapshot, profile);
        return is_taken;
    }
    struct error why;
    session_explain_no_profile(session, &why);
    if (!make_holders(input, options, profile, error))
        return false;
    notes_add(&profile->notes, NOTE_HOLDERS_INSTEAD,
              "this shows what holds the memory, and not who allocated it: %s", why.message);
    return true;
}

bool input_take_profile(struct input *input, const struct options *options, enum profile_kind kind,
                        struct profile *profile, struct error *error)
{
    *profile = input->profile;
    input->profile = (struct profile){0};
    if (!input->is_target)
        return true;
    if (input->name)
        look_beside(input->name, input->session.binaries);
    if (kind == PROFILE_OF_CENSUS && session_has_census(&input->session))
        return make_census(input, options, profile, error);
    return kind == PROFILE_OF_HOLDERS || kind == PROFILE_OF_TYPES
               ? make_holders(input, options, profile, error)
               : make_stacks_or_holders(input, options, profile, error);
}

bool input_profile(const char *path, const struct options *options, struct binary_cache *binaries,
                   struct profile *profile, struct error *error)
{
    CLEANUP(input_close) struct input input;
    *profile = (struct profile){0};
    return input_open(&input, path, options, binaries, error) &&
           input_take_profile(&input, options, PROFILE_OF_STACKS, profile, error);
}

bool input_profile_of_item(const char *name, const struct input_item *item,
                           const struct options *options, struct binary_cache *binaries,
                           struct profile *profile, struct error *error)
{
    CLEANUP(input_close) struct input input = {.name = name};
    AUTO_FREE char *path = text_copy_n(name, strlen(name) - strlen(item->name));
    *profile = (struct profile){0};
    session_init(&input.session, binaries, options->capture.assumed_period);
    look_beside(path, binaries);
    return (open_item(&input, item, &(note_vec){0}, error) || fail_in(error, name)) &&
           input_take_profile(&input, options, PROFILE_OF_STACKS, profile, error);
}

bool input_open_target(struct input *input, const struct options *options,
                       struct binary_cache *binaries, struct error *error)
{
    return input_open(input, options_input(options), options, binaries, error) &&
           (input->is_target ||
            fail(error,
                 "%s is a stored profile, which holds sums only; '%s' needs a core or -p PID",
                 input->name, options->command->name));
}

bool input_memory_summary(struct input *input, const struct options *options,
                          struct memory_summary *summary, struct error *error)
{
    bool is_taken =
        memory_summary_take(summary, &input->session, request_of(input, options), error);
    return conclude(input, is_taken, error);
}

static struct heap_graph_request graph_request_of(struct input *input,
                                                  const struct options *options)
{
    struct heap_graph_request request = {.snapshot = request_of(input, options),
                                         .view = &options->view,
                                         .given_types = &options->given_types};
    /* One graph has the objects of all allocators, since any may point to any other. */
    request.snapshot.allocator = NULL;
    return request;
}

static void keep_core(struct input *input, const struct options *options)
{
    struct session *session = &input->session;
    struct events events = {.say = say_event};
    struct zstd_file file;
    if (!options->keep_core)
        return;
    AUTO_CLOSE int folder = open(".", O_PATH | O_CLOEXEC);
    memory_copy_add_files(&session->memory_copy);
    /* A page that the copy lacks must not be filled in from the process as it is now. */
    session->memory_copy.is_open = false;
    store_open_core(&file, folder, options->pid);
    core_write(session->target, &session->memory_copy, &file);
    if (store_close_core(&file, ".", &events))
        say("wrote core.%d.zst", options->pid);
}

bool input_heap_graph(struct input *input, const struct options *options,
                      struct heap_graph *heap_graph, struct error *error)
{
    struct heap_graph_request request = graph_request_of(input, options);
    request.guesses_only_the_lost =
        (options->command->takes & FOR_LEAKS) && (!options->format || options->format->write);
    if (!conclude(input, heap_graph_build(heap_graph, &input->session, &request, error), error))
        return false;
    keep_core(input, options);
    return true;
}

/* Returns a new string that names the input as a shell would need it. */
char *input_name_for_command(const struct input *input, const struct options *options)
{
    const char *path = options_input(options);
    if (!path)
        return text_format("-p %d", input->session.target->pid);
    if (!strcmp(path, "-") || strchr(path, '\''))
        return text_copy("CORE");
    return text_format(path[strcspn(path, " \t\n\"\\$`*?[]{}()<>|&;#~!")] ? "'%s'" : "%s", path);
}

bool input_report(struct input *input, const struct options *options, const char *why_no_graph,
                  struct report_data *data, struct error *error)
{
    AUTO_FREE char *words = input_name_for_command(input, options);
    struct report_request request = {.graph = graph_request_of(input, options),
                                     .input = words,
                                     .shows_contents = options->shows_contents,
                                     .is_for_page =
                                         options->format && options->format->id == FORMAT_HTML,
                                     .why_no_graph = why_no_graph};
    if (!conclude(input, report_build(&request, &input->session, data, error), error))
        return false;
    if (data->has_graph)
        keep_core(input, options);
    else if (options->keep_core && !why_no_graph)
        say("no core is kept, since the process was not copied whole; take one with gcore");
    return true;
}

/* Up to these sizes, the graph adds a few seconds at most. A process has the lower limit, because
 * it is copied into our own memory. */
static bool is_small(const struct memory_summary *summary, bool is_live)
{
    enum { MAX_SMALL_OBJECTS = 5000000, MAX_MIB_OF_CORE = 2048, MAX_MIB_OF_PROCESS = 256 };
    struct footprint anonymous = summary->of_areas[AREA_ANONYMOUS];
    uint64_t bytes = is_live ? anonymous.resident : anonymous.mapped, objects = 0;
    for (size_t i = 0; i < summary->heaps.len; i++) {
        struct usage own = memory_summary_own_usage(summary, i);
        bytes += own.bytes[STATE_LIVE];
        objects += own.live_objects;
    }
    return objects <= MAX_SMALL_OBJECTS &&
           bytes >> 20 <= (is_live ? MAX_MIB_OF_PROCESS : MAX_MIB_OF_CORE);
}

bool input_graph_for_types(struct input *input, const struct options *options,
                           const struct memory_summary *summary, struct heap_graph *heap_graph,
                           note_vec *notes)
{
    *heap_graph = (struct heap_graph){0};
    if (options->never_types || !summary->heaps.len)
        return false;
    if (!is_small(summary, input->session.target->is_live) && !options->always_types) {
        notes_add_fact(notes, NOTE_TYPES, "types",
                       "not named, since that reads all of this large process; add --types");
        return false;
    }
    struct error error;
    struct heap_graph_request request = graph_request_of(input, options);
    request.is_quick = true;
    bool is_taken = heap_graph_build(heap_graph, &input->session, &request, &error);
    end_progress();
    if (!is_taken)
        notes_add_fact(notes, NOTE_TYPES, "types", "not named: %s", error.message);
    return is_taken;
}
