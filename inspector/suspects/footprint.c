#include "suspects/footprint.h"

#include "base/map.h"
#include "base/units.h"

static struct region probe(const struct target *target, const struct memory *memory, uint64_t page)
{
    static const uint8_t zeros[PAGE];
    struct region region = memory->region_at ? memory->region_at(memory->self, page)
                                             : (struct region){CONTENT_DATA, page + PAGE};
    /* The pages of a core from gcore need not line up with the blocks of its file. */
    if (region.content == CONTENT_ZEROS && region.end < page + PAGE / 2)
        region.content = CONTENT_DATA;
    if (region.content != CONTENT_DATA || target->is_live || target->has_holes)
        return region;
    uint8_t bytes[PAGE];
    struct memory uncached = memory_shared(memory);
    if (!memory_read(&uncached, page, bytes, PAGE))
        return (struct region){CONTENT_ABSENT, page + PAGE};
    return (struct region){memcmp(bytes, zeros, PAGE) ? CONTENT_DATA : CONTENT_ZEROS, page + PAGE};
}

bool footprint_has_page(const struct target *target, const struct memory *memory, uint64_t page)
{
    return probe(target, memory, page).content == CONTENT_DATA;
}

uint64_t footprint_measure(const struct target *target, const struct memory *memory,
                           struct range range, uint64_t stride, bool counts_absent)
{
    uint64_t start = align_up(range.start, PAGE), end = align_down(range.end, PAGE);
    if (start >= end)
        return range.end - range.start;
    uint64_t bytes = (start - range.start) + (range.end - end);
    for (uint64_t at = start, size; at < end; at += size) {
        size = MIN(stride, end - at);
        /* A fixed place in each stride would be fooled by records of the stride's size. */
        struct region region = probe(target, memory, at + align_down(hash_word(at) % size, PAGE));
        if (region.content != CONTENT_DATA && region.end > at + size)
            size = align_down(MIN(region.end, end), PAGE) - at;
        if (region.content == CONTENT_DATA || (region.content == CONTENT_ABSENT && counts_absent))
            bytes += size;
    }
    return bytes;
}
