#include "input/heap_lines.h"

#include <ctype.h>

#include "base/text.h"

/* Bounds the number of places at which one line of a log is tried. */
enum { MAX_PREFIX_LEN = 512 };
#define HEX_DIGITS "0123456789abcdefABCDEF"

const char *skip_space(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/* Steps over a decimal number and the character `after` it, with any space between. At most 19
 * digits are taken, so the value cannot overflow. */
static bool take_count(const char **text, uint64_t *value, char after)
{
    const char *start = skip_space(*text), *end = start;
    for (*value = 0; *end >= '0' && *end <= '9' && end - start < 19; end++)
        *value = *value * 10 + (uint64_t)(*end - '0');
    *text = skip_space(end);
    return end > start && **text == after && (!after || (*text)++);
}

/* Returns 16 for a character that is no hexadecimal digit. */
static uint8_t hex_digit(char character)
{
    uint8_t digit = (uint8_t)(character - '0'), letter = (uint8_t)((character | 0x20) - 'a');
    return digit < 10 ? digit : letter < 6 ? letter + 10 : 16;
}

bool take_address(const char **text, uint64_t *address)
{
    const char *start = *text + ((*text)[0] == '0' && ((*text)[1] | 0x20) == 'x' ? 2 : 0),
               *end = start;
    *address = 0;
    for (uint8_t digit; (digit = hex_digit(*end)) < 16; end++)
        *address = *address << 4 | digit;
    *text = skip_space(end);
    return end > start && end - start <= 16 && (*text > end || !*end);
}

size_t length_without_address(const char *start, const char *end)
{
    enum { SUFFIX = 18 }; /* 16 digits and two brackets */
    bool has_address = end - start > SUFFIX && end[-SUFFIX] == '<' && end[-1] == '>' &&
                       strspn(end - SUFFIX + 1, "0123456789abcdef") == SUFFIX - 2;
    return (size_t)(end - start) - (has_address ? SUFFIX : 0);
}

static bool take_counts(const char **text, struct row *row)
{
    return take_count(text, &row->counts[0], ':') && take_count(text, &row->counts[1], '[') &&
           take_count(text, &row->counts[2], ':') && take_count(text, &row->counts[3], ']');
}

static bool take_word(const char **text, const char *word)
{
    if (!starts_with(*text, word))
        return false;
    *text = skip_space(*text + strlen(word));
    return true;
}

/* Parses what follows the "t" of a row. In a dump that was pasted into Markdown, the star of "t*"
 * may be escaped or lost. */
static enum line_kind parse_counts(const char *text, struct heap_line *line)
{
    line->row.thread = ALL_THREADS;
    bool has_thread = take_word(&text, "*:") || take_word(&text, "\\*:") || take_word(&text, ":") ||
                      take_count(&text, &line->row.thread, ':');
    if (!has_thread || !take_counts(&text, &line->row))
        return LINE_OTHER;
    line->rest = skip_space(text);
    return LINE_COUNTS;
}

static bool take_legacy_counts(const char **text, struct heap_line *line)
{
    line->row.thread = ALL_THREADS;
    if (!take_counts(text, &line->row))
        return false;
    *text = skip_space(*text);
    return take_word(text, "@");
}

/* The word after the counts gives the period. In "heap/N", which Go writes, N is twice the period.
 * The words without a number mean that every allocation was counted, except that a plain "heap"
 * leaves the period unknown. */
static enum line_kind parse_legacy_header(const char *text, struct heap_line *line)
{
    if (!take_legacy_counts(&text, line))
        return LINE_OTHER;
    line->period = 1;
    if (take_word(&text, "heap_v2/") || take_word(&text, "heapz_v2/"))
        return take_count(&text, &line->period, '\0') ? LINE_LEGACY_HEADER : LINE_OTHER;
    if (take_word(&text, "heap/")) {
        bool has_period = take_count(&text, &line->period, '\0');
        line->period /= 2;
        return has_period ? LINE_LEGACY_HEADER : LINE_OTHER;
    }
    line->period = strcmp(text, "heap") != 0;
    return !strcmp(text, "heapprofile") || !strcmp(text, "heap") || starts_with(text, "growth") ||
                   starts_with(text, "fragmentation")
               ? LINE_LEGACY_HEADER
               : LINE_OTHER;
}

static bool is_mapping(const char *text)
{
    size_t start = strspn(text, HEX_DIGITS);
    if (start < 3 || text[start] != '-')
        return false;
    const char *after = text + start + 1 + strspn(text + start + 1, HEX_DIGITS);
    return after > text + start + 3 && (*after == ':' || strspn(skip_space(after), "rwxsp-") == 4);
}

static bool is_aside(const char *text)
{
    return (take_word(&text, "f:") || take_word(&text, "frag_util:")) &&
           isdigit((unsigned char)*text);
}

static bool is_ellipsis(const char *text)
{
    text += strspn(text, "[(<-#/* ");
    return starts_with(text, "..") || starts_with(text, "\u2026") || starts_with(text, "snip");
}

static enum line_kind parse(const char *text, struct heap_line *line)
{
    line->rest = text;
    if (*text == 't')
        return parse_counts(text + 1, line);
    if (take_word(&line->rest, "@"))
        return !*line->rest || isxdigit((unsigned char)*line->rest) ? LINE_STACK : LINE_OTHER;
    if (is_mapping(text) || starts_with(text, "build="))
        return LINE_MAPPING;
    if (isdigit((unsigned char)*text))
        return take_legacy_counts(&line->rest, line) ? LINE_LEGACY_ROW : LINE_OTHER;
    if (take_word(&text, "heap_v2/"))
        return take_count(&text, &line->period, '\0') ? LINE_HEADER : LINE_OTHER;
    if (take_word(&text, "heap profile:"))
        return parse_legacy_header(text, line);
    if (!strcmp(text, "MAPPED_LIBRARIES:") || !strcmp(text, "--- Memory map: ---"))
        return LINE_MAPS_FOLLOW;
    if (starts_with(text, "--- symbol"))
        return LINE_SYMBOLS;
    if (is_aside(text))
        return LINE_ASIDE;
    return *text == '#' && !is_ellipsis(text) ? LINE_COMMENT : LINE_OTHER;
}

struct heap_line heap_line_parse(const char *text, bool has_prefix)
{
    struct heap_line line = {0}, fallback = {0};
    for (size_t at = 0; text[at] && at <= (has_prefix ? MAX_PREFIX_LEN : 0); at++) {
        if (at && (isalnum((unsigned char)text[at - 1]) || text[at] == ' '))
            continue;
        line.kind = parse(text + at, &line);
        if (line.kind == LINE_OTHER && (!at || text[at - 1] == ' ') && is_ellipsis(text + at))
            line.kind = LINE_ELLIPSIS;
        /* A log's prefix can itself look like a comment or an ellipsis, so those two kinds count
         * only if nothing better follows on the line. */
        if (line.kind != LINE_COMMENT && line.kind != LINE_ELLIPSIS && line.kind)
            return line;
        fallback = line.kind ? line : fallback;
    }
    return fallback;
}

bool heap_line_add_mapping(struct mappings *mappings, const char *text)
{
    char *end;
    struct mapping mapping = {.range.start = strtoull(text, &end, 16),
                              .access = MAY_READ | MAY_EXECUTE};
    if (*end == '-')
        mapping.range.end = strtoull(end + 1, &end, 16);
    if (*end != ':')
        return mappings_add_line(mappings, text);
    const char *path = skip_space(end + 1), *offset = strstr(path, " (@");
    AUTO_FREE char *alone = text_copy_n(path, offset ? (size_t)(offset - path) : strlen(path));
    mapping.path = alone;
    mapping.offset = offset ? strtoull(offset + 3, NULL, 16) : 0;
    mappings_add(mappings, mapping);
    return true;
}
