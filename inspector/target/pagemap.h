/* Asks /proc/PID/pagemap which pages a process has touched. */
#pragma once

#include "base/memory.h"

/* Bits of an entry. */
#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)
#define PAGEMAP_SHARED (1ULL << 61) /* with a file, or with other processes */
#define PAGEMAP_GUARD (1ULL << 58)

struct pagemap {
    int fd;
    uint64_t page_size; /* the kernel's */
};

/* Fills in one entry for each 4 KiB from `address` on, whatever the kernel's page size is. Both
 * ends must lie on the kernel's pages. */
bool pagemap_read(struct pagemap pagemap, uint64_t address, uint64_t *entries, size_t count);

/* Returns whether the kernel can search for touched pages, as it can from Linux 6.7 on. Without
 * that, a GiB of untouched addresses takes about a millisecond to pass. */
bool pagemap_can_search(struct pagemap pagemap);

/* Returns the address of the first touched page in the range, or the range's end. If the file
 * cannot be read, every page counts as touched. */
uint64_t pagemap_next_touched(struct pagemap pagemap, struct range range);
