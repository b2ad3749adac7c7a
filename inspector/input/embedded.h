/* Finds data that travels inside text: below a banner, in base64, or in the strings of JSON. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

/* Data that was decoded from text. The caller frees `bytes`. */
struct embedded {
    byte_vec bytes;      /* empty if nothing was found */
    size_t lines_passed; /* the lines of the text that gave nothing to `bytes` */
    bool is_cut;         /* the encoding itself shows that part of the data is missing */
};

/* Returns the offset at which binary data starts below some lines of text, such as the banner of
 * `kubectl exec` or the headers that `curl -i` prints, and sets `lines` to the number of those
 * lines. Returns 0 if `start` is not like that. */
size_t embedded_find_binary(struct bytes start, size_t *lines);

/* Decodes the longest run of lines in base64. It may use either alphabet, and may lack its padding.
 * Any long word passes for base64, so the caller must see whether the result makes sense. */
struct embedded embedded_decode_base64(struct bytes text);

/* Decodes a heap dump from the strings of the JSON objects in `text`, which may be a log with one
 * object on each line, or a single answer. The first string that holds a dump's first line gives
 * the key. That string and all later strings under the same key are joined as lines.
 *
 * Succeeds with an empty result if no string holds a dump. Fails, with nothing to free, if the dump
 * starts in a string that cannot be parsed. */
bool embedded_decode_json(struct bytes text, struct embedded *result, struct error *error);
