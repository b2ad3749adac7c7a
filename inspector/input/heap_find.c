/* Finds where each heap dump starts in a text that may hold several, or be a log. */
#include "base/text.h"
#include "input/heap_lines.h"
#include "input/heap_read.h"
#include "input/line_reader.h"

/* These bound the work for each occurrence of the word "heap": how far back the start of its line
 * is looked for, and how many bytes and lines after it may show that a dump follows. */
enum { MAX_LINE_LEN = 1024, LOOK_AHEAD = 4096, LINES_AHEAD = 8 };

static const uint8_t *start_of_line(struct bytes text, const uint8_t *inside)
{
    const uint8_t *start = inside;
    while (start > text.at && inside - start < MAX_LINE_LEN && start[-1] != '\n' &&
           start[-1] != '\r')
        start--;
    return start;
}

static bool is_blank(const uint8_t *start, const uint8_t *end)
{
    while (start < end && *start <= ' ')
        start++;
    return start == end;
}

static size_t count_lines(const uint8_t *start, const uint8_t *end)
{
    size_t feeds = 0, returns = 0;
    for (; start < end; start++) {
        feeds += *start == '\n';
        returns += *start == '\r';
    }
    return feeds ? feeds : returns;
}

/* Prose may quote a dump's first line. So that line starts a dump only if counts or a stack follow
 * it before another such line does. The older format has its counts in the first line itself. */
static bool starts_dump(struct bytes text)
{
    CLEANUP(line_reader_close) struct line_reader reader;
    line_reader_open(&reader, (struct bytes){text.at, MIN(text.len, LOOK_AHEAD)});
    const char *line = line_reader_next(&reader);
    enum line_kind kind = line ? heap_line_parse(line, true).kind : LINE_OTHER;
    for (int i = 0; kind == LINE_HEADER && i < LINES_AHEAD && (line = line_reader_next(&reader));
         i++) {
        enum line_kind next = heap_line_parse(line, true).kind;
        if (next == LINE_HEADER || next == LINE_COUNTS || next == LINE_STACK)
            return next != LINE_HEADER;
    }
    return kind == LINE_LEGACY_HEADER;
}

static const uint8_t *find(const uint8_t *start, const uint8_t *end, const char *word)
{
    return start < end ? memmem(start, (size_t)(end - start), word, strlen(word)) : NULL;
}

/* Accepts a dump that is cut or damaged in its first lines, so that the parser can say what is
 * wrong with it. */
static bool opens_like_dump(struct bytes text)
{
    CLEANUP(line_reader_close) struct line_reader reader;
    line_reader_open(&reader, (struct bytes){text.at, MIN(text.len, LOOK_AHEAD)});
    const char *line = line_reader_next(&reader);
    return line && (starts_with(line, "heap_v2/") || starts_with(line, "heap profile:") ||
                    starts_with(line, "--- symbol") || starts_with(line, "--- heap"));
}

void heap_find_dumps(struct bytes text, size_t most, dump_text_vec *dumps)
{
    const uint8_t *end = text.at + text.len, *searched = text.at, *counted = text.at;
    size_t lines = 0;
    for (const uint8_t *at = text.at; dumps->len < most && (at = find(at, end, "heap")); at += 4) {
        bool is_candidate =
            end - at > 8 && (!memcmp(at + 4, "_v2/", 4) || !memcmp(at + 5, "pro", 3));
        const uint8_t *start = is_candidate ? start_of_line(text, at) : NULL;
        if (!start || start < searched ||
            !starts_dump((struct bytes){start, (size_t)(end - start)}))
            continue;
        /* What `jeprof --raw` writes has a table of symbols above the dump, which belongs to it. */
        const uint8_t *symbols = find(searched, start, "--- symbol");
        start = symbols ? MAX(start_of_line(text, symbols), searched) : start;
        if (dumps->len)
            vec_last(dumps)->text.len = (size_t)(start - vec_last(dumps)->text.at);
        /* Blank lines above the first dump are not reported as text that was passed over. */
        if (!dumps->len && is_blank(text.at, start))
            start = text.at;
        lines += count_lines(counted, start);
        counted = start;
        vec_push(dumps, {{start, (size_t)(end - start)}, lines, !dumps->len});
        searched = at + 1;
    }
    if (!dumps->len && opens_like_dump(text))
        vec_push(dumps, {text, 0, true});
}
