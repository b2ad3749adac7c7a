#include "base/memory.h"

#include <string.h>

#include "base/alloc.h"
#include "base/units.h"

enum { CHUNK = 16 * PAGE, LOOKAHEAD_BYTES = SCAN_LOOKAHEAD * WORD };

uint64_t memory_scattered_pointer(const struct memory *memory, uint64_t address)
{
    const uint8_t *place = memory_in_place(memory, &(struct mapped_range){0}, address, WORD);
    uint64_t value;
    if (!place)
        return memory_pointer(memory, address);
    memcpy(&value, place, WORD);
    return value;
}

bool memory_string(const struct memory *memory, uint64_t address, char *text, size_t size)
{
    size_t length = 0;
    for (; length + 1 < size; length++) {
        if (!memory_read(memory, address + length, &text[length], 1)) {
            text[length] = '\0';
            return false;
        }
        if (!text[length])
            break;
    }
    text[length] = '\0';
    return true;
}

/* Pages that cannot be read become zeros, which the scan passes over. */
static bool read_chunk(const struct memory *memory, uint64_t address, uint8_t *chunk, size_t size)
{
    if (memory_read(memory, address, chunk, size))
        return true;
    for (size_t done = 0, step; done < size; done += step) {
        step = MIN(size - done, PAGE - (address + done) % PAGE);
        if (!memory_read(memory, address + done, chunk + done, step))
            memset(chunk + done, 0, step);
    }
    return false;
}

static bool line_is_zero(const uint64_t *words)
{
    uint64_t any = 0;
    for (size_t i = 0; i < SCAN_LOOKAHEAD; i++)
        any |= words[i];
    return !any;
}

bool memory_scan(const struct memory *memory, struct range range,
                 bool (*visit)(void *context, uint64_t address, const uint64_t *words),
                 void *context)
{
    uint64_t words[CHUNK / WORD + SCAN_LOOKAHEAD];
    bool whole = true;
    range.end = align_down(MIN(range.end, ADDRESS_LIMIT), WORD);
    for (uint64_t at = align_up(MIN(range.start, range.end), WORD); at < range.end;) {
        struct region region = memory->region_at ? memory->region_at(memory->self, at)
                                                 : (struct region){CONTENT_DATA, range.end};
        uint64_t end = MAX(align_down(MIN(region.end, range.end), WORD), at + WORD);
        if (region.content != CONTENT_DATA) {
            whole &= region.content == CONTENT_ZEROS;
            at = end;
            continue;
        }
        size_t size = MIN(end - at, CHUNK - at % CHUNK), count = size / WORD;
        whole &= read_chunk(memory, at, (uint8_t *)words, size);
        if (!memory_read(memory, at + size, words + count, LOOKAHEAD_BYTES))
            memset(words + count, 0, LOOKAHEAD_BYTES);
        for (size_t line = 0; line < count; line += SCAN_LOOKAHEAD) {
            if (line_is_zero(words + line))
                continue;
            for (size_t i = line; i < MIN(count, line + SCAN_LOOKAHEAD); i++)
                if (words[i] && !visit(context, at + i * WORD, words + i))
                    return whole;
        }
        at += size;
    }
    return whole;
}
