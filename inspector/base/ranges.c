#include "base/ranges.h"

#include "base/sort.h"

void ranges_add(range_vec *ranges, struct range range)
{
    if (ranges->len && vec_last(ranges)->end == range.start)
        vec_last(ranges)->end = range.end;
    else
        vec_push(ranges, range);
}

void ranges_merge(range_vec *ranges)
{
    size_t kept = 0;
    vec_sort(ranges, range_compare);
    vec_each (range, ranges) {
        struct range *last = kept ? &ranges->at[kept - 1] : NULL;
        if (last && range->start <= last->end)
            last->end = MAX(last->end, range->end);
        else if (range->start < range->end)
            ranges->at[kept++] = *range;
    }
    ranges->len = kept;
}

const struct range *ranges_find(const range_vec *ranges, uint64_t address)
{
    size_t rank = vec_rank(ranges, start, address);
    return rank && range_has(ranges->at[rank - 1], address) ? &ranges->at[rank - 1] : NULL;
}

bool ranges_next_outside(const range_vec *holes, struct range *rest, struct range *part)
{
    const struct range *around = ranges_find(holes, rest->start);
    uint64_t start = around ? around->end : rest->start;
    if (start >= rest->end)
        return false;
    size_t next = vec_rank(holes, start, start);
    rest->start = next < holes->len ? MIN(vec_at(holes, next).start, rest->end) : rest->end;
    *part = (struct range){start, rest->start};
    return true;
}

bool ranges_overlap(const range_vec *ranges, struct range range)
{
    size_t first = vec_rank(ranges, end, range.start);
    return first < ranges->len && ranges->at[first].start < range.end;
}
