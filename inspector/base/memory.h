/* All that a walker sees of a target, so a core, a process and a test's byte array are alike. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

/* No address of a supported target reaches this, so sums of an address and a size cannot wrap. */
#define ADDRESS_LIMIT (1ULL << 57)

enum content { CONTENT_DATA, CONTENT_ZEROS, CONTENT_ABSENT };

/* Memory of one content, up to `end`. Data may still hold zeros, or fail to read. */
struct region {
    enum content content;
    uint64_t end;
};

struct memory {
    /* Whole or not at all. Bytes that a core lacks are a failure, never zeros. */
    bool (*read)(void *self, uint64_t address, void *buffer, size_t size);
    /* Optional. Asks for a range ahead of its use, so that many can be fetched at once.
     * True if it had been asked for already. */
    bool (*want)(void *self, uint64_t address, size_t size);
    /* Optional. What starts at this address, so that a scan can step over holes. */
    struct region (*region_at)(void *self, uint64_t address);
    /* Optional. As `read`, where that keeps a cache: this one serves several threads at once. */
    bool (*read_shared)(void *self, uint64_t address, void *buffer, size_t size);
    void *self;
};

struct range {
    uint64_t start, end;
};

typedef VEC(struct range) range_vec;

static inline bool range_has(struct range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

/* For sorting by start. */
static inline int range_compare(const void *left, const void *right)
{
    return COMPARE(((const struct range *)left)->start, ((const struct range *)right)->start);
}

static inline uint64_t align_down(uint64_t value, uint64_t unit)
{
    return value & ~(unit - 1);
}

static inline uint64_t align_up(uint64_t value, uint64_t unit)
{
    return align_down(value + unit - 1, unit);
}

static inline bool memory_read(const struct memory *memory, uint64_t address, void *buffer,
                               size_t size)
{
    return address && address < ADDRESS_LIMIT && memory->read(memory->self, address, buffer, size);
}

static inline bool memory_want(const struct memory *memory, uint64_t address, size_t size)
{
    return !memory->want || !address || address >= ADDRESS_LIMIT ||
           memory->want(memory->self, address, size);
}

/* An unsigned number of up to 8 bytes. */
static inline bool memory_uint(const struct memory *memory, uint64_t address, size_t size,
                               uint64_t *value)
{
    *value = 0;
    return memory_read(memory, address, value, size);
}

/* The same memory, for several threads at once. */
static inline struct memory memory_shared(const struct memory *memory)
{
    struct memory shared = *memory;
    shared.read = memory->read_shared ? memory->read_shared : memory->read;
    return shared;
}

/* A pointer to follow: null if it cannot be read. */
static inline uint64_t memory_pointer(const struct memory *memory, uint64_t address)
{
    uint64_t value;
    return memory_uint(memory, address, 8, &value) ? value : 0;
}

/* Reads a string, cut to fit. False if it runs into memory that cannot be read. */
bool memory_string(const struct memory *memory, uint64_t address, char *text, size_t size);

enum { SCAN_LOOKAHEAD = 32 };

/* Calls `visit` for each aligned, non-zero word of the range, until it returns false. It may look
 * at words[0] to words[SCAN_LOOKAHEAD - 1]. Returns false if it passed memory that is absent or
 * unreadable: that is not known to be zeros. */
bool memory_scan(const struct memory *memory, struct range range,
                 bool (*visit)(void *context, uint64_t address, const uint64_t *words),
                 void *context);
