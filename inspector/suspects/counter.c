#include "suspects/counter.h"

enum { BYTES_SEARCHED = 2048, BYTES_AROUND_ROOT = 64 };

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

uint64_t counter_nearest(const struct graph *graph, uint32_t owner, uint64_t count)
{
    struct range range;
    if (owner < graph->count) {
        range = index_range(&graph->index, owner);
    } else {
        uint64_t word = vec_at(&graph->roots, owner - graph->count).address;
        range = (struct range){word - MIN(word, BYTES_AROUND_ROOT), word + BYTES_AROUND_ROOT};
    }
    uint64_t nearest = 0, field;
    for (uint64_t at = range.start; at + 4 <= MIN(range.end, range.start + BYTES_SEARCHED); at += 4)
        if (memory_uint(graph->memory, at, 4, &field) &&
            distance(field, count) < distance(nearest, count))
            nearest = field;
    return nearest;
}
