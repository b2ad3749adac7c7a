/* Strings from a target, and numbers for people. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Returned by value, so that a call can stand as an argument of printf. */
struct short_text {
    char text[40];
};

struct short_text human_bytes(double bytes);     /* 1.5 MiB */
struct short_text human_count(double count);     /* 12,345 */
struct short_text human_seconds(double seconds); /* 3.2 ms, 5.0 min */

/* Sizes such as 4096, 512K, 1.5MiB or 2GB. Every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
/* Seconds, or a number with ms, s, m, h or d. */
bool parse_seconds(const char *text, double *seconds);
bool parse_unsigned(const char *text, int base, uint64_t *value);

/* Decodes one character of a NUL-terminated string and steps over it. A byte that is not UTF-8
 * gives U+FFFD. */
uint32_t utf8_next(const char **text);
/* Writes up to four bytes, and returns how many. */
size_t utf8_put(char *out, uint32_t character);
bool text_is_utf8(const char *text, size_t length);
/* A new string of valid UTF-8, with U+FFFD for each bad byte and NUL. */
char *text_as_utf8(const char *text, size_t length);
/* One that a terminal acts on, or that reorders or breaks a line. */
bool is_control_character(uint32_t c);
/* A new string that cannot drive a terminal or break a line: control characters are spelled out. */
char *text_printable(const char *text);

static inline bool starts_with(const char *text, const char *prefix)
{
    return !*prefix || (*text == *prefix && !strncmp(text, prefix, strlen(prefix)));
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && !strcmp(text + length - tail, suffix);
}

static inline const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A new string: all before the last slash, or "." if there is none. */
char *path_folder(const char *path);

/* Puts `value` at the start of a variable that holds a list. */
void environment_prepend(const char *variable, const char *value, const char *separator);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
