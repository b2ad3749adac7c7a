#include "base/text.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/alloc.h"

enum { REPLACEMENT = 0xfffd };

struct short_text human_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    /* From 1023.95 on, one decimal would show as 1024.0. */
    for (; fabs(bytes) >= 1023.95 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit ? 1 : 0, bytes, units[unit]);
    return out;
}

struct short_text human_count(double count)
{
    char digits[28];
    snprintf(digits, sizeof digits, "%.0f", fabs(count));
    struct short_text out = {0};
    char *next = out.text;
    if (count <= -0.5)
        *next++ = '-';
    for (size_t i = 0, length = strlen(digits); i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return out;
}

static const struct {
    const char *typed, *shown;
    double seconds, shown_below;
} time_units[] = {
    {"ms", "ms", 1e-3, 1},    {"s", "s", 1, 120},          {"m", "min", 60, 7200},
    {"h", "h", 3600, 172800}, {"d", "d", 86400, INFINITY},
};

struct short_text human_seconds(double seconds)
{
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(time_units) && fabs(seconds) >= time_units[unit].shown_below)
        unit++;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.1f %s", seconds / time_units[unit].seconds,
             time_units[unit].shown);
    return out;
}

/* Returns the text after a decimal number and its spaces, or null if there is no such number. The
 * signs, exponents and hexadecimal that strtod accepts are refused. */
static const char *parse_decimal(const char *text, double *value)
{
    size_t length = strspn(text, "0123456789.");
    char *end;
    *value = strtod(text, &end);
    return length && end == text + length ? end + strspn(end, " ") : NULL;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    double value;
    const char *unit = parse_decimal(text, &value);
    if (!unit)
        return false;
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        value = ldexp(value, 10 * (int)(prefix - prefixes + 1));
        unit += tolower((unsigned char)unit[1]) == 'i' ? 2 : 1;
    }
    if ((*unit && strcasecmp(unit, "b") != 0) || value >= 0x1p63)
        return false;
    *bytes = (uint64_t)value;
    return true;
}

bool parse_seconds(const char *text, double *seconds)
{
    const char *unit = parse_decimal(text, seconds);
    for (size_t i = 0; unit && i < COUNT_OF(time_units); i++) {
        if (!strcmp(*unit ? unit : "s", time_units[i].typed)) {
            *seconds *= time_units[i].seconds;
            return *seconds < 1e9;
        }
    }
    return false;
}

bool parse_unsigned(const char *text, int base, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, base);
    return isxdigit((unsigned char)*text) && !*end && !errno;
}

uint32_t utf8_next(const char **text)
{
    ucs4_t character = (uint8_t) * *text;
    int length = character < 0x80 ? 1 : u8_strmbtouc(&character, (const uint8_t *)*text);
    *text += MAX(length, 1);
    return length < 0 ? REPLACEMENT : character;
}

size_t utf8_put(char *out, uint32_t character)
{
    int length = u8_uctomb((uint8_t *)out, character, 4);
    assert(length > 0);
    return (size_t)length;
}

size_t character_width(uint32_t character)
{
    int width = uc_width(character, "UTF-8");
    return (size_t)MAX(width, 0);
}

bool text_is_utf8(const char *text, size_t length)
{
    return !length || (!memchr(text, 0, length) && !u8_check((const uint8_t *)text, length));
}

char *text_as_utf8(const char *text, size_t length)
{
    AUTO_FREE char *terminated = alloc_zeroed(length + 1, 1);
    memcpy(terminated, text, length);
    /* At worst, one byte becomes the three of U+FFFD. */
    char *clean = alloc_zeroed(length + 1, 3), *out = clean;
    for (const char *next = terminated; next < terminated + length;) {
        uint32_t character = utf8_next(&next);
        out += utf8_put(out, character ? character : REPLACEMENT);
    }
    return clean;
}

bool is_control_character(uint32_t c)
{
    /* These are the line and paragraph separators, and the controls of bidirectional text. */
    bool reorders_text = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || reorders_text || c == 0xfffe || c == 0xffff;
}

char *text_printable(const char *text)
{
    /* At worst, one byte becomes the four of "\x1b". */
    char *printable = alloc_zeroed(strlen(text) + 2, 4), *out = printable;
    while (*text) {
        uint32_t character = utf8_next(&text);
        if (is_control_character(character))
            out += snprintf(out, 7, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
        else
            out += utf8_put(out, character);
    }
    return printable;
}

char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? text_copy_n(path, MAX((size_t)(slash - path), 1)) : text_copy(".");
}

void environment_prepend(const char *variable, const char *value, const char *separator)
{
    const char *old = getenv(variable);
    AUTO_FREE char *joined =
        text_format("%s%s%s", value, old && *old ? separator : "", old ? old : "");
    setenv(variable, joined, true);
}

bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}
