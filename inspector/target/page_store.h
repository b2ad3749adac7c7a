/* Keeps the pages of a copy of a process: in a file without a name, and a few in a buffer. Each
 * page has a hash, so that a later pass writes only the pages that have changed. Pages of zeros
 * take no room. */
#pragma once

#include <stdatomic.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/units.h"

enum { GROUP_PAGES = 512, GROUP_WORDS = GROUP_PAGES / 64, GROUP_BYTES = GROUP_PAGES * PAGE };

/* The pages of 2 MiB of addresses. One thread at a time may change a group. */
struct page_group {
    uint64_t address;
    /* Each of these has a bit for each page. */
    uint64_t listed[GROUP_WORDS]; /* the process has touched it */
    uint64_t swapped[GROUP_WORDS];
    uint64_t current[GROUP_WORDS];       /* it was read while the process was last held */
    uint64_t uncertain[GROUP_WORDS];     /* it may have been different then */
    bool is_listed, is_listed_currently; /* at all, and while the process was last held */
    uint32_t
        activity; /* how often one of its pages has changed or appeared; high if the group is new */
    uint8_t changes[GROUP_PAGES]; /* how often each page was seen to differ */
    uint64_t hashes[GROUP_PAGES]; /* 0 for a page that the store does not have */
    uint32_t slots[GROUP_PAGES];
};

/* Call page_store_init first. */
struct page_store {
    VEC(struct page_group *) groups; /* in address order after page_store_sort */
    struct map group_of_address;

    int fd; /* -1 while there is no file */
    _Atomic uint32_t file_pages, max_file_pages;
    /* The file is written through to the disk as it grows, and leaves the page cache. */
    bool spares_cache;
    struct bytes mapping; /* of the file as it was when a page was first wanted in place */
    bool has_tried_mapping;

    uint8_t *buffer;
    _Atomic uint32_t buffer_pages;
    uint32_t ready_pages, max_buffer_pages; /* the first have been touched */
};

void page_store_init(struct page_store *store);
/* Frees everything, and leaves the store as page_store_init does. */
void page_store_free(struct page_store *store);

/* Opens the file, unless there is one. It tries `folder`, which may be -1, and then the place for
 * temporary files, and takes the first that has room for `size` bytes, or else the one with more. A
 * file system that lives in memory is passed over. Returns the bytes that the file can still take.
 */
uint64_t page_store_open_file(struct page_store *store, int folder, uint64_t size);

/* Makes room in the buffer for `size` more bytes, of which the first `ready` are touched now, and
 * locked if `locks`. Returns false if there is no memory. */
bool page_store_reserve(struct page_store *store, uint64_t size, uint64_t ready, bool locks);

/* Moves the buffer's pages to the file, as far as that has room, and then gives back its memory. */
void page_store_empty_buffer(struct page_store *store);

/* Returns the group around an address, or null. */
struct page_group *page_store_find(const struct page_store *store, uint64_t address);
/* Adds an empty group for an address that has none. */
struct page_group *page_store_add(struct page_store *store, uint64_t address);
void page_store_sort(struct page_store *store);

/* Never returns 0. */
uint64_t page_hash(const void *page);

/* One version of a page. */
struct page_version {
    uint32_t index; /* in its group */
    uint64_t hash;
    const uint8_t *bytes;
};

/* Stores pages of one group in place of their older versions. With `is_urgent`, they go to the
 * touched part of the buffer while that lasts. A page for which there is no room keeps its older
 * version, if it had one; its hash tells. Several threads may call this for different groups. */
void page_store_put(struct page_store *store, struct page_group *group,
                    const struct page_version *pages, size_t count, bool is_urgent);

/* Reads from the start of `address` on, up to the end of the group or the first page that the store
 * lacks, and no more than `size` bytes. Returns how many bytes it read. Several threads may call
 * it.
 */
size_t page_store_read(const struct page_store *store, const struct page_group *group,
                       uint64_t address, void *buffer, size_t size);

/* Returns the page that starts at `address`, in place, or null. The page stays there until the
 * store next changes. After the first call, several threads may call it at once. */
const uint8_t *page_store_page(struct page_store *store, uint64_t address);
