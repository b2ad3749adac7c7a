#include "input/embedded.h"

#include <elf.h>

#include "base/codecs.h"
#include "base/text.h"
#include "input/archive.h"
#include "input/line_reader.h"
#include "output/pprof.h"

enum { MAX_BANNER_LEN = 16384, MIN_BASE64_LEN = 40, MAX_KEY_LEN = 64 };

static bool is_text(uint8_t byte)
{
    return byte >= ' ' || (byte && strchr("\t\r\n\033", byte));
}

size_t peel_banner(struct bytes start, size_t *lines)
{
    bool is_http = start.len > 5 && !memcmp(start.at, "HTTP/", 5);
    *lines = 0;
    for (size_t at = 0; at + SELFMAG < MIN(start.len, MAX_BANNER_LEN) && is_text(start.at[at]);
         at++) {
        if (start.at[at] != '\n')
            continue;
        struct bytes rest = {start.at + at + 1, start.len - at - 1};
        bool ends_headers =
            is_http && at > 2 && (start.at[at - 1] == '\n' || start.at[at - 2] == '\n');
        ++*lines;
        if (codec_for(rest) || archive_sniff(rest) || !memcmp(rest.at, ELFMAG, SELFMAG) ||
            (ends_headers && pprof_sniff(rest)))
            return at + 1;
    }
    return 0;
}

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_";

struct run {
    byte_vec bytes;
    size_t lines, width, letters;
    uint32_t bits;
    bool has_prefix, has_ended;
};

static void decode(struct run *run, const char *word, size_t length)
{
    uint8_t values[256] = {0};
    for (uint8_t i = 0; alphabet[i]; i++)
        values[(uint8_t)alphabet[i]] = i < 64 ? i : i - 2;
    vec_reserve(&run->bytes, length);
    for (size_t i = 0; i < length; i++) {
        run->bits = run->bits << 6 | values[(uint8_t)word[i]];
        size_t place = run->letters++ % 4;
        if (place)
            run->bytes.at[run->bytes.len++] = (uint8_t)(run->bits >> (6 - 2 * place));
    }
    run->width = run->lines++ ? run->width : length;
    run->has_ended = length < run->width || word[length];
}

/* The last word, since a log or "data:;base64," may stand before it. */
static const char *last_word(const char *line)
{
    const char *word = line + strlen(line);
    while (word > line && !strchr(" \t,", word[-1]))
        word--;
    return word;
}

bool peel_base64(struct bytes text, struct peeled *peeled)
{
    CLEANUP(line_reader_close) struct line_reader reader;
    struct run run = {0};
    size_t lines = 0, lines_used = 0;
    line_reader_open(&reader, text);
    for (const char *line = ""; line; lines += line != NULL) {
        line = line_reader_next(&reader);
        const char *word = line ? last_word(line) : "";
        bool has_prefix = line && word > line;
        size_t length = strspn(word, alphabet);
        bool fits = length && !word[length + strspn(word + length, "=")];
        /* Words of prose fit too, but only a log has them before every line. */
        bool is_alike = run.lines && has_prefix == run.has_prefix;
        if (fits && is_alike && !run.has_ended && length <= run.width) {
            decode(&run, word, length);
            continue;
        }
        if (run.bytes.len > peeled->bytes.len) {
            byte_vec shorter = peeled->bytes;
            peeled->bytes = run.bytes;
            peeled->is_cut = run.letters % 4 == 1;
            lines_used = run.lines;
            run.bytes = shorter;
        }
        run = (struct run){.bytes = {run.bytes.at, 0, run.bytes.cap}, .has_prefix = has_prefix};
        if (fits && length >= MIN_BASE64_LEN)
            decode(&run, word, length);
    }
    vec_free(&run.bytes);
    peeled->lines_passed = lines - lines_used;
    return peeled->bytes.len;
}

static void unescape(const char *text, byte_vec *out)
{
    static const char letters[] = "ntr", meanings[] = "\n\t\r";
    for (; *text && *text != '"'; text++) {
        char bytes[4] = {*text}, digits[5] = "";
        size_t count = 1;
        if (starts_with(text, "\\u") && strnlen(text, 6) == 6) {
            count =
                utf8_put(bytes, (uint32_t)strtoul(memcpy(digits, text + 2, 4), NULL, 16) & 0xffff);
            text += 5;
        } else if (*text == '\\' && text[1]) {
            const char *letter = strchr(letters, *++text);
            bytes[0] = *(letter ? meanings + (letter - letters) : text);
        }
        vec_append(out, bytes, count);
    }
    if (!out->len || *vec_last(out) != '\n')
        vec_push(out, '\n');
}

/* Copies the key of the string that holds a dump's first line, up to that string's own quote. */
static bool find_key(const char *line, char key[MAX_KEY_LEN])
{
    const char *start = strstr(line, "heap_v2/");
    start = start ? start : strstr(line, "heap profile:");
    const char *quote = start ? memrchr(line, '"', (size_t)(start - line)) : NULL;
    if (!quote)
        return false;
    start = quote;
    for (int quotes = 0; start > line && quote - start < MAX_KEY_LEN - 2 && quotes < 2;)
        quotes += *--start == '"';
    memcpy(key, start, (size_t)(quote - start) + 1);
    key[quote - start + 1] = '\0';
    return *key == '"';
}

bool peel_json(struct bytes text, struct peeled *peeled)
{
    CLEANUP(line_reader_close) struct line_reader reader;
    char key[MAX_KEY_LEN];
    bool has_key = false;
    line_reader_open(&reader, text);
    for (const char *line; (line = line_reader_next(&reader));) {
        has_key = has_key || find_key(line, key);
        const char *value = has_key ? strstr(line, key) : NULL;
        if (value)
            unescape(value + strlen(key), &peeled->bytes);
        else
            peeled->lines_passed++;
    }
    return has_key;
}
