#include "cli/options.h"

#include <getopt.h>
#include <stdarg.h>

#include "base/text.h"
#include "cli/messages.h"
#include "cli/suggestions.h"

enum option_role {
    SETS_FIELD,
    ASKS_FOR_HELP,
    STARTS_PROGRAM, /* Its value and all later arguments are another program's command line. */
};

/* A row is all that there is to an option, beside its field in struct options. An option has a row
 * for each meaning, if two commands give it different ones. */
struct option_row {
    unsigned group;
    const char *name;
    const char *value; /* What the help calls its value, or null. One in brackets is optional. */
    const char *help;
    const struct option_kind *kind;
    size_t field; /* The offset in struct options of what `kind` sets. */
    size_t given; /* The offset of a bool that records that the option was given, or 0 for none. */
    char letter;  /* Its short form, or 0. */
    enum option_role role;
};

/* This does not compile unless the member has the type that the option's kind will store. */
#define OFFSET_OF(type, member)                                                                    \
    _Generic(((struct options *)0)->member, type : offsetof(struct options, member))
#define FIELD(kind_name, type, member) .kind = &option_##kind_name, .field = OFFSET_OF(type, member)
#define SWITCH(member) FIELD(switch_on, bool, member)
#define TEXT(kind_name, member) FIELD(kind_name, const char *, member)
#define NUMBER(kind_name, member) FIELD(kind_name, uint64_t, member)
#define PATTERN(member) FIELD(pattern, struct pattern, member)
#define GIVEN(member) .given = OFFSET_OF(bool, member)

/* The help lists the options in this order. */
// clang-format off
static const struct option_row rows[] = {
    {TAKES_OUTPUT, "output", "FILE", "write here (- is stdout); the ending picks the format",
        TEXT(file, output), .letter = 'o'},
    {TAKES_OUTPUT, "format", "FORMAT", "write this format, whatever the ending",
        FIELD(format, const struct format *, format), GIVEN(has_format), .letter = 'f'},
    {TAKES_PID, "pid", "PID", "read this running process",
        FIELD(pid, int, pid), .letter = 'p'},
    {TAKES_FOLDER, "dir", "DIR", "write profiles into this folder",
        TEXT(folder, folder), .letter = 'd'},
    {FOR_DIFF, "fail-above", "SIZE", "exit with 4 if the total grew by more than this",
        NUMBER(size, fail_above), GIVEN(has_fail_above)},
    {FOR_LEAKS, "fail-above", "SIZE", "exit with 4 if more than this is lost",
        NUMBER(size, fail_above), GIVEN(has_fail_above)},
    {FOR_WATCH, "children", NULL, "also every descendant, present and future (default)",
        SWITCH(children), GIVEN(has_children)},
    {FOR_WATCH, "no-children", NULL, "only the process itself",
        FIELD(switch_off, bool, children)},
    {FOR_WATCH, "name", "NAME", "every process of this name, across restarts",
        TEXT(text, process_name)},
    {FOR_WATCH, "cgroup", "PATH", "every process in this cgroup or unit, across restarts",
        TEXT(cgroup, cgroup)},
    {FOR_WATCH, "exec", NULL, "CMD keeps this PID; the watcher steps aside",
        SWITCH(exec)},
    {FOR_WATCH | FOR_HANDLER, "holders", NULL, "a report at a kill or a crash, and the holders (default)",
        SWITCH(holders)},
    {FOR_WATCH | FOR_HANDLER, "no-holders", NULL, "only profiles, for which no process is copied whole",
        FIELD(switch_off, bool, holders)},
    {FOR_WATCH, "interval", "SECONDS", "time between snapshots (default 60; 0 for none)",
        FIELD(seconds, double, interval)},
    {FOR_WATCH, "keep", "N", "keep the newest N snapshots and the peak (default 10)",
        NUMBER(positive_number, keep)},
    {FOR_WATCH, "keep-older", "N", "and N older ones, evenly spread from the first on (default 10)",
        NUMBER(number, keep_older)},
    {FOR_WATCH, "max-size", "SIZE", "delete the oldest profiles in DIR beyond this (default 1G)",
        NUMBER(positive_size, max_size)},
    {FOR_WATCH, "step", "SIZE", "snapshot when resident memory climbs by this much",
        NUMBER(positive_size, step)},
    {FOR_WATCH, "preload", "[=LIB]", "load jemalloc into CMD (default " DEFAULT_PRELOAD ")",
        TEXT(preload, preload)},
    {FOR_WATCH | FOR_HANDLER, "keep-core", NULL, "store the core too, as DIR/core.PID.zst",
        SWITCH(keep_core)},
    {TAKES_GRAPH, "keep-core", NULL, "with -p, keep the copy as core.PID.zst in this folder",
        SWITCH(keep_core)},
    {FOR_HANDLER, "then", "CMD...", "hand the core on to this handler; must come last",
        .role = STARTS_PROGRAM},
    {FOR_SERVE, "listen", "HOST:PORT", "serve here (default 127.0.0.1:6060)",
        TEXT(text, listen)},
    {FOR_SERVE, "like-go", NULL, "only Go's four sample types, and no labels (default)",
        SWITCH(like_go)},
    {FOR_SERVE, "no-like-go", NULL, "every sample type, and the labels",
        FIELD(switch_off, bool, like_go)},
    {FOR_OBJECTS, "address", "ADDR", "say which allocation holds this hex address",
        NUMBER(address, address), GIVEN(has_address)},
    {FOR_HOLDERS, "address", "ADDR", "one object's path and pointers; ADDR may name a global",
        TEXT(text, subject), GIVEN(has_address)},
    {FOR_OBJECTS, "min-size", "SIZE", "only objects at least this large",
        NUMBER(size, min_size)},
    {FOR_OBJECTS, "min-age", "SECONDS", "only objects at least this old",
        FIELD(seconds, double, min_age)},
    {FOR_OBJECTS, "thread", "REGEX", "only objects from threads whose name matches",
        PATTERN(thread_pattern)},
    {FOR_INFO, "layout", NULL, "also list jemalloc's offsets and roots",
        SWITCH(show_layout)},
    {TAKES_GRAPH, "type", "FIELD=TYPE", "what this void * points to; repeatable",
        FIELD(field_types, name_vec, given_types)},
    {TAKES_GRAPH, "show-contents", NULL, "print what a few of the objects hold",
        SWITCH(shows_contents)},
    {FOR_ARENAS, "allocator", "NAME", "only this allocator, where several are in use",
        TEXT(allocator, allocator)},
    {TAKES_TYPES, "types", NULL, "name types however large the heap is",
        SWITCH(always_types)},
    {TAKES_TYPES, "no-types", NULL, "never name types, which reads the whole heap",
        SWITCH(never_types)},
    {TAKES_PAUSE, "no-stop", NULL, "never stop the process; validate and retry instead",
        FIELD(never_hold, enum hold, capture.hold)},
    {TAKES_PAUSE, "max-pause", "MS", "never stop it for longer (default 1000; 200 for a copy)",
        FIELD(milliseconds, double, capture.max_pause), GIVEN(capture.has_max_pause)},
    {TAKES_TOP, "top", "N", "rows in a table (default 20; 0 for all)",
        NUMBER(number, view.top), GIVEN(has_top)},
    {TAKES_FOCUS, "focus", "REGEX", "only stacks with a function that matches",
        PATTERN(focus_pattern)},
    {TAKES_FOCUS, "skip", "REGEX", "treat these functions as allocation wrappers too",
        PATTERN(skip_pattern)},
    {TAKES_FOCUS, "keep-wrappers", NULL, "charge wrappers such as operator new, not their callers",
        SWITCH(view.keep_wrappers)},
    {TAKES_VIEW, "sample-type", "TYPE", "inuse_space (default), inuse_objects, peak_space...",
        TEXT(text, view.sample_type)},
    {TAKES_VIEW, "by", "VIEW", "function (default), line, library or thread",
        FIELD(grouping, enum grouping, view.by)},
    {TAKES_SYMBOLS, "exe", "FILE", "the main program, where it has moved",
        TEXT(text, locate.exe)},
    {TAKES_SYMBOLS, "sysroot", "DIR", "the root of the target's file system",
        TEXT(text, locate.sysroot)},
    {TAKES_SYMBOLS, "debug-dir", "DIR", "binaries or debug files, by build ID; repeatable",
        FIELD(texts, name_vec, locate.debug_dirs)},
    {TAKES_SYMBOLS, "sample-period", "SIZE", "for a core that has lost the sampling period",
        NUMBER(positive_size, capture.assumed_period)},
    {~0U, "help", NULL, "show this",
        .role = ASKS_FOR_HELP, .letter = 'h'},
};
// clang-format on

static bool applies_to(const struct option_row *row, const struct command *command)
{
    return row->group & command->takes;
}

static int argument_rule(const struct option_row *row)
{
    if (!row->value)
        return no_argument;
    return *row->value == '[' ? optional_argument : required_argument;
}

void options_print_help(const struct command *command, FILE *out)
{
    fprintf(out, "\nOptions:\n");
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!applies_to(row, command))
            continue;
        AUTO_FREE char *form = row->letter ? text_format("-%c", row->letter) : NULL;
        text_append(&form, ", ", "--%s", row->name);
        if (row->value)
            text_append(&form, argument_rule(row) == required_argument ? " " : "", "%s",
                        row->value);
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

/* getopt_long returns KEY_OPERAND for an operand, a letter for an option that has one, and for any
 * other option KEY_FIRST_ROW plus the index of the first row of that name. */
enum { KEY_OPERAND = 1, KEY_FIRST_ROW = 256 };

static int key_of(const struct option_row *row)
{
    if (row->letter)
        return row->letter;
    int first = 0;
    while (strcmp(rows[first].name, row->name) != 0)
        first++;
    return KEY_FIRST_ROW + first;
}

/* Returns the command's own row for the key, or else another command's, or null. */
static const struct option_row *row_of(const struct command *command, int key)
{
    const struct option_row *found = NULL;
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (key_of(row) == key && (!found || applies_to(row, command)))
            found = row;
    return found;
}

static bool is_spelled_out(const char *name, int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        if (!starts_with(arguments[i], "--") || !starts_with(arguments[i] + 2, name))
            continue;
        char after = arguments[i][2 + strlen(name)];
        if (!after || after == '=')
            return true;
    }
    return false;
}

/* The two tables that getopt_long takes. */
struct getopt_tables {
    struct option names[COUNT_OF(rows) + 1];
    char letters[2 * COUNT_OF(rows) + sizeof "-:"];
};

static void fill_tables(struct getopt_tables *tables, const struct command *command, int count,
                        char **arguments)
{
    /* "-" keeps operands in their order, and ":" tells a missing value from an unknown option. */
    *tables = (struct getopt_tables){.letters = "-:"};
    size_t names = 0, letters = strlen(tables->letters);
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        /* Another command's option is known only if the user spells it out. It then gets a clear
         * message, but it never makes the abbreviation of one of this command's ambiguous. */
        if (applies_to(row, command) || is_spelled_out(row->name, count, arguments))
            tables->names[names++] =
                (struct option){row->name, argument_rule(row), NULL, key_of(row)};
        if (row->letter)
            tables->letters[letters++] = row->letter;
        if (row->letter && row->value)
            tables->letters[letters++] = ':';
    }
}

/* `key` is '?' or ':', and `word` is the argument that getopt_long stopped at. */
static enum status refuse_word(const struct command *command, int key, const char *word)
{
    if (key == ':')
        return usage_error(command, "%s needs a value", word);
    if (optopt > 0 && optopt < KEY_FIRST_ROW && !row_of(command, optopt))
        return usage_error(command, "unknown option -%c", optopt);
    const char *instead = suggestions_instead_of(word);
    if (instead)
        return usage_error(command, "%s is jeprof's option, and here you want %s", word, instead);
    return usage_error(command, "unknown option %s", word);
}

static enum status set_field(struct options *options, const struct option_row *row,
                             const char *value)
{
    char *base = (char *)options;
    if (row->given)
        *(bool *)(base + row->given) = true;
    if (row->kind->parse(value, base + row->field))
        return STATUS_COMPLETE;
    AUTO_FREE char *expected = option_kind_describe(row->kind);
    return usage_error(options->command, "--%s takes %s, not '%s'", row->name, expected, value);
}

static enum status take_arguments(struct options *options, int count, char **arguments)
{
    const struct command *command = options->command;
    struct getopt_tables tables;
    fill_tables(&tables, command, count, arguments);
    for (int key;
         (key = getopt_long(count, arguments, tables.letters, tables.names, NULL)) != -1;) {
        if (key == KEY_OPERAND) {
            vec_push(&options->inputs, optarg);
            continue;
        }
        const struct option_row *row = row_of(command, key);
        if (!row)
            return refuse_word(command, key, arguments[optind - 1]);
        if (!applies_to(row, command))
            return usage_error(command, "--%s does not apply to this command", row->name);
        if (row->role == ASKS_FOR_HELP) {
            options->wants_help = true;
            return STATUS_COMPLETE;
        }
        if (row->role == STARTS_PROGRAM) {
            /* With --then=CMD, the argument still has the option's name before the value. */
            options->program = arguments + optind - 1;
            options->program[0] = optarg;
            return STATUS_COMPLETE;
        }
        enum status status = set_field(options, row, optarg);
        if (status)
            return status;
    }
    /* These are the arguments after "--". */
    if ((command->takes & FOR_WATCH) && optind < count)
        options->program = arguments + optind;
    else
        vec_append(&options->inputs, arguments + optind, (size_t)(count - optind));
    return STATUS_COMPLETE;
}

static enum status settle_inputs(struct options *options)
{
    const struct command *command = options->command;
    name_vec *inputs = &options->inputs;
    if ((command->takes & TAKES_OUTPUT) && !options->locate.exe)
        options->locate.exe = suggestions_take_program(inputs);
    /* getopt_long takes an optional value only after "=", but users write "--preload LIB -- CMD".
     */
    if (options->preload && options->program && inputs->len == 1)
        options->preload = inputs->at[--inputs->len];
    if (!(command->takes & TAKES_ONE_INPUT))
        return STATUS_COMPLETE;
    if (inputs->len > 1)
        return usage_error(command,
                           "give just one input, after its program if you like; "
                           "'heapinspect diff' compares two, and 'heapinspect trend' many");
    if (inputs->len && options->pid)
        return usage_error(command, "give just one input, or -p PID");
    if (options->keep_core && !options->pid)
        return usage_error(command, "--keep-core needs -p PID");
    if (!inputs->len && !options->pid)
        return usage_error(command, "give a core, a profile or -p PID");
    return STATUS_COMPLETE;
}

static enum status settle_format(struct options *options)
{
    if (!options->format && options->output)
        options->format = format_for_path(options->output);
    if (!options->format)
        return STATUS_COMPLETE;
    if (options->format->id == FORMAT_HEAPSNAPSHOT && !(options->command->takes & TAKES_GRAPH))
        return usage_error(options->command,
                           "%s is a format of single objects, which 'heapinspect holders' writes",
                           options->format->name);
    /* A script wants every row unless it says otherwise. */
    if (options->format->id == FORMAT_JSON && !options->has_top)
        options->view.top = 0;
    return STATUS_COMPLETE;
}

bool options_parse(struct options *options, const struct command *command, int count,
                   char **arguments, enum status *status)
{
    *options = (struct options){.command = command,
                                .capture.max_pause = 1,
                                .view.top = 20,
                                .interval = 60,
                                .keep = 10,
                                .keep_older = 10,
                                .like_go = true,
                                .children = true,
                                .holders = true,
                                .max_size = 1 << 30};
    *status = take_arguments(options, count, arguments);
    if (*status || options->wants_help)
        return false;
    options->view.focus = pattern_if_given(&options->focus_pattern);
    options->view.skip = pattern_if_given(&options->skip_pattern);
    options->thread = pattern_if_given(&options->thread_pattern);
    *status = settle_inputs(options);
    if (!*status)
        *status = settle_format(options);
    return !*status;
}

void options_free(struct options *options)
{
    pattern_free(&options->focus_pattern);
    pattern_free(&options->skip_pattern);
    pattern_free(&options->thread_pattern);
    vec_free(&options->inputs);
    vec_free(&options->given_types);
    vec_free(&options->locate.debug_dirs);
}
