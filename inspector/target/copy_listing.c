/* Finds the pages that a copy must have. */
#include "base/bits.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "base/ranges.h"
#include "base/sort.h"
#include "base/text.h"
#include "target/memory_copy.h"
#include "target/pagemap.h"
#include <unistd.h>

/* Without the kernel's search, this much of untouched addresses takes about a millisecond. */
#define MAX_HASTY_GAP (1ULL << 30)

/* Returns the bits of the pagemap that rule a page of this mapping out, or 0 if none is wanted. */
static uint64_t unwanted_bits(const struct memory_copy *copy, const struct mapping *mapping)
{
    if (!(mapping->access & MAY_READ) || starts_with(mapping->path, "[v"))
        return 0;
    if (!mapping_has_backing(mapping))
        return PAGEMAP_GUARD;
    const struct shared_file *file = shared_files_find(&copy->shared, mapping->range.start);
    if (mapping->is_shared)
        return file && file->fd >= 0 ? PAGEMAP_GUARD : 0;
    bool may_be_written = (mapping->access & MAY_WRITE) ||
                          (mapping->access == MAY_READ &&
                           mapping->range.end - mapping->range.start <= MAX_FILE_MAPPING);
    return may_be_written ? PAGEMAP_GUARD | PAGEMAP_SHARED : 0;
}

static void add_to_mask(const struct page_group *group, struct range range, uint64_t *mask)
{
    uint64_t start = MAX(range.start, group->address),
             end = MIN(range.end, group->address + GROUP_BYTES);
    for (uint64_t at = align_down(start, PAGE); at < end; at += PAGE)
        bits_add(mask, (at - group->address) / PAGE);
}

void group_mask_of(const struct page_group *group, const range_vec *ranges,
                   uint64_t mask[GROUP_WORDS])
{
    memset(mask, 0, GROUP_WORDS * sizeof *mask);
    for (size_t i = vec_rank(ranges, end, group->address);
         i < ranges->len && ranges->at[i].start < group->address + GROUP_BYTES; i++)
        add_to_mask(group, ranges->at[i], mask);
}

static void take_listing(struct page_group *group, const uint64_t *listed, bool only_adds)
{
    for (size_t word = 0; word < GROUP_WORDS; word++) {
        uint64_t dropped = only_adds ? 0 : group->listed[word] & ~listed[word];
        if (group->is_listed)
            group->activity += bits_in_word(dropped | (listed[word] & ~group->listed[word]));
        group->listed[word] = (group->listed[word] | listed[word]) & ~dropped;
        for (; dropped; dropped &= dropped - 1)
            group->hashes[64 * word + (size_t)__builtin_ctzll(dropped)] = 0;
    }
    group->is_listed = true;
}

void copy_list_group(const struct memory_copy *copy, int pagemap, struct page_group *group,
                     bool only_adds)
{
    const struct target *target = &copy->process->target;
    const __auto_type mappings = &target->mappings.list;
    uint64_t entries[GROUP_PAGES], listed[GROUP_WORDS] = {0}, wanted[GROUP_WORDS],
                                   end = group->address + GROUP_BYTES;
    bool is_known = pagemap_read((struct pagemap){pagemap, target->page_size}, group->address,
                                 entries, GROUP_PAGES);
    /* A process that has just ended lists nothing, which does not make its pages zeros. */
    if (!is_known && group->is_listed)
        return;
    memset(group->swapped, 0, sizeof group->swapped);
    for (size_t i = vec_rank(mappings, range.end, group->address);
         i < mappings->len && mappings->at[i].range.start < end; i++) {
        const struct mapping *mapping = &mappings->at[i];
        uint64_t unwanted = unwanted_bits(copy, mapping);
        size_t last = (MIN(mapping->range.end, end) - group->address) / PAGE;
        for (size_t page = (MAX(mapping->range.start, group->address) - group->address) / PAGE;
             unwanted && page < last; page++) {
            uint64_t entry = is_known                      ? entries[page]
                             : mapping->access & MAY_WRITE ? PAGEMAP_PRESENT
                                                           : 0;
            if (!(entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)) || (entry & unwanted))
                continue;
            bits_add(listed, page);
            if (entry & PAGEMAP_SWAPPED)
                bits_add(group->swapped, page);
        }
    }
    if (copy->only.len)
        group_mask_of(group, &copy->only, wanted);
    for (size_t word = 0; copy->only.len && word < GROUP_WORDS; word++)
        listed[word] &= wanted[word];
    take_listing(group, listed, only_adds);
}

struct discovery {
    struct memory_copy *copy;
    struct pagemap pagemap;
    uint64_t max_gap;
    double deadline;
    bool is_whole, is_first;
};

static void discover_in(struct discovery *self, struct range range)
{
    struct page_store *store = &self->copy->store;
    for (uint64_t at = range.start; at < range.end;) {
        if (page_store_find(store, at)) {
            at = align_up(at + 1, GROUP_BYTES);
            continue;
        }
        uint64_t end = at + MIN(range.end - at, self->max_gap);
        at = pagemap_next_touched(self->pagemap, (struct range){at, end});
        if (at < end && !page_store_find(store, at))
            page_store_add(store, at)->activity = self->is_first ? 0 : GROUP_BYTES / WORD;
        if ((at == end && end < range.end) ||
            (self->deadline > 0 && clock_seconds() > self->deadline)) {
            self->is_whole = false;
            return;
        }
    }
}

bool memory_copy_discover(struct memory_copy *copy, bool is_hasty, double deadline)
{
    const struct target *target = &copy->process->target;
    AUTO_CLOSE int fd = process_open_file(copy->process, FILE_PAGEMAP);
    struct discovery self = {copy, {fd, target->page_size}, ADDRESS_LIMIT, deadline,
                             true, !copy->store.groups.len};
    if (is_hasty && !pagemap_can_search(self.pagemap))
        self.max_gap = MAX_HASTY_GAP;
    size_t before = copy->store.groups.len;
    const range_vec all = {&(struct range){0, ADDRESS_LIMIT}, 1, 1},
                    *wanted = copy->only.len ? &copy->only : &all;
    vec_each (mapping, &target->mappings.list) {
        struct range range = mapping->range;
        for (size_t i = vec_rank(wanted, end, range.start);
             i < wanted->len && wanted->at[i].start < range.end && unwanted_bits(copy, mapping);
             i++)
            discover_in(&self, (struct range){MAX(range.start, wanted->at[i].start),
                                              MIN(range.end, wanted->at[i].end)});
    }
    if (copy->store.groups.len > before)
        page_store_sort(&copy->store);
    return self.is_whole;
}

uint64_t memory_copy_list(struct memory_copy *copy, bool only_adds)
{
    AUTO_CLOSE int pagemap = process_open_file(copy->process, FILE_PAGEMAP);
    uint64_t pages = 0;
    vec_each (group, &copy->store.groups) {
        copy_list_group(copy, pagemap, *group, only_adds);
        for (size_t word = 0; word < GROUP_WORDS; word++)
            pages += bits_in_word((*group)->listed[word]);
    }
    memory_copy_drop_cache(copy);
    return pages * PAGE;
}
