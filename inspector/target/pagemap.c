#include "target/pagemap.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/files.h"
#include "base/units.h"

enum { ENTRIES_AT_ONCE = 4096 };

/* The kernel's pm_scan_arg and page_region, which Debian 12's headers lack. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, required, any_of, returned;
};
struct scanned_region {
    uint64_t start, end, categories;
};
#define SCAN_PAGES _IOWR('f', 16, struct scan_request)
enum { IS_PRESENT = 1 << 3, IS_SWAPPED = 1 << 4 };

bool pagemap_read(struct pagemap pagemap, uint64_t address, uint64_t *entries, size_t count)
{
    size_t ratio = pagemap.page_size / PAGE;
    if (!read_all_at(pagemap.fd, entries, count / ratio * sizeof *entries,
                     address / pagemap.page_size * sizeof *entries))
        return false;
    for (size_t i = count; ratio > 1 && i--;)
        entries[i] = entries[i / ratio];
    return true;
}

/* Returns how many regions were found, which is at most 1, or -1. */
static int search(struct pagemap pagemap, struct range range, struct scanned_region *found)
{
    struct scan_request request = {.size = sizeof request,
                                   .start = align_down(range.start, pagemap.page_size),
                                   .end = align_up(range.end, pagemap.page_size),
                                   .regions = (uintptr_t)found,
                                   .region_count = 1,
                                   .max_pages = 1,
                                   .any_of = IS_PRESENT | IS_SWAPPED,
                                   .returned = IS_PRESENT | IS_SWAPPED};
    return (int)syscall(SYS_ioctl, pagemap.fd, SCAN_PAGES, &request);
}

bool pagemap_can_search(struct pagemap pagemap)
{
    return search(pagemap, (struct range){0, PAGE}, &(struct scanned_region){0}) >= 0;
}

uint64_t pagemap_next_touched(struct pagemap pagemap, struct range range)
{
    struct scanned_region found = {0};
    int count = search(pagemap, range, &found);
    if (count >= 0)
        return count ? MAX(found.start, range.start) : range.end;
    uint64_t entries[ENTRIES_AT_ONCE], size = pagemap.page_size,
                                       end = align_up(range.end, size) / size;
    /* The first reads are short, since a touched page is as a rule near. */
    for (uint64_t page = range.start / size, step = 64; page < end;
         page += step, step = MIN(2 * step, ENTRIES_AT_ONCE)) {
        step = MIN(step, end - page);
        if (!read_all_at(pagemap.fd, entries, step * sizeof *entries, page * sizeof *entries))
            return MAX(page * size, range.start);
        for (size_t i = 0; i < step; i++)
            if (entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED))
                return MAX((page + i) * size, range.start);
    }
    return range.end;
}
