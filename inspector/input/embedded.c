#include "input/embedded.h"

#include <elf.h>
#include <nettle/base64.h>

#include "base/codecs.h"
#include "base/text.h"
#include "input/archive.h"
#include "input/line_reader.h"
#include "output/pprof.h"

enum {
    /* Bounds the search for binary data, so that a long log is not tried at every line. */
    MAX_BANNER_LEN = 16384,
    /* A run starts only with a word of this length, so that words of prose do not start one. */
    MIN_BASE64_LEN = 40,
};

/* A banner may have colours, and so the escape character. */
static bool is_text(uint8_t byte)
{
    return byte >= ' ' || (byte && strchr("\t\r\n\033", byte));
}

size_t embedded_find_binary(struct bytes start, size_t *lines)
{
    bool is_http = start.len > 5 && !memcmp(start.at, "HTTP/", 5);
    *lines = 0;
    for (size_t at = 0; at + SELFMAG < MIN(start.len, MAX_BANNER_LEN) && is_text(start.at[at]);
         at++) {
        if (start.at[at] != '\n')
            continue;
        struct bytes rest = {start.at + at + 1, start.len - at - 1};
        /* A pprof file without gzip has no magic number, and text can look like one. So it is
         * expected only after the blank line that ends HTTP's headers. */
        bool ends_headers =
            is_http && at > 2 && (start.at[at - 1] == '\n' || start.at[at - 2] == '\n');
        ++*lines;
        if (codec_for(rest) || archive_sniff(rest) || !memcmp(rest.at, ELFMAG, SELFMAG) ||
            (ends_headers && pprof_sniff(rest)))
            return at + 1;
    }
    return 0;
}

/* The letters of both alphabets: the standard one, and the one for URLs. */
#define BASE64_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_"

/* The last word of a line, if it could be base64. */
struct base64_word {
    char *letters;
    size_t length; /* without the padding; 0 if the word is not base64 */
    bool is_padded;
    bool has_prefix; /* other text stands before it on the line */
};

/* Consecutive lines of base64. All have the width of the first, except that the last may be
 * shorter. */
struct base64_run {
    struct base64_decode_ctx decoder;
    byte_vec bytes;
    size_t lines, width, letters;
    bool has_prefix, has_ended;
};

/* The last word is taken because a log's prefix or "data:;base64," may stand before the data. */
static struct base64_word last_word(char *line)
{
    char *word = line + strlen(line);
    while (word > line && !strchr(" \t,", word[-1]))
        word--;
    size_t length = strspn(word, BASE64_LETTERS), padding = strspn(word + length, "=");
    return (struct base64_word){word, word[length + padding] ? 0 : length, padding > 0,
                                word > line};
}

/* The last word of a sentence can look like base64 too, but only a log has text before the data on
 * every line. */
static bool run_continues_with(const struct base64_run *run, struct base64_word word)
{
    return run->lines && !run->has_ended && word.length && word.length <= run->width &&
           word.has_prefix == run->has_prefix;
}

static void run_add(struct base64_run *run, struct base64_word word)
{
    if (!run->lines++) {
        base64_decode_init(&run->decoder);
        run->width = word.length;
        run->has_prefix = word.has_prefix;
    }
    for (char *letter = word.letters; (letter = strpbrk(letter, "-_"));)
        *letter = *letter == '-' ? '+' : '/';
    size_t decoded = 0;
    vec_reserve(&run->bytes, BASE64_DECODE_LENGTH(word.length));
    base64_decode_update(&run->decoder, &decoded, run->bytes.at + run->bytes.len, word.length,
                         word.letters);
    run->bytes.len += decoded;
    run->letters += word.length;
    run->has_ended = word.length < run->width || word.is_padded;
}

/* Leaves the longer of the two runs in `longest`, and `run` empty. */
static void run_finish(struct base64_run *run, struct base64_run *longest)
{
    if (run->bytes.len > longest->bytes.len) {
        vec_free(&longest->bytes);
        *longest = *run;
    } else {
        vec_free(&run->bytes);
    }
    *run = (struct base64_run){0};
}

struct embedded embedded_decode_base64(struct bytes text)
{
    CLEANUP(line_reader_close) struct line_reader reader;
    struct base64_run run = {0}, longest = {0};
    size_t lines = 0;
    line_reader_open(&reader, text);
    for (char *line; (line = line_reader_next(&reader)); lines++) {
        struct base64_word word = last_word(line);
        if (!run_continues_with(&run, word))
            run_finish(&run, &longest);
        if (run.lines || word.length >= MIN_BASE64_LEN)
            run_add(&run, word);
    }
    run_finish(&run, &longest);
    /* No whole data ends with a single letter in its last group of four. */
    return (struct embedded){longest.bytes, lines - longest.lines, longest.letters % 4 == 1};
}
