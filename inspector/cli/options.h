/* The command line. */
#pragma once

#include "output/format.h"
#include "snapshot/session.h"
#include "view/view.h"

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

struct pattern {
    char *text;
    regex_t compiled;
};

struct options {
    const struct command *command;
    name_vec inputs;
    char **program; /* after "--" or --then; ends with null */
    int pid;
    const char *output, *folder;
    const struct format *format; /* null if neither -f nor -o chooses one */
    bool has_format;             /* by -f */
    struct capture_options capture;
    struct locate_options locate;
    struct view view;
    bool has_top;
    struct pattern patterns[3];

    bool has_fail_above, has_address, keep_core, show_layout, wants_help;
    uint64_t fail_above, address, min_size, keep, step;
    double interval, min_age;
    const char *preload, *listen, *allocator;
    regex_t *thread;
    name_vec given_types;
    const char *cgroup;
    uint64_t keep_older, max_size;
    bool has_keep, has_keep_older, children, exec, holders, like_go;
    bool shows_contents, always_types, never_types;
};

struct command {
    const char *name; /* "" for the one that is not named */
    const char *usage, *summary, *examples;
    unsigned takes;
    enum status (*run)(const struct options *options, struct binary_cache *binaries);
};

/* Reads the arguments after the command's name. False if the program is to end with `status`. */
bool options_parse(struct options *options, const struct command *command, int count,
                   char **arguments, enum status *status);
void options_free(struct options *options);

/* For TAKES_ONE_INPUT: its path, or null for -p PID. */
static inline const char *options_input(const struct options *options)
{
    return options->inputs.len ? options->inputs.at[0] : NULL;
}

void options_print_help(const struct command *command, FILE *out);
/* Prints one line, and returns STATUS_USAGE. */
enum status usage_error(const struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);
bool parse_pid(const char *text, int *pid);
