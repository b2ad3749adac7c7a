/* Makes strings from a target safe to show, and formats and parses numbers for people. */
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

/* Each parser takes the whole of `text`, and returns false if that is malformed or out of range.
 * The result is then not to be used. */

/* Parses a size such as 4096, 512K, 1.5MiB or 2GB. Every unit is a power of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
/* Parses a number of seconds, or a number with one of the units ms, s, m, h and d. */
bool parse_seconds(const char *text, double *seconds);
/* Parses a number as strtoull does, but allows no sign and no space before it. */
bool parse_unsigned(const char *text, int base, uint64_t *value);

/* Decodes one character of a NUL-terminated string, and steps over it. A byte that does not start a
 * valid UTF-8 sequence gives U+FFFD, and only that byte is stepped over. */
uint32_t utf8_next(const char **text);
/* Encodes a valid character, such as utf8_next returns, into `out`, which must have room for four
 * bytes. Returns the number of bytes. No NUL is added. */
size_t utf8_put(char *out, uint32_t character);
/* Returns the columns that a character takes in a terminal: 2 for a wide one, and 0 for a combining
 * mark or a control character. */
size_t character_width(uint32_t character);
/* Tells whether these bytes are valid UTF-8 and hold no NUL. */
bool text_is_utf8(const char *text, size_t length);
/* Returns a copy in valid UTF-8, with U+FFFD for each bad byte and each NUL. The caller frees it.
 */
char *text_as_utf8(const char *text, size_t length);
/* Tells whether a terminal would act on this character, or it would reorder or break a line. */
bool is_control_character(uint32_t c);
/* Returns a copy that cannot drive a terminal or break a line, because its control characters are
 * spelled out, as in "\x1b". The caller frees it. */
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

/* Tells whether the text starts with one of the prefixes, whose list ends with null. */
bool starts_with_any(const char *text, const char *const *prefixes);

static inline const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Returns all before the last slash, or "." if there is no slash. The caller frees it. */
char *path_folder(const char *path);

/* Puts `value` at the start of an environment variable that holds a list, such as LD_PRELOAD. */
void environment_prepend(const char *variable, const char *value, const char *separator);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
