/* Finds a heap dump in the strings of JSON objects. YAJL parses the objects. It streams, so no tree
 * is built from untrusted input. This file only says where an object may start, since a log can
 * have other text before and between its records. */
#include <yajl/yajl_parse.h>

#include "input/embedded.h"
#include "input/line_reader.h"

struct json_search {
    struct embedded found;
    bool has_dump;
    byte_vec dump_key; /* the key of the string that held the dump's first line */

    /* These describe the object that is being parsed. */
    yajl_handle parser;
    byte_vec key; /* the latest one, which also serves the strings of an array */
    size_t depth;
    size_t used;       /* the offset after the last string that went into `found`, or 0 */
    bool awaits_value; /* the latest key is the dump's, and no string has followed it yet */
};

static bool mentions_dump(const void *text, size_t length)
{
    return length && (memmem(text, length, "heap_v2", strlen("heap_v2")) ||
                      memmem(text, length, "heap profile:", strlen("heap profile:")));
}

static bool is_at_dump_key(const struct json_search *search)
{
    return search->has_dump && search->key.len == search->dump_key.len &&
           (!search->key.len || !memcmp(search->key.at, search->dump_key.at, search->key.len));
}

/* Each callback returns whether the parser is to go on. */

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct json_search *search = context;
    search->key.len = 0;
    vec_append(&search->key, key, length);
    search->awaits_value = is_at_dump_key(search);
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    struct json_search *search = context;
    if (!search->has_dump && mentions_dump(text, length)) {
        search->has_dump = true;
        vec_append(&search->dump_key, search->key.at, search->key.len);
    }
    if (!is_at_dump_key(search))
        return true;
    vec_append(&search->found.bytes, text, length);
    /* Docker keeps the newline of each line, and most other loggers drop it. */
    if (!length || text[length - 1] != '\n')
        vec_push(&search->found.bytes, '\n');
    search->used = yajl_get_bytes_consumed(search->parser);
    search->awaits_value = false;
    return true;
}

static int on_object_start(void *context)
{
    ((struct json_search *)context)->depth++;
    return true;
}

static int on_object_end(void *context)
{
    return --((struct json_search *)context)->depth > 0;
}

/* Parses the object at the start of `rest`, and returns whether it was whole. `length` is set to
 * the number of bytes to step over, which is at least 1. */
static bool parse_object(struct json_search *search, struct bytes rest, size_t *length)
{
    static const yajl_callbacks callbacks = {.yajl_string = on_string,
                                             .yajl_start_map = on_object_start,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_object_end};
    search->depth = search->used = 0;
    search->awaits_value = false;
    if (!(search->parser = yajl_alloc(&callbacks, NULL, search)))
        out_of_memory();
    /* A path in a dump may hold any bytes. */
    yajl_config(search->parser, yajl_dont_validate_strings, 1);
    bool is_whole = yajl_parse(search->parser, rest.at, rest.len) == yajl_status_client_canceled;
    *length = MAX(yajl_get_bytes_consumed(search->parser), 1);
    yajl_free(search->parser);
    /* If the parser ran on from a record that is cut into a later line, that line may start a sound
     * record, so it is read again. No string is taken twice. */
    const uint8_t *newline = is_whole ? NULL : memrchr(rest.at, '\n', *length);
    if (newline)
        *length = MAX((size_t)(newline - rest.at) + 1, search->used);
    return is_whole;
}

/* Counts the lines of `text` that lie wholly between two offsets and are not blank. */
static size_t count_lines_between(struct bytes text, size_t from, size_t to)
{
    while (from > 0 && from < to && text.at[from - 1] != '\n')
        from++;
    while (to < text.len && to > from && text.at[to - 1] != '\n')
        to--;
    CLEANUP(line_reader_close) struct line_reader reader;
    line_reader_open(&reader, (struct bytes){text.at + from, to - from});
    size_t lines = 0;
    while (line_reader_next(&reader))
        lines++;
    return lines;
}

bool embedded_decode_json(struct bytes text, struct embedded *result, struct error *error)
{
    *result = (struct embedded){0};
    if (!mentions_dump(text.at, text.len))
        return true;
    struct json_search search = {0};
    bool has_unreadable_dump = false;
    size_t end_of_used = 0;
    for (size_t at = 0, length; at < text.len; at += length) {
        length = 1;
        if (text.at[at] != '{')
            continue;
        if (!parse_object(&search, (struct bytes){text.at + at, text.len - at}, &length)) {
            has_unreadable_dump |= mentions_dump(text.at + at, length);
            search.found.is_cut |= search.awaits_value;
        }
        if (search.used) {
            search.found.lines_passed += count_lines_between(text, end_of_used, at);
            end_of_used = at + length;
        }
    }
    vec_free(&search.key);
    vec_free(&search.dump_key);
    if (!search.has_dump && has_unreadable_dump)
        return fail(error,
                    "the JSON string that holds this dump is cut or malformed; copy it again");
    if (search.has_dump) {
        *result = search.found;
        result->lines_passed += count_lines_between(text, end_of_used, text.len);
    }
    return true;
}
