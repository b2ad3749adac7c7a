#include "target/touched.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/sort.h"
#include "target/pagemap.h"

enum { ENTRIES = 512 };
#define PRESENT_OR_SWAPPED (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)

static bool read_any(void *self, uint64_t address, void *buffer, size_t size)
{
    const struct touched *touched = self;
    return memory_read(&touched->process->target.memory, address, buffer, size);
}

static struct region region_in(const struct touched *touched, struct range range)
{
    uint64_t entries[ENTRIES], page_size = touched->process->target.page_size;
    uint64_t first = range.start / page_size;
    size_t count = MIN(ENTRIES, range.end / page_size - first), alike = 1;
    if (!read_all_at(touched->pagemap, entries, count * sizeof *entries, first * sizeof *entries))
        return (struct region){CONTENT_DATA, range.end};
    bool is_touched = entries[0] & PRESENT_OR_SWAPPED;
    struct pagemap pagemap = {touched->pagemap, page_size};
    if (!is_touched && pagemap_can_search(pagemap))
        return (struct region){CONTENT_ZEROS, pagemap_next_touched(pagemap, range)};
    while (alike < count && (bool)(entries[alike] & PRESENT_OR_SWAPPED) == is_touched)
        alike++;
    return (struct region){is_touched ? CONTENT_DATA : CONTENT_ZEROS, (first + alike) * page_size};
}

static struct region region_at(void *self, uint64_t address)
{
    const struct touched *touched = self;
    const struct mappings *mappings = &touched->process->target.mappings;
    const struct mapping *mapping = mappings_find(mappings, address);
    size_t next = vec_rank(&mappings->list, range.start, address);
    if (clock_seconds() > touched->deadline)
        return (struct region){CONTENT_ABSENT, ADDRESS_LIMIT};
    if (mapping && (mapping->access & MAY_WRITE) &&
        (touched->includes_files || !mapping_is_file(mapping)))
        return region_in(touched, (struct range){address, mapping->range.end});
    return (struct region){CONTENT_ABSENT, next < mappings->list.len
                                               ? mappings->list.at[next].range.start
                                               : ADDRESS_LIMIT};
}

void touched_open(struct touched *touched, const struct process *process, double seconds)
{
    *touched =
        (struct touched){.memory = {.read = read_any, .region_at = region_at, .self = touched},
                         .process = process,
                         .pagemap = process_open_file(process, FILE_PAGEMAP),
                         .deadline = clock_seconds() + seconds};
}

void touched_close(struct touched *touched)
{
    close_indirect(&touched->pagemap);
}
