/* The kinds of value that an option can take. Each row of the table in options.c names one. */
#pragma once

#include <regex.h>
#include <stdbool.h>

/* The value of --focus, --skip or --thread. `text` is null until the option is given. */
struct pattern {
    char *text;
    regex_t compiled;
    bool is_compiled;
};

/* Returns the compiled pattern, or null if the option was not given. */
regex_t *pattern_if_given(struct pattern *pattern);
void pattern_free(struct pattern *pattern);

struct option_kind {
    /* Stores the value in `field`, whose type each kind gives below. Returns false if the text is
     * no such value. `text` is null for an option that was given without a value. It lasts as long
     * as the program, so a field may point to it. */
    bool (*parse)(const char *text, void *field);
    /* Completes the message "--name takes ...". It is null if `parse` cannot fail. */
    const char *expected;
};

/* These set a bool. */
extern const struct option_kind option_switch_on, option_switch_off;
/* These set a const char *. All but the first two refuse an empty text. */
extern const struct option_kind option_text, option_preload, option_file, option_folder,
    option_cgroup, option_allocator;
/* These set a uint64_t. */
extern const struct option_kind option_number, option_positive_number, option_size,
    option_positive_size, option_address;
/* These set a double, in seconds. A bare number is in seconds, or in milliseconds. */
extern const struct option_kind option_seconds, option_milliseconds;
/* These append to a name_vec. */
extern const struct option_kind option_texts, option_field_types;
extern const struct option_kind option_pid;      /* an int */
extern const struct option_kind option_format;   /* a const struct format * */
extern const struct option_kind option_grouping; /* an enum grouping */
extern const struct option_kind option_pattern;  /* a struct pattern; given twice, either matches */
extern const struct option_kind option_never_hold; /* an enum hold */

/* The library that --preload loads unless it is given another. */
#define DEFAULT_PRELOAD "libjemalloc.so.2"

/* Returns a new string that says what a value of this kind should have been. */
char *option_kind_describe(const struct option_kind *kind);

/* Accepts a decimal number that could be a process id. */
bool parse_pid(const char *text, int *pid);
