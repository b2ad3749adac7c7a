/* A target's address space, behind a table of functions. Code that walks a heap sees only this, so
 * it works alike on a core, a process, a copy, and a test's array of bytes.
 *
 * Memory that is absent is never treated as zeros: a read of it fails. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

/* No address of a supported target reaches this, so sums of an address and a size cannot wrap. */
#define ADDRESS_LIMIT (1ULL << 57)

enum content { CONTENT_DATA, CONTENT_ZEROS, CONTENT_ABSENT };

/* A stretch of memory of one kind, from the address that was asked about up to `end`. CONTENT_DATA
 * may still hold zeros, or fail to read. */
struct region {
    enum content content;
    uint64_t end;
};

/* The `size` bytes from the address `start` on, where they lie in our own memory. */
struct mapped_range {
    uint64_t start, size;
    const uint8_t *bytes;
};

struct memory {
    /* Reads all `size` bytes, or returns false. Use memory_read(), which checks the address
     * first. */
    bool (*read)(void *self, uint64_t address, void *buffer, size_t size);
    /* May be null. Announces a range that will be read soon, so that many can be fetched at once.
     * Returns true if it had been announced or fetched already. */
    bool (*want)(void *self, uint64_t address, size_t size);
    /* May be null. Says what lies from `address` on, so that a scan can step over holes. */
    struct region (*region_at)(void *self, uint64_t address);
    /* May be null. If `read` uses a cache and so is for one thread only, this is a `read` that
     * several threads may call at once. */
    bool (*read_shared)(void *self, uint64_t address, void *buffer, size_t size);
    /* May be null. Gives a range around `address` that can be read in place, for as long as the
     * memory stays as it is. The range is empty if there is none, and `read` may then still work.
     * After the first call, several threads may call it at once.
     */
    struct mapped_range (*mapped_at)(void *self, uint64_t address);
    void *self;
};

/* The addresses from `start` up to, but not including, `end`. */
struct range {
    uint64_t start, end;
};

typedef VEC(struct range) range_vec;

/* A value, and the address at which it was seen. */
struct word_at {
    uint64_t address, value;
};
typedef VEC(struct word_at) word_vec;

static inline bool range_has(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* Compares two ranges by their start, for qsort(). */
static inline int range_compare(const void *left, const void *right)
{
    return COMPARE(((const struct range *)left)->start, ((const struct range *)right)->start);
}

/* These round to a multiple of `unit`, which must be a power of two. */
static inline uint64_t align_down(uint64_t value, uint64_t unit)
{
    return value & ~(unit - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t unit)
{
    return align_down(value + unit - 1, unit);
}

/* Reads exactly `size` bytes. Returns false, with `buffer` undefined, if any of them cannot be
 * read. Address 0 always fails, so a null pointer needs no test of its own. */
static inline bool memory_read(const struct memory *memory, uint64_t address, void *buffer,
                               size_t size)
{
    return address && address < ADDRESS_LIMIT && memory->read(memory->self, address, buffer, size);
}

/* Announces a read; see `want`. Returns true if there is nothing new to fetch. */
static inline bool memory_want(const struct memory *memory, uint64_t address, size_t size)
{
    return !memory->want || !address || address >= ADDRESS_LIMIT ||
           memory->want(memory->self, address, size);
}

/* Reads an unsigned number of up to 8 bytes. */
static inline bool memory_uint(const struct memory *memory, uint64_t address, size_t size,
                               uint64_t *value)
{
    *value = 0;
    return memory_read(memory, address, value, size);
}

/* Returns a view of the same memory that uses `read_shared`, if there is one, for reads from
 * several threads. */
static inline struct memory memory_shared(const struct memory *memory)
{
    struct memory shared = *memory;
    shared.read = memory->read_shared ? memory->read_shared : memory->read;
    return shared;
}

/* Returns where the `size` bytes at an address lie in our own memory, or null if the range lacks
 * any of them. */
static inline const uint8_t *mapped_range_find(const struct mapped_range *range, uint64_t address,
                                               uint64_t size)
{
    uint64_t offset = address - range->start;
    return offset < range->size && size <= range->size - offset ? range->bytes + offset : NULL;
}

/* As mapped_range_find(), but it first replaces a range that lacks the address by one from
 * `mapped_at`. So the range, which starts as zeros, serves as a cache. */
static inline const uint8_t *memory_in_place(const struct memory *memory,
                                             struct mapped_range *range, uint64_t address,
                                             uint64_t size)
{
    if (address - range->start >= range->size && memory->mapped_at)
        *range = memory->mapped_at(memory->self, address);
    return mapped_range_find(range, address, size);
}

/* Reads a pointer, and returns 0 if it cannot be read. Use memory_uint() where that must be told
 * from a null pointer. */
static inline uint64_t memory_pointer(const struct memory *memory, uint64_t address)
{
    uint64_t value;
    return memory_uint(memory, address, 8, &value) ? value : 0;
}

/* As memory_pointer(), but in place if it can. That suits single words all over a large heap, where
 * a cache would not help. */
uint64_t memory_scattered_pointer(const struct memory *memory, uint64_t address);

/* Reads a string into `text`, cut to fit. Returns false if it runs into memory that cannot be read;
 * `text` then holds what came before. */
bool memory_string(const struct memory *memory, uint64_t address, char *text, size_t size);

enum { SCAN_LOOKAHEAD = 32 };

/* Calls `visit` for each aligned word of the range that is not zero, in address order, until it
 * returns false. `words[0]` is the word at `address`, and `visit` may look at SCAN_LOOKAHEAD words
 * from there; those that cannot be read are zeros. Returns false if the scan passed over memory
 * that is absent or unreadable. */
bool memory_scan(const struct memory *memory, struct range range,
                 bool (*visit)(void *context, uint64_t address, const uint64_t *words),
                 void *context);
