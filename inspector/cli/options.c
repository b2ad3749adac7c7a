#include "cli/options.h"

#include <getopt.h>
#include <stdarg.h>

#include "base/text.h"
#include "cli/messages.h"
#include "cli/suggestions.h"

#define DEFAULT_PRELOAD "libjemalloc.so.2"

// clang-format off
enum key {
    OUTPUT = 'o', FORMAT = 'f', PID = 'p', FOLDER = 'd', HELP = 'h', OPERAND = 1,
    NO_STOP = 256, MAX_PAUSE, EXE, SYSROOT, DEBUG_DIR, SAMPLE_PERIOD, TOP, FOCUS, SKIP, KEEP_WRAPPERS,
    SAMPLE_TYPE, BY, FAIL_ABOVE, INTERVAL, KEEP, STEP, PRELOAD, KEEP_CORE, THEN, LISTEN, ADDRESS,
    MIN_SIZE, MIN_AGE, THREAD, LAYOUT, TYPE, SHOW_CONTENTS, TYPES, NO_TYPES, ALLOCATOR,
    CHILDREN, CGROUP, EXEC, HOLDERS, KEEP_OLDER, MAX_SIZE, LIKE_GO, NO_LIKE_GO,
};

static const struct option_row {
    enum key key;
    unsigned group;
    const char *name, *value, *help; /* a value in brackets is optional */
} rows[] = {
    {OUTPUT, TAKES_OUTPUT, "output", "FILE", "write here (- is stdout); the ending picks the format"},
    {FORMAT, TAKES_OUTPUT, "format", "FORMAT", "write this format, whatever the ending"},
    {PID, TAKES_PID, "pid", "PID", "read this running process"},
    {FOLDER, TAKES_FOLDER, "dir", "DIR", "write profiles into this folder"},
    {FAIL_ABOVE, FOR_DIFF, "fail-above", "SIZE", "exit with 4 if the total grew by more than this"},
    {FAIL_ABOVE, FOR_LEAKS, "fail-above", "SIZE", "exit with 4 if more than this is lost"},
    {CHILDREN, FOR_WATCH, "children", NULL, "also every descendant, present and future"},
    {CGROUP, FOR_WATCH, "cgroup", "PATH", "every process in this cgroup or unit, across restarts"},
    {EXEC, FOR_WATCH, "exec", NULL, "CMD keeps this PID; the watcher steps aside"},
    {HOLDERS, FOR_WATCH, "holders", NULL, "also write what holds the memory, as it nears its limit"},
    {HOLDERS, FOR_HANDLER, "holders", NULL, "also write what held the memory"},
    {INTERVAL, FOR_WATCH, "interval", "SECONDS", "time between snapshots (default 60; 0 for none)"},
    {KEEP, FOR_WATCH, "keep", "N", "keep the newest N snapshots and the peak (default 10)"},
    {KEEP_OLDER, FOR_WATCH, "keep-older", "N", "and N older ones, from the first on (10; 1 with --keep)"},
    {MAX_SIZE, FOR_WATCH, "max-size", "SIZE", "delete the oldest profiles in DIR beyond this (default 1G)"},
    {STEP, FOR_WATCH, "step", "SIZE", "snapshot when resident memory climbs by this much"},
    {PRELOAD, FOR_WATCH, "preload", "[=LIB]", "load jemalloc into CMD (default " DEFAULT_PRELOAD ")"},
    {KEEP_CORE, FOR_HANDLER, "keep-core", NULL, "store the core too, as DIR/core.PID.zst"},
    {THEN, FOR_HANDLER, "then", "CMD...", "hand the core on to this handler; must come last"},
    {LISTEN, FOR_SERVE, "listen", "HOST:PORT", "serve here (default 127.0.0.1:6060)"},
    {LIKE_GO, FOR_SERVE, "like-go", NULL, "only Go's four sample types, and no labels (default)"},
    {NO_LIKE_GO, FOR_SERVE, "no-like-go", NULL, "every sample type, and the labels"},
    {ADDRESS, FOR_OBJECTS, "address", "ADDR", "say which allocation holds this hex address"},
    {ADDRESS, FOR_HOLDERS, "address", "ADDR", "the path, retained size and referrers of this object"},
    {MIN_SIZE, FOR_OBJECTS, "min-size", "SIZE", "only objects at least this large"},
    {MIN_AGE, FOR_OBJECTS, "min-age", "SECONDS", "only objects at least this old"},
    {THREAD, FOR_OBJECTS, "thread", "REGEX", "only objects from threads whose name matches"},
    {LAYOUT, FOR_INFO, "layout", NULL, "also list jemalloc's offsets and roots"},
    {TYPE, TAKES_GRAPH, "type", "FIELD=TYPE", "what this void * points to; repeatable"},
    {SHOW_CONTENTS, TAKES_GRAPH, "show-contents", NULL, "print what a few of the objects hold"},
    {ALLOCATOR, FOR_ARENAS, "allocator", "NAME", "only jemalloc or only glibc, where both are in use"},
    {TYPES, TAKES_TYPES, "types", NULL, "name types however large the heap is"},
    {NO_TYPES, TAKES_TYPES, "no-types", NULL, "never name types, which reads the whole heap"},
    {NO_STOP, TAKES_PAUSE, "no-stop", NULL, "never stop the process; validate and retry instead"},
    {MAX_PAUSE, TAKES_PAUSE, "max-pause", "MS", "give up rather than stop it longer (default 1000)"},
    {TOP, TAKES_TOP, "top", "N", "rows in a table (default 20; 0 for all)"},
    {FOCUS, TAKES_FOCUS, "focus", "REGEX", "only stacks with a function that matches"},
    {SKIP, TAKES_FOCUS, "skip", "REGEX", "treat these functions as allocation wrappers too"},
    {KEEP_WRAPPERS, TAKES_FOCUS, "keep-wrappers", NULL, "charge wrappers such as operator new, not their callers"},
    {SAMPLE_TYPE, TAKES_VIEW, "sample-type", "TYPE", "inuse_space (default), inuse_objects, alloc_space..."},
    {BY, TAKES_VIEW, "by", "VIEW", "function (default), line, library or thread"},
    {EXE, TAKES_SYMBOLS, "exe", "FILE", "the main program, where it has moved"},
    {SYSROOT, TAKES_SYMBOLS, "sysroot", "DIR", "the root of the target's file system"},
    {DEBUG_DIR, TAKES_SYMBOLS, "debug-dir", "DIR", "binaries or debug files, by build ID; repeatable"},
    {SAMPLE_PERIOD, TAKES_SYMBOLS, "sample-period", "SIZE", "for a jemalloc 5.1 or 5.2 whose period is lost"},
    {HELP, ~0U, "help", NULL, "show this"},
};
// clang-format on

void options_print_help(const struct command *command, FILE *out)
{
    fprintf(out, "\nOptions:\n");
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!(row->group & command->takes))
            continue;
        AUTO_FREE char *brief = row->key < NO_STOP ? text_format("-%c, ", row->key) : text_copy("");
        AUTO_FREE char *form =
            text_format("%s--%s%s%s", brief, row->name, row->value && *row->value != '[' ? " " : "",
                        row->value ? row->value : "");
        fprintf(out, "  %-22s %s\n", form, row->help);
    }
    fprintf(out, "\nExamples:\n%s", command->examples);
}

enum status usage_error(const struct command *command, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    say("%s; see 'heapinspect %s%s--help'", text, command->name, *command->name ? " " : "");
    return STATUS_USAGE;
}

bool parse_pid(const char *text, int *pid)
{
    uint64_t number;
    if (!parse_unsigned(text, 10, &number) || !number || number > INT32_MAX)
        return false;
    *pid = (int)number;
    return true;
}

static bool parse_grouping(const char *text, enum grouping *by)
{
    static const char *const names[] = {"function", "line", "library", "thread"};
    for (*by = BY_FUNCTION; *by <= BY_THREAD; ++*by)
        if (!strcmp(text, names[*by]))
            return true;
    return false;
}

/* A pattern that is given twice matches either. */
static bool add_pattern(struct pattern *pattern, const char *text, regex_t **compiled)
{
    char *joined = pattern->text ? text_format("%s|%s", pattern->text, text) : text_copy(text);
    free(pattern->text);
    pattern->text = joined;
    if (*compiled)
        regfree(*compiled);
    *compiled =
        regcomp(&pattern->compiled, joined, REG_EXTENDED | REG_NOSUB) ? NULL : &pattern->compiled;
    return *compiled;
}

static bool parse_milliseconds(const char *text, double *seconds)
{
    AUTO_FREE char *with_unit = text_format("%sms", text);
    return parse_seconds(with_unit, seconds) || parse_seconds(text, seconds);
}

/* Returns null, or what the value should have been. */
static const char *take_option(struct options *options, enum key key, const char *value)
{
    static const char size[] = "a size such as 4096, 512K or 1.5G",
                      pattern[] = "an extended regular expression";
    switch (key) {
    case OUTPUT:
        return *(options->output = value) ? NULL : "a file name";
    case FORMAT:
        return (options->format = format_named(value)) ? NULL : "one of " FORMAT_NAMES;
    case PID:
        return parse_pid(value, &options->pid) ? NULL : "a process id";
    case FOLDER:
        return *(options->folder = value) ? NULL : "a folder";
    case MAX_PAUSE:
        return parse_milliseconds(value, &options->capture.max_pause) ? NULL : "milliseconds";
    case SAMPLE_PERIOD:
        return parse_size(value, &options->capture.assumed_period) &&
                       options->capture.assumed_period
                   ? NULL
                   : size;
    case TOP:
        options->has_top = true;
        return parse_unsigned(value, 10, &options->view.top) ? NULL : "a number";
    case FOCUS:
        return add_pattern(&options->patterns[0], value, &options->view.focus) ? NULL : pattern;
    case SKIP:
        return add_pattern(&options->patterns[1], value, &options->view.skip) ? NULL : pattern;
    case THREAD:
        return add_pattern(&options->patterns[2], value, &options->thread) ? NULL : pattern;
    case BY:
        return parse_grouping(value, &options->view.by) ? NULL
                                                        : "function, line, library or thread";
    case FAIL_ABOVE:
        options->has_fail_above = true;
        return parse_size(value, &options->fail_above) ? NULL : size;
    case INTERVAL:
    case MIN_AGE:
        return parse_seconds(value, key == INTERVAL ? &options->interval : &options->min_age)
                   ? NULL
                   : "seconds, or a time such as 500ms or 5m";
    case KEEP:
        return parse_unsigned(value, 10, &options->keep) && options->keep ? NULL
                                                                          : "a number above zero";
    case KEEP_OLDER:
        return parse_unsigned(value, 10, &options->keep_older) ? NULL : "a number";
    case MAX_SIZE:
        return parse_size(value, &options->max_size) && options->max_size ? NULL : size;
    case CGROUP:
        return *(options->cgroup = value) ? NULL : "a cgroup";
    case STEP:
        return parse_size(value, &options->step) && options->step ? NULL : size;
    case MIN_SIZE:
        return parse_size(value, &options->min_size) ? NULL : size;
    case ADDRESS:
        options->has_address = true;
        return parse_unsigned(value, 16, &options->address) ? NULL : "a hexadecimal address";
    case ALLOCATOR:
        for (const struct allocator *const *allocator = allocators; *allocator; allocator++)
            options->allocator = strcmp((*allocator)->name, value) ? options->allocator : value;
        return options->allocator == value ? NULL : "jemalloc or glibc";
    case TYPE:
        vec_push(&options->given_types, value);
        return strchr(value, '=') && *value != '=' && !ends_with(value, "=")
                   ? NULL
                   : "FIELD=TYPE, such as 'job.data=request'";
    default:
        return NULL;
    }
}

static void take_plain_option(struct options *options, enum key key, const char *value)
{
    if (key == OPERAND)
        vec_push(&options->inputs, value);
    else if (key == DEBUG_DIR)
        vec_push(&options->locate.debug_dirs, value);
    else if (key == EXE)
        options->locate.exe = value;
    else if (key == SYSROOT)
        options->locate.sysroot = value;
    else if (key == SAMPLE_TYPE)
        options->view.sample_type = value;
    else if (key == LISTEN)
        options->listen = value;
    else if (key == PRELOAD)
        options->preload = value ? value : DEFAULT_PRELOAD;
    else if (key == NO_STOP)
        options->capture.hold = HOLD_NEVER;
    options->view.keep_wrappers |= key == KEEP_WRAPPERS;
    options->keep_core |= key == KEEP_CORE;
    options->has_keep |= key == KEEP;
    options->has_keep_older |= key == KEEP_OLDER;
    options->children |= key == CHILDREN;
    options->exec |= key == EXEC;
    options->holders |= key == HOLDERS;
    options->like_go = (options->like_go || key == LIKE_GO) && key != NO_LIKE_GO;
    options->show_layout |= key == LAYOUT;
    options->shows_contents |= key == SHOW_CONTENTS;
    options->always_types |= key == TYPES;
    options->never_types |= key == NO_TYPES;
}

/* An option may have a row for each meaning; the command's own is preferred. */
static const struct option_row *row_of(const struct command *command, int key)
{
    const struct option_row *found = NULL;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if ((int)rows[i].key == key && (!found || (rows[i].group & command->takes)))
            found = &rows[i];
    return found;
}

static bool refuse(enum status *status, enum status value)
{
    *status = value;
    return false;
}

static bool is_spelled_out(const char *name, int count, char **arguments)
{
    for (int i = 1; i < count; i++)
        if (starts_with(arguments[i], "--") && starts_with(arguments[i] + 2, name) &&
            strchr("=", arguments[i][2 + strlen(name)]))
            return true;
    return false;
}

static bool take_all(struct options *options, int count, char **arguments, enum status *status)
{
    const struct command *command = options->command;
    struct option known[COUNT_OF(rows) + 1] = {0};
    /* Another command's option must not make the short form of one of these ambiguous. */
    size_t known_count = 0;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if ((rows[i].group & command->takes) || is_spelled_out(rows[i].name, count, arguments))
            known[known_count++] = (struct option){rows[i].name,
                                                   !rows[i].value          ? no_argument
                                                   : *rows[i].value == '[' ? optional_argument
                                                                           : required_argument,
                                                   NULL, (int)rows[i].key};
    for (int key; (key = getopt_long(count, arguments, "-:o:f:p:d:h", known, NULL)) != -1;) {
        const struct option_row *row = row_of(command, key);
        if (key == '?' && optopt > 0 && optopt < NO_STOP && !row_of(command, optopt))
            return refuse(status, usage_error(command, "unknown option -%c", optopt));
        const char *instead = key == '?' ? suggestions_instead_of(arguments[optind - 1]) : NULL;
        if (instead)
            return refuse(status,
                          usage_error(command, "%s is jeprof's option, and here you want %s",
                                      arguments[optind - 1], instead));
        if (key == '?' || key == ':')
            return refuse(status, usage_error(command,
                                              key == '?' ? "unknown option %s" : "%s needs a value",
                                              arguments[optind - 1]));
        if (row && !(row->group & command->takes))
            return refuse(status,
                          usage_error(command, "--%s does not apply to this command", row->name));
        if (key == HELP) {
            options->wants_help = true;
            return refuse(status, STATUS_COMPLETE);
        }
        /* What follows belongs to another program. */
        if (key == THEN) {
            options->program = arguments + optind - 1;
            options->program[0] = optarg;
            return true;
        }
        const char *expected = take_option(options, (enum key)key, optarg);
        if (expected)
            return refuse(status, usage_error(command, "--%s takes %s, not '%s'", row->name,
                                              expected, optarg));
        take_plain_option(options, (enum key)key, optarg);
    }
    if ((command->takes & FOR_WATCH) && optind < count)
        options->program = arguments + optind;
    else
        vec_append(&options->inputs, arguments + optind, (size_t)(count - optind));
    return true;
}

bool options_parse(struct options *options, const struct command *command, int count,
                   char **arguments, enum status *status)
{
    *options = (struct options){.command = command,
                                .capture.max_pause = 1,
                                .view.top = 20,
                                .interval = 60,
                                .keep = 10,
                                .like_go = true,
                                .max_size = 1 << 30};
    if (!take_all(options, count, arguments, status))
        return false;
    if ((command->takes & TAKES_OUTPUT) && !options->locate.exe)
        options->locate.exe = suggestions_take_program(&options->inputs);
    if ((command->takes & TAKES_ONE_INPUT) && options->inputs.len > 1)
        return refuse(status,
                      usage_error(command,
                                  "give just one input, after its program if you like; "
                                  "'heapinspect diff' compares two, and 'heapinspect trend' many"));
    if ((command->takes & TAKES_ONE_INPUT) && options->inputs.len + (options->pid != 0) != 1)
        return refuse(status, usage_error(command, options->inputs.len
                                                       ? "give just one input, or -p PID"
                                                       : "give a core, a profile or -p PID"));
    /* As in "--preload LIB -- CMD". */
    if (options->preload && options->program && options->inputs.len == 1)
        options->preload = options->inputs.at[--options->inputs.len];
    options->has_format = options->format;
    if (!options->format && options->output)
        options->format = format_for_path(options->output);
    if (options->format && !options->format->write && !(command->takes & TAKES_GRAPH))
        return refuse(
            status,
            usage_error(command,
                        "%s is a format of single objects, which 'heapinspect holders' writes",
                        options->format->name));
    /* A script wants every row unless it says otherwise. */
    if (!options->has_top && options->format == format_named("json"))
        options->view.top = 0;
    return true;
}

void options_free(struct options *options)
{
    regex_t *compiled[] = {options->view.focus, options->view.skip, options->thread};
    for (size_t i = 0; i < COUNT_OF(compiled); i++) {
        if (compiled[i])
            regfree(compiled[i]);
        free(options->patterns[i].text);
    }
    vec_free(&options->inputs);
    vec_free(&options->given_types);
    vec_free(&options->locate.debug_dirs);
}
