/* Decodes untrusted little-endian bytes. A read past the end gives zeros and sets `overrun`, so a
 * parser checks once, when it has read a whole record. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian hosts are supported");

/* A view of bytes that someone else owns. */
struct bytes {
    const uint8_t *at;
    size_t len;
};

struct cursor {
    const uint8_t *at;
    size_t left;
    bool overrun;
};

/* Loads an unsigned number of up to 8 bytes, which need not be aligned. This checks no bounds. */
static inline uint64_t load_uint(const void *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static inline uint64_t load_u64(const void *bytes)
{
    return load_uint(bytes, 8);
}

static inline uint32_t load_u32(const void *bytes)
{
    return (uint32_t)load_uint(bytes, 4);
}

/* Returns the next `size` bytes and steps over them. If fewer are left, returns null and sets
 * `overrun`. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left || !cursor->at) {
        *cursor = (struct cursor){.overrun = true};
        return NULL;
    }
    cursor->at += size;
    cursor->left -= size;
    return cursor->at - size;
}

/* Returns a cursor at `offset`. It is overrun at once if the offset is past the end. */
static inline struct cursor cursor_at(struct bytes bytes, uint64_t offset)
{
    struct cursor cursor = {bytes.at, bytes.len, false};
    cursor_take(&cursor, offset);
    return cursor;
}

/* Steps over the next `size` bytes, and returns a cursor for just those bytes. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    return (struct cursor){start, start ? size : 0, !start};
}

/* Reads an unsigned number of `size` bytes, at most 8. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    return start ? load_uint(start, size) : 0;
}

/* Reads a LEB128 number, as DWARF has them. The unsigned form is also protobuf's varint. */
static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_uint(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && (byte & 0x40) && shift < 57 ? value | ~0ULL << (shift + 7) : value;
    }
    *cursor = (struct cursor){.overrun = true};
    return 0;
}

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

/* Reads a string that ends with NUL. If there is no NUL, returns "" and sets `overrun`. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->at ? strnlen((const char *)cursor->at, cursor->left) : 0;
    const uint8_t *start = cursor_take(cursor, length + 1);
    return start ? (const char *)start : "";
}
