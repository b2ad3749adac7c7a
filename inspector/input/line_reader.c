#include "input/line_reader.h"

#include <unistr.h>

#include "base/text.h"

#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { CTRL_Z = 0x1a, NO_BREAK_SPACE = 0xa0, SEARCH_BLOCK = 512 };

void line_reader_open(struct line_reader *reader, struct bytes text)
{
    /* Where files were joined with cat, each dump may start with a mark of its own. */
    size_t mark_len = strlen(UTF8_BYTE_ORDER_MARK);
    while (text.len >= mark_len && !memcmp(text.at, UTF8_BYTE_ORDER_MARK, mark_len))
        text = (struct bytes){text.at + mark_len, text.len - mark_len};
    /* DOS ends a file with Ctrl-Z, and a crash of the machine can leave zeros at the end. */
    while (text.len && (!text.at[text.len - 1] || text.at[text.len - 1] == CTRL_Z))
        text.len--;
    /* Every odd space has one of these two bytes, so most files can be copied without decoding. */
    bool may_have_odd_spaces =
        text.len && (memchr(text.at, 0xa0, text.len) || memchr(text.at, 0xe2, text.len));
    *reader = (struct line_reader){.rest = text, .may_have_odd_spaces = may_have_odd_spaces};
}

void line_reader_close(struct line_reader *reader)
{
    vec_free(&reader->line);
}

/* Returns the offset of the first CR or LF, or the length of the text. The search goes in blocks,
 * so that a file with only one of the two is not searched to its end for each line. */
static size_t find_line_end(struct bytes text)
{
    for (size_t at = 0; at < text.len; at += SEARCH_BLOCK) {
        const uint8_t *block = text.at + at;
        size_t size = MIN(text.len - at, SEARCH_BLOCK);
        const uint8_t *lf = memchr(block, '\n', size);
        const uint8_t *cr = memchr(block, '\r', lf ? (size_t)(lf - block) : size);
        if (cr || lf)
            return (size_t)((cr ? cr : lf) - text.at);
    }
    return text.len;
}

/* A line ends with LF, CR, CR LF, or the CR CR LF of a file that was converted twice. */
static struct bytes take_line(struct line_reader *reader)
{
    struct bytes rest = reader->rest;
    size_t length = find_line_end(rest), next = length, after_returns = length;
    while (after_returns < MIN(rest.len, length + 2) && rest.at[after_returns] == '\r')
        after_returns++;
    if (after_returns < rest.len && rest.at[after_returns] == '\n')
        next = after_returns;
    reader->ended_with_newline = next < rest.len;
    next += reader->ended_with_newline;
    reader->rest = (struct bytes){rest.at + next, rest.len - next};
    reader->number++;
    return (struct bytes){rest.at, length};
}

/* Web pages and chat programs put these in place of plain spaces: the no-break space, the spaces
 * from the en quad to the zero-width space, and the narrow no-break space. */
static bool is_odd_space(ucs4_t character)
{
    return character == NO_BREAK_SPACE || (character >= 0x2000 && character <= 0x200b) ||
           character == 0x202f;
}

static void copy_with_plain_spaces(struct line_reader *reader, struct bytes line)
{
    for (size_t at = 0, size; at < line.len; at += size) {
        ucs4_t character;
        size = (size_t)u8_mbtouc(&character, line.at + at, line.len - at);
        /* The byte 0xa0 starts no character in UTF-8. It is the no-break space of Latin-1. */
        if (line.at[at] == NO_BREAK_SPACE || is_odd_space(character))
            vec_push(&reader->line, ' ');
        else
            vec_append(&reader->line, line.at + at, size);
    }
}

char *line_reader_next(struct line_reader *reader)
{
    while (reader->rest.len) {
        struct bytes line = take_line(reader);
        reader->line.len = 0;
        if (reader->may_have_odd_spaces)
            copy_with_plain_spaces(reader, line);
        else
            vec_append(&reader->line, line.at, line.len);
        while (reader->line.len &&
               (*vec_last(&reader->line) == ' ' || *vec_last(&reader->line) == '\t'))
            reader->line.len--;
        if (!reader->line.len)
            continue;
        /* A NUL would hide the rest of the line from the parser. */
        for (char *nul = reader->line.at, *end = nul + reader->line.len;
             (nul = memchr(nul, 0, (size_t)(end - nul)));)
            *nul = '?';
        vec_push(&reader->line, '\0');
        return reader->line.at + strspn(reader->line.at, " \t");
    }
    return NULL;
}
