/* The command line. To add an option, give it a field in struct options and a row in options.c. */
#pragma once

#include "cli/option_values.h"
#include "output/format.h"
#include "snapshot/snapshot.h"
#include "view/view.h"

/* These are the exit statuses, from 0 to 4, so their order is part of the interface. */
enum status { STATUS_COMPLETE, STATUS_FAILED, STATUS_USAGE, STATUS_PARTIAL, STATUS_EXCEEDED };

/* Options come in groups, and each command takes some of the groups. */
enum {
    TAKES_OUTPUT = 1 << 0,
    TAKES_PID = 1 << 1,
    TAKES_PAUSE = 1 << 2,
    TAKES_SYMBOLS = 1 << 3,
    TAKES_TOP = 1 << 4,
    TAKES_FOCUS = 1 << 5,
    TAKES_VIEW = 1 << 6,
    TAKES_FOLDER = 1 << 7,
    FOR_DIFF = 1 << 8,
    FOR_WATCH = 1 << 9,
    FOR_HANDLER = 1 << 10,
    FOR_SERVE = 1 << 11,
    FOR_OBJECTS = 1 << 12,
    FOR_INFO = 1 << 13,
    TAKES_ONE_INPUT = 1 << 14, /* or else -p PID */
    FOR_HOLDERS = 1 << 15,
    FOR_LEAKS = 1 << 16,
    TAKES_GRAPH = 1 << 17,
    TAKES_TYPES = 1 << 18, /* as an addition to another result */
    FOR_ARENAS = 1 << 19,
};

/* What the user asked for. Strings point into the program's arguments. A field whose option was not
 * given is zero, unless options_parse gives it a default. */
struct options {
    const struct command *command;

    /* What to read. */
    name_vec inputs;
    char **program; /* The command line after "--" or --then. It ends with null. */
    struct capture_options capture;
    struct locate_options locate;
    int pid;

    /* Whether each of these options was given. `has_format` is for -f alone. */
    bool wants_help, has_format, has_top, has_address, has_fail_above;
    bool shows_contents, always_types, never_types, show_layout;
    bool children, has_children, exec, holders, keep_core;
    bool like_go; /* It is true unless --no-like-go was given last. */

    /* What to write. */
    const char *output, *folder;
    const struct format *format; /* It is null if neither -f nor -o chooses one. */
    struct view view;
    struct pattern focus_pattern, skip_pattern; /* The view points to these. */

    /* For the commands that look at single objects. */
    name_vec given_types;
    uint64_t address;
    const char *subject; /* For holders: an address, or the name of a variable. */

    /* For diff and leaks. */
    uint64_t fail_above;

    /* For objects. */
    uint64_t min_size;
    double min_age;
    regex_t *thread; /* It points into thread_pattern, or is null. */
    struct pattern thread_pattern;

    /* For arenas. */
    const char *allocator;

    /* For watch. */
    const char *cgroup, *process_name, *preload;
    double interval;
    uint64_t keep, keep_older, max_size, step;

    /* For serve. */
    const char *listen;
};

struct command {
    const char *name; /* It is "" for the default command. */
    const char *usage, *summary, *examples;
    unsigned takes; /* The groups of options. */
    /* Does the work, prints every message, and returns the exit status. */
    enum status (*run)(const struct options *options, struct binary_cache *binaries);
};

/* Reads the arguments, of which the first is the command's name. Returns false if the program is to
 * end with `status`: either a usage error has been printed, or `wants_help` is set. The options
 * need freeing in either case, and must not move, because the view points into them. */
bool options_parse(struct options *options, const struct command *command, int count,
                   char **arguments, enum status *status);
void options_free(struct options *options);

/* Returns the path of the input of a command that has TAKES_ONE_INPUT, or null for -p PID. */
static inline const char *options_input(const struct options *options)
{
    return options->inputs.len ? options->inputs.at[0] : NULL;
}

/* Prints the command's options and its examples. */
void options_print_help(const struct command *command, FILE *out);
/* Prints one line, which ends by pointing to the command's help, and returns STATUS_USAGE. */
enum status usage_error(const struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);
