/* Finds a heap dump in the strings of JSON objects. Jansson parses the objects. This file only says
 * where an object may start, since a log can have other text before and between them. */
#include <jansson.h>
#include <limits.h>

#include "input/embedded.h"
#include "input/line_reader.h"

/* Jansson builds a tree, in which "{}," takes some 200 bytes. This limit on one object keeps a file
 * of such values from using up the memory. */
enum { MAX_ALLOCATIONS = 1 << 22 };

/* Jansson passes no context to its allocator. */
static _Thread_local size_t allocations_left;

static void *allocate_within_limit(size_t size)
{
    if (!allocations_left)
        return NULL;
    allocations_left--;
    return malloc(size);
}

struct json_search {
    struct embedded found;
    char *key;             /* of the dump's strings; null until the dump's first line is seen */
    size_t strings;        /* how many were added to `found` */
    const uint8_t *unused; /* the end of the last object that gave a string */
};

static bool mentions_dump(const void *text, size_t length)
{
    return length && (memmem(text, length, "heap_v2", strlen("heap_v2")) ||
                      memmem(text, length, "heap profile:", strlen("heap profile:")));
}

static void add_string(struct json_search *search, const char *key, const json_t *string)
{
    const char *text = json_string_value(string);
    size_t length = json_string_length(string);
    if (!search->key && mentions_dump(text, length))
        search->key = text_copy(key);
    if (!search->key || strcmp(key, search->key) != 0)
        return;
    vec_append(&search->found.bytes, text, length);
    /* Docker keeps the newline of each line, and most other loggers drop it. */
    if (!length || text[length - 1] != '\n')
        vec_push(&search->found.bytes, '\n');
    search->strings++;
}

/* A string in an array counts under the key of the array. */
// NOLINTNEXTLINE(misc-no-recursion): Jansson parses no deeper than JSON_PARSER_MAX_DEPTH
static void visit_value(struct json_search *search, const char *key, json_t *value)
{
    if (json_is_string(value))
        add_string(search, key, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        visit_value(search, key, json_array_get(value, i));
    for (void *member = json_object_iter(value); member;
         member = json_object_iter_next(value, member))
        visit_value(search, json_object_iter_key(member), json_object_iter_value(member));
}

/* Counts the lines from the last object that was used up to `end`, where the next one starts or the
 * text ends. A line that holds part of such an object is not counted. */
static void count_lines_passed(struct json_search *search, struct bytes text, const uint8_t *end)
{
    const uint8_t *start = search->unused;
    if (start > text.at)
        start = memchr(start, '\n', (size_t)(end - start));
    if (start && end < text.at + text.len)
        end = memrchr(start, '\n', (size_t)(end - start));
    if (!start || !end)
        return;
    CLEANUP(line_reader_close) struct line_reader reader;
    line_reader_open(&reader, (struct bytes){start, (size_t)(end - start)});
    while (line_reader_next(&reader))
        search->found.lines_passed++;
}

/* Parses the object at the start of `rest`, and sets `length` to the bytes that were read, which is
 * at least 1. Returns null if the object is malformed or too large. */
static json_t *parse_object(struct bytes rest, size_t *length)
{
    json_error_t outcome;
    allocations_left = MAX_ALLOCATIONS;
    json_set_alloc_funcs(allocate_within_limit, free);
    json_t *object =
        json_loadb((const char *)rest.at, MIN(rest.len, INT_MAX),
                   JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &outcome);
    *length = MIN((size_t)MAX(outcome.position, 1), rest.len);
    return object;
}

/* Returns how much of a malformed object to step over. If the parser ran on into a later line, that
 * line may start a sound record, so it is read again. No line is parsed more than twice. */
static size_t length_to_skip(const uint8_t *start, size_t length)
{
    const uint8_t *newline = memrchr(start, '\n', length - 1);
    return newline ? (size_t)(newline - start) + 1 : length;
}

bool embedded_decode_json(struct bytes text, struct embedded *result, struct error *error)
{
    *result = (struct embedded){0};
    if (!mentions_dump(text.at, text.len))
        return true;
    struct json_search search = {.unused = text.at};
    const uint8_t *end = text.at + text.len;
    bool has_unreadable_dump = false;
    size_t length;
    for (const uint8_t *at = text.at; (at = memchr(at, '{', (size_t)(end - at))); at += length) {
        json_t *object = parse_object((struct bytes){at, (size_t)(end - at)}, &length);
        if (!object) {
            length = length_to_skip(at, length);
            has_unreadable_dump |= mentions_dump(at, length);
            search.found.is_cut |= search.key && memmem(at, length, search.key, strlen(search.key));
            continue;
        }
        size_t strings_before = search.strings;
        visit_value(&search, "", object);
        json_decref(object);
        if (search.strings > strings_before) {
            count_lines_passed(&search, text, at);
            search.unused = at + length;
        }
    }
    free(search.key);
    if (search.strings) {
        count_lines_passed(&search, text, end);
        *result = search.found;
        return true;
    }
    return !has_unreadable_dump ||
           fail(error,
                "the JSON around this dump is cut, malformed or has millions of values; copy "
                "it again, or take the dump out of it, as with 'jq -r'");
}
