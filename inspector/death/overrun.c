#include "death/overrun.h"

#include "base/units.h"
#include "death/fault.h"

/* This bounds the search. An overflow that long has left the heap. */
enum { MAX_RUN_BYTES = 1 << 20 };

/* The bytes before an address and the word at it, as far back as they can be read. */
struct stretch {
    uint8_t *bytes;
    size_t length; /* up to the word */
};

static uint64_t element(const struct stretch *stretch, size_t offset, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, stretch->bytes + offset, size);
    return value;
}

/* Each of these three returns the offset at which its kind of run starts. */
static size_t start_of_text(const struct stretch *stretch)
{
    size_t start = stretch->length, end = start;
    while (end < stretch->length + WORD && byte_is_text(stretch->bytes[end]))
        end++;
    /* A text that ends inside the word ends with a NUL, unless it was copied by its length. */
    if (end == start && stretch->bytes[end])
        return start;
    while (start && byte_is_text(stretch->bytes[start - 1]))
        start--;
    return start;
}

/* Elements that differ by a constant, as those of a fill or a count do. Zeros are everywhere. */
static size_t start_of_series(const struct stretch *stretch, size_t size)
{
    uint64_t mask = size == WORD ? UINT64_MAX : UINT32_MAX;
    size_t start = stretch->length;
    if (start < size || !element(stretch, start, size))
        return start;
    uint64_t step = (element(stretch, start, size) - element(stretch, start - size, size)) & mask;
    while (start >= size &&
           ((element(stretch, start, size) - element(stretch, start - size, size)) & mask) == step)
        start -= size;
    /* Any two elements differ by something, and three may do so evenly by chance. */
    return stretch->length - start >= (step ? 3 : 2) * size ? start : stretch->length;
}

static bool is_dense(uint64_t word)
{
    uint16_t top = (uint16_t)(word >> 48);
    return top && top != UINT16_MAX;
}

static size_t start_of_dense(const struct stretch *stretch)
{
    size_t start = stretch->length;
    uint64_t last = element(stretch, start, WORD);
    if (!is_dense(last) || word_is_text(last))
        return start;
    while (start >= WORD && is_dense(element(stretch, start - WORD, WORD)))
        start -= WORD;
    return start;
}

struct run_of_bytes overrun_before(const struct memory *memory, uint64_t address)
{
    AUTO_FREE uint8_t *buffer = alloc_zeroed(MAX_RUN_BYTES + WORD, 1);
    uint64_t low = address;
    if (!memory_read(memory, address, buffer + MAX_RUN_BYTES, WORD))
        return (struct run_of_bytes){OVERRUN_NONE, address};
    for (uint64_t page = align_down(address - 1, PAGE);
         address - page <= MAX_RUN_BYTES &&
         memory_read(memory, page, buffer + MAX_RUN_BYTES - (address - page), low - page);
         page -= PAGE)
        low = page;
    struct stretch stretch = {buffer + MAX_RUN_BYTES - (address - low), address - low};
    size_t text = start_of_text(&stretch), wide = start_of_series(&stretch, WORD),
           narrow = start_of_series(&stretch, WORD / 2), dense = start_of_dense(&stretch),
           pattern = MIN(MIN(wide, narrow), dense);
    if (text <= pattern && stretch.length - text >= WORD)
        return (struct run_of_bytes){OVERRUN_TEXT, low + text};
    return (struct run_of_bytes){pattern < stretch.length ? OVERRUN_PATTERN : OVERRUN_NONE,
                                 low + pattern};
}
