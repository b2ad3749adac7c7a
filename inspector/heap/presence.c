#include "heap/presence.h"

#include "base/map.h"
#include "base/units.h"

static bool holds_data(const struct memory *memory, uint64_t page)
{
    static const uint8_t zeros[PAGE];
    uint8_t bytes[PAGE];
    if (memory->region_at && memory->region_at(memory->self, page).content != CONTENT_DATA)
        return false;
    return memory_read(memory, page, bytes, sizeof bytes) && memcmp(bytes, zeros, PAGE) != 0;
}

uint64_t presence_estimate(const struct memory *memory, const range_vec *ranges,
                           uint64_t max_probes)
{
    uint64_t total = 0, present = 0, passed = 0;
    vec_each (range, ranges)
        total += range->end - range->start;
    uint64_t stride = MAX(align_up(total / max_probes, PAGE), PAGE);
    const struct range *range = ranges->at;
    /* The ranges are laid end to end, and one place is tried in each stride of that. Evenly spaced
     * places could fall in step with the objects that were freed. */
    for (uint64_t first = 0; range && first < total; first += stride) {
        uint64_t size = MIN(stride, total - first),
                 place = first + hash_word(ranges->at->start + first) % size;
        for (; place - passed >= range->end - range->start; range++)
            passed += range->end - range->start;
        present += holds_data(memory, align_down(range->start + place - passed, PAGE)) ? size : 0;
    }
    return present;
}
