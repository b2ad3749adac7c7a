#include "target/page_store.h"

#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/files.h"
#include "base/mapped_file.h"

/* A slot is 0 for a page that takes no room. Otherwise it counts from 1, in the file or with this
 * bit in the buffer. */
#define IN_BUFFER (1U << 31)

/* Others write to the disk too, so its room is measured again after this many pages. That is also
 * how much of the file may wait in the page cache, where that is to be spared. */
enum { PAGES_BETWEEN_CHECKS = 4096 };

void page_store_init(struct page_store *store)
{
    *store = (struct page_store){.fd = -1};
}

void page_store_free(struct page_store *store)
{
    vec_each (group, &store->groups)
        alloc_free(*group);
    vec_free(&store->groups);
    map_free(&store->group_of_address);
    mapped_file_close(&store->mapping);
    close_indirect(&store->fd);
    if (store->buffer)
        munmap(store->buffer, (size_t)store->max_buffer_pages * PAGE);
    page_store_init(store);
}

/* Returns how many more pages the file may take, when it has `pages` already. */
static uint32_t measure_room(int fd, uint32_t pages)
{
    return (uint32_t)MIN(disk_room(fd, (uint64_t)pages * PAGE) / PAGE, IN_BUFFER - 1 - pages);
}

uint64_t page_store_open_file(struct page_store *store, int folder, uint64_t size)
{
    if (store->fd < 0) {
        store->fd = folder < 0 ? -1 : open_scratch(folder, ".", 0600);
        uint32_t room = measure_room(store->fd, 0);
        int other = room < size / PAGE + 1 ? open_temporary(&(struct error){0}) : -1;
        if (measure_room(other, 0) > room) {
            close_indirect(&store->fd);
            store->fd = other;
        } else {
            close_indirect(&other);
        }
    }
    uint32_t room = measure_room(store->fd, store->file_pages);
    store->max_file_pages = store->file_pages + room;
    return (uint64_t)room * PAGE;
}

bool page_store_reserve(struct page_store *store, uint64_t size, uint64_t ready, bool locks)
{
    size_t used = (size_t)store->buffer_pages * PAGE, old = (size_t)store->max_buffer_pages * PAGE,
           wanted = align_up(MIN(used + MAX(size, ready), (uint64_t)(IN_BUFFER - 1) * PAGE), PAGE);
    if (wanted > old) {
        /* A range that is locked in part cannot be moved. */
        if (store->buffer)
            munlock(store->buffer, old);
        void *bytes = store->buffer ? mremap(store->buffer, old, wanted, MREMAP_MAYMOVE)
                                    : mmap(NULL, wanted, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (bytes == MAP_FAILED)
            return false;
        store->buffer = bytes;
        store->max_buffer_pages = (uint32_t)(wanted / PAGE);
    }
    size_t end = MIN(used + align_up(ready, PAGE), wanted);
    for (size_t at = MAX(used, (size_t)store->ready_pages * PAGE); at < end; at += PAGE)
        store->buffer[at] = 0;
    store->ready_pages = MAX(store->ready_pages, (uint32_t)(end / PAGE));
    if (locks && store->buffer)
        mlock(store->buffer, end);
    return true;
}

struct page_group *page_store_find(const struct page_store *store, uint64_t address)
{
    uint32_t index = map_get(&store->group_of_address, address / GROUP_BYTES);
    return index == NONE ? NULL : store->groups.at[index];
}

struct page_group *page_store_add(struct page_store *store, uint64_t address)
{
    struct page_group *group = alloc_zeroed(1, sizeof *group);
    group->address = align_down(address, GROUP_BYTES);
    *map_at(&store->group_of_address, address / GROUP_BYTES) = (uint32_t)store->groups.len;
    vec_push(&store->groups, group);
    return group;
}

static int by_address(const void *left, const void *right)
{
    return COMPARE((*(struct page_group *const *)left)->address,
                   (*(struct page_group *const *)right)->address);
}

void page_store_sort(struct page_store *store)
{
    vec_sort(&store->groups, by_address);
    for (uint32_t i = 0; i < store->groups.len; i++)
        *map_at(&store->group_of_address, store->groups.at[i]->address / GROUP_BYTES) = i;
}

uint64_t page_hash(const void *page)
{
    return XXH3_64bits(page, PAGE) | 1;
}

static bool is_zeros(const uint8_t *page)
{
    return !page[0] && !memcmp(page, page + 1, PAGE - 1);
}

/* Takes up to `*count` adjacent slots below `limit`, and returns the number of those before them.
 */
static uint32_t take_slots(_Atomic uint32_t *used, uint32_t limit, uint32_t *count)
{
    uint32_t first = *used, wanted = *count;
    do
        *count = MIN(wanted, limit - MIN(limit, first));
    while (!atomic_compare_exchange_weak(used, &first, first + *count));
    return first;
}

static uint32_t take_buffer_slot(struct page_store *store, uint32_t limit)
{
    uint32_t count = 1, first = take_slots(&store->buffer_pages, limit, &count);
    return count ? IN_BUFFER | (first + 1) : 0;
}

static uint8_t *place_in_buffer(const struct page_store *store, uint32_t slot)
{
    return store->buffer + (size_t)((slot & ~IN_BUFFER) - 1) * PAGE;
}

static void check_file(struct page_store *store)
{
    if (store->spares_cache) {
        sync_file_range(store->fd, 0, 0,
                        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                            SYNC_FILE_RANGE_WAIT_AFTER);
        posix_fadvise(store->fd, 0, 0, POSIX_FADV_DONTNEED);
    }
    uint32_t pages = store->file_pages;
    store->max_file_pages = pages + measure_room(store->fd, pages);
}

/* Gives each page a slot if it needs one. The slots in the file are adjacent, so that one call
 * writes them all. */
static void assign_slots(struct page_store *store, struct page_group *group,
                         const struct page_version *pages, size_t count, bool is_urgent)
{
    uint32_t needed = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t *slot = &group->slots[pages[i].index];
        if ((*slot & IN_BUFFER) || (!*slot && is_zeros(pages[i].bytes)))
            continue;
        uint32_t ready = is_urgent ? take_buffer_slot(store, store->ready_pages) : 0;
        *slot = ready ? ready : *slot;
        needed += !*slot;
    }
    uint32_t granted = needed,
             first = take_slots(&store->file_pages, store->max_file_pages, &granted);
    if (first / PAGES_BETWEEN_CHECKS != (first + granted) / PAGES_BETWEEN_CHECKS)
        check_file(store);
    for (size_t i = 0, next = 0; i < count && next < needed; i++) {
        uint32_t *slot = &group->slots[pages[i].index];
        if (!*slot && !is_zeros(pages[i].bytes))
            *slot = next++ < granted ? first + (uint32_t)next
                                     : take_buffer_slot(store, store->max_buffer_pages);
    }
}

static void put_in_buffer(struct page_store *store, struct page_group *group,
                          struct page_version page)
{
    uint32_t slot = group->slots[page.index];
    if (slot)
        memcpy(place_in_buffer(store, slot), page.bytes, PAGE);
    if (slot || is_zeros(page.bytes))
        group->hashes[page.index] = page.hash;
}

void page_store_put(struct page_store *store, struct page_group *group,
                    const struct page_version *pages, size_t count, bool is_urgent)
{
    assign_slots(store, group, pages, count, is_urgent);
    for (size_t i = 0, run; i < count; i += run) {
        uint32_t slot = group->slots[pages[i].index];
        run = 1;
        if (!slot || (slot & IN_BUFFER)) {
            put_in_buffer(store, group, pages[i]);
            continue;
        }
        while (i + run < count && group->slots[pages[i + run].index] == slot + run &&
               pages[i + run].bytes == pages[i].bytes + run * PAGE)
            run++;
        bool is_written = pwrite(store->fd, pages[i].bytes, run * PAGE, (off_t)(slot - 1) * PAGE) ==
                          (ssize_t)(run * PAGE);
        if (!is_written)
            store->max_file_pages = 0;
        for (const struct page_version *page = pages + i; page < pages + i + run; page++) {
            group->hashes[page->index] = is_written ? page->hash : 0;
            if (is_written)
                continue;
            group->slots[page->index] = take_buffer_slot(store, store->max_buffer_pages);
            put_in_buffer(store, group, *page);
        }
    }
}

void page_store_empty_buffer(struct page_store *store)
{
    vec_each (group, &store->groups) {
        for (uint32_t *slot = (*group)->slots; slot < (*group)->slots + GROUP_PAGES; slot++) {
            if (!(*slot & IN_BUFFER))
                continue;
            if (store->file_pages >= store->max_file_pages ||
                pwrite(store->fd, place_in_buffer(store, *slot), PAGE,
                       (off_t)store->file_pages * PAGE) != PAGE)
                return;
            *slot = ++store->file_pages;
        }
    }
    if (store->buffer)
        madvise(store->buffer, (size_t)store->max_buffer_pages * PAGE, MADV_DONTNEED);
    store->buffer_pages = store->ready_pages = 0;
}

size_t page_store_read(const struct page_store *store, const struct page_group *group,
                       uint64_t address, void *buffer, size_t size)
{
    size_t done = 0;
    for (size_t index = (address - group->address) / PAGE, run;
         done < size && index < GROUP_PAGES && group->hashes[index]; index += run) {
        uint32_t slot = group->slots[index];
        size_t into = (address + done) % PAGE;
        for (run = 1; run * PAGE - into < size - done && index + run < GROUP_PAGES &&
                      group->hashes[index + run] &&
                      group->slots[index + run] == (slot ? slot + run : 0);)
            run++;
        size_t step = MIN(run * PAGE - into, size - done);
        uint8_t *out = (uint8_t *)buffer + done;
        if (!slot)
            memset(out, 0, step);
        else if (slot & IN_BUFFER)
            memcpy(out, place_in_buffer(store, slot) + into, step);
        else if (!read_all_at(store->fd, out, step, (uint64_t)(slot - 1) * PAGE + into))
            break;
        done += step;
    }
    return done;
}

const uint8_t *page_store_page(struct page_store *store, uint64_t address)
{
    if (!store->has_tried_mapping) {
        store->mapping = mapped_file_open(store->fd, (uint64_t)store->file_pages * PAGE);
        store->has_tried_mapping = true;
    }
    const struct page_group *group = page_store_find(store, address);
    size_t index = address % GROUP_BYTES / PAGE;
    uint32_t slot = group && group->hashes[index] ? group->slots[index] : 0;
    if (slot & IN_BUFFER)
        return place_in_buffer(store, slot);
    return slot && slot <= store->mapping.len / PAGE ? store->mapping.at + (size_t)(slot - 1) * PAGE
                                                     : NULL;
}
