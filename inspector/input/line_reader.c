#include "input/line_reader.h"

#include "base/text.h"

enum { BYTE_ORDER_MARK = 0xfeff, END_OF_FILE_MARK = 0x1a };

static uint32_t unit_at(const uint8_t *bytes, size_t size, bool big_endian)
{
    uint32_t unit = 0;
    for (size_t i = 0; i < size; i++)
        unit = unit << 8 | bytes[big_endian ? i : size - 1 - i];
    return unit;
}

static void convert_wide(struct bytes file, size_t size, bool big_endian, byte_vec *out)
{
    for (size_t at = 0; at + size <= file.len; at += size) {
        uint32_t character = unit_at(file.at + at, size, big_endian);
        uint32_t next =
            at + 2 * size <= file.len ? unit_at(file.at + at + size, size, big_endian) : 0;
        if (character >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
            character = 0x10000 + ((character & 0x3ff) << 10 | (next & 0x3ff));
            at += size;
        }
        vec_reserve(out, 4);
        out->len += utf8_put((char *)out->at + out->len, MIN(character, 0x10ffff));
    }
}

void line_reader_open(struct line_reader *reader, struct bytes file)
{
    *reader = (struct line_reader){.rest = file};
    /* Without a mark, the first character is ASCII, and its zero bytes show the encoding. */
    for (size_t form = 0; file.len >= 4 && form < 4; form++) {
        size_t size = form < 2 ? 4 : 2;
        uint32_t first = unit_at(file.at, size, form % 2);
        if (first == BYTE_ORDER_MARK || (first && first < 0x80)) {
            convert_wide(file, size, form % 2, &reader->converted);
            reader->rest = (struct bytes){reader->converted.at, reader->converted.len};
            break;
        }
    }
    while (reader->rest.len >= 3 && !memcmp(reader->rest.at, "\xef\xbb\xbf", 3))
        reader->rest = (struct bytes){reader->rest.at + 3, reader->rest.len - 3};
    /* DOS ends a file with Ctrl-Z, and a crash can leave zeros. */
    while (reader->rest.len && (!reader->rest.at[reader->rest.len - 1] ||
                                reader->rest.at[reader->rest.len - 1] == END_OF_FILE_MARK))
        reader->rest.len--;
    reader->has_odd_spaces = reader->rest.len && (memchr(reader->rest.at, 0xa0, reader->rest.len) ||
                                                  memchr(reader->rest.at, 0xe2, reader->rest.len));
}

void line_reader_close(struct line_reader *reader)
{
    vec_free(&reader->converted);
    vec_free(&reader->line);
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static struct bytes take_line(struct line_reader *reader)
{
    struct bytes rest = reader->rest;
    size_t length = 0;
    /* In blocks, so that a file with only one of the two is not searched to its end each time. */
    for (const uint8_t *end = NULL; !end && length < rest.len;) {
        size_t block = MIN(rest.len - length, 512);
        const uint8_t *feed = memchr(rest.at + length, '\n', block);
        end = memchr(rest.at + length, '\r', feed ? (size_t)(feed - rest.at) - length : block);
        end = end ? end : feed;
        length = end ? (size_t)(end - rest.at) : length + block;
    }
    size_t next = length, returns = length;
    while (returns < MIN(rest.len, length + 2) && rest.at[returns] == '\r')
        returns++;
    if (returns < rest.len && rest.at[returns] == '\n')
        next = returns;
    reader->ended_with_newline = next < rest.len;
    next += reader->ended_with_newline;
    reader->rest = (struct bytes){rest.at + next, rest.len - next};
    reader->number++;
    return (struct bytes){rest.at, length};
}

/* The length of a no-break or other typographic space. A lone 0xa0 is Latin-1's. */
static size_t odd_space_at(struct bytes line, size_t at)
{
    const uint8_t *bytes = line.at + at;
    size_t left = line.len - at;
    if (left >= 2 && bytes[0] == 0xc2 && bytes[1] == 0xa0)
        return 2;
    if (left >= 3 && bytes[0] == 0xe2 && bytes[1] == 0x80 && (bytes[2] <= 0x8b || bytes[2] == 0xaf))
        return 3;
    return bytes[0] == 0xa0 && (!at || bytes[-1] < 0x80);
}

static void copy_line(struct line_reader *reader, struct bytes line)
{
    reader->line.len = 0;
    if (!reader->has_odd_spaces)
        vec_append(&reader->line, line.at, line.len);
    for (size_t at = 0, odd; reader->has_odd_spaces && at < line.len; at += MAX(odd, 1)) {
        odd = odd_space_at(line, at);
        odd = odd || line.at[at] != 0xa0 ? odd : at && reader->line.at[reader->line.len - 1] == ' ';
        vec_push(&reader->line, (char)(odd ? ' ' : line.at[at]));
    }
}

char *line_reader_next(struct line_reader *reader)
{
    while (reader->rest.len) {
        copy_line(reader, take_line(reader));
        while (reader->line.len && is_space((uint8_t)*vec_last(&reader->line)))
            reader->line.len--;
        if (!reader->line.len)
            continue;
        /* A NUL would hide the rest of the line from the parser. */
        for (char *nul = reader->line.at, *end = nul + reader->line.len;
             (nul = memchr(nul, 0, (size_t)(end - nul)));)
            *nul = '?';
        vec_push(&reader->line, '\0');
        return reader->line.at + strspn(reader->line.at, " \t\r");
    }
    return NULL;
}
