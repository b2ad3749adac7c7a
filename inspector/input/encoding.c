/* The conversion is libunistring's. glibc's iconv loads a module for UTF-16, which the static build
 * cannot do. */
#include "input/encoding.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <unistr.h>

/* The order matters: the mark of UTF-32LE starts with the mark of UTF-16LE. */
static const struct encoding {
    const char *name, *mark;
    size_t mark_len, unit_size;
    int byte_order;
} encodings[] = {
    {"UTF-8", "\xef\xbb\xbf", 3, 1, BYTE_ORDER},  {"UTF-32", "\xff\xfe\0\0", 4, 4, LITTLE_ENDIAN},
    {"UTF-32", "\0\0\xfe\xff", 4, 4, BIG_ENDIAN}, {"UTF-16", "\xff\xfe", 2, 2, LITTLE_ENDIAN},
    {"UTF-16", "\xfe\xff", 2, 2, BIG_ENDIAN},
};

static const struct encoding *encoding_by_mark(struct bytes file)
{
    for (const struct encoding *each = encodings; each < encodings + COUNT_OF(encodings); each++)
        if (file.len >= each->mark_len && !memcmp(file.at, each->mark, each->mark_len))
            return each;
    return NULL;
}

/* Copies `count` code units into a new array in this machine's byte order. */
static void *copy_units(const struct encoding *encoding, const uint8_t *source, size_t count)
{
    size_t size = encoding->unit_size;
    size_t reversal = encoding->byte_order == BYTE_ORDER ? 0 : size - 1;
    uint8_t *units = alloc_zeroed(count, size);
    for (size_t i = 0; i < count * size; i++)
        units[i] = source[i ^ reversal];
    return units;
}

bool encoding_to_utf8(struct bytes file, struct bytes *text, uint8_t **buffer, struct error *error)
{
    const struct encoding *encoding = encoding_by_mark(file);
    *buffer = NULL;
    *text = file;
    if (!encoding)
        return true;
    *text = (struct bytes){file.at + encoding->mark_len, file.len - encoding->mark_len};
    if (encoding->unit_size == 1)
        return true;
    /* A file that was cut may end with part of a unit, which is dropped. */
    size_t count = text->len / encoding->unit_size, length = 0;
    AUTO_FREE void *units = copy_units(encoding, text->at, count);
    *buffer = encoding->unit_size == 2 ? u16_to_u8(units, count, NULL, &length)
                                       : u32_to_u8(units, count, NULL, &length);
    if (!*buffer && errno == ENOMEM)
        out_of_memory();
    if (!*buffer)
        return fail(error,
                    "this starts with the byte-order mark of %s, but is not valid %s; copy it "
                    "again, or save it as UTF-8",
                    encoding->name, encoding->name);
    *text = (struct bytes){*buffer, length};
    return true;
}
