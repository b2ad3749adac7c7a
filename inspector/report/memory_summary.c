#include "report/memory_summary.h"

#include "base/text.h"

void memory_summary_free(struct memory_summary *summary)
{
    censuses_free(&summary->heaps);
    vec_free(&summary->of_heaps);
    vec_free(&summary->others);
    finding_vec_free(&summary->findings);
    notes_free(&summary->notes);
    intern_free(&summary->strings);
}

static void subtract(uint64_t *total, uint64_t part)
{
    *total -= MIN(*total, part);
}

struct usage memory_summary_own_usage(const struct memory_summary *summary, size_t heap)
{
    struct usage own = vec_at(&summary->heaps, heap).total;
    vec_each (child, &summary->heaps) {
        if (child->parent != heap)
            continue;
        uint64_t taken = usage_backed(child->terms, &child->total);
        subtract(&own.bytes[STATE_LIVE], taken);
        subtract(&own.allocated, taken);
        subtract(&own.live_objects, child->extents);
    }
    return own;
}

char *memory_summary_heap_name(const struct memory_summary *summary, size_t heap)
{
    const char *allocator = vec_at(&summary->heaps, heap).allocator;
    size_t alike = 0, number = 0;
    for (size_t i = 0; i < summary->heaps.len; i++) {
        alike += summary->heaps.at[i].allocator == allocator;
        number = i == heap ? alike : number;
    }
    return alike > 1 ? text_format("%s %zu", allocator, number) : text_copy(allocator);
}
