#include "target/memory_copy.h"

#include "base/bits.h"
#include "base/ranges.h"
#include "base/sort.h"
#include "base/text.h"

/* Short reads go through a cache of this many pages. */
enum { CACHED_PAGES = 256 };

struct cached_page {
    uint64_t address;
    uint8_t bytes[PAGE];
};

bool mapping_has_backing(const struct mapping *mapping)
{
    return starts_with(mapping->path, "[v") ||
           (mapping_is_file(mapping) && !mapping_is_shared_memory(mapping));
}

/* Reads from a page that the store lacks. */
static bool read_elsewhere(const struct memory_copy *copy, bool is_listed, uint64_t address,
                           uint8_t *out, size_t size)
{
    const struct target *target = &copy->process->target;
    const struct mapping *mapping = mappings_find(&target->mappings, address);
    const struct shared_file *file = shared_files_find(&copy->shared, address);
    if (file && file->fd >= 0 && shared_file_read(file, address, out, size))
        return true;
    if (copy->is_open || (mapping && mapping_has_backing(mapping) && !is_listed))
        return !copy->is_detached && memory_read(&target->memory, address, out, size);
    if (!mapping || is_listed || copy->may_lack_listings)
        return false;
    memset(out, 0, size);
    return true;
}

/* Returns how many of the bytes lie on pages that the store lacks, and that are read alike. */
static size_t measure_gap(const struct memory_copy *copy, const struct page_group *group,
                          uint64_t address, size_t size)
{
    uint64_t end = align_up(address + 1, PAGE);
    /* Each read from the process is a system call, so neighbouring pages go together. */
    while (copy->is_open && !copy->shared.len && end < address + size && end % GROUP_BYTES &&
           !(group && group->hashes[(end - group->address) / PAGE]))
        end += PAGE;
    return MIN(size, end - address);
}

static bool read_shared(void *self, uint64_t address, void *buffer, size_t size)
{
    const struct memory_copy *copy = self;
    uint8_t *out = buffer;
    for (size_t step; size; address += step, out += step, size -= step) {
        const struct page_group *group = page_store_find(&copy->store, address);
        step = group ? page_store_read(&copy->store, group, address, out, size) : 0;
        if (step)
            continue;
        step = measure_gap(copy, group, address, size);
        if (!read_elsewhere(copy, group && bits_has(group->listed, address % GROUP_BYTES / PAGE),
                            address, out, step))
            return false;
    }
    return true;
}

static bool read_cached(void *self, uint64_t address, void *buffer, size_t size)
{
    struct memory_copy *copy = self;
    uint64_t page = align_down(address, PAGE);
    if (address + size > page + PAGE || size == PAGE)
        return read_shared(self, address, buffer, size);
    if (!copy->cache)
        copy->cache = alloc_zeroed(CACHED_PAGES, sizeof *copy->cache);
    struct cached_page *cached = &copy->cache[page / PAGE % CACHED_PAGES];
    if (cached->address != page || !page) {
        const struct page_group *group = page_store_find(&copy->store, address);
        cached->address = 0;
        if (!group || !page_store_read(&copy->store, group, page, cached->bytes, PAGE))
            return read_shared(self, address, buffer, size);
        cached->address = page;
    }
    memcpy(buffer, cached->bytes + (address - page), size);
    return true;
}

static struct mapped_range mapped_at(void *self, uint64_t address)
{
    uint64_t start = align_down(address, PAGE);
    const uint8_t *bytes = page_store_page(&((struct memory_copy *)self)->store, start);
    return (struct mapped_range){start, bytes ? PAGE : 0, bytes};
}

void memory_copy_drop_cache(struct memory_copy *copy)
{
    for (size_t i = 0; copy->cache && i < CACHED_PAGES; i++)
        copy->cache[i].address = 0;
}

/* A page that was never written holds no address of the heap's, so a scan may take it for zeros. */
static enum content content_of(const struct memory_copy *copy, const struct page_group *group,
                               size_t index)
{
    if (!bits_has(group->listed, index))
        return CONTENT_ZEROS;
    return group->hashes[index] || copy->is_open ? CONTENT_DATA : CONTENT_ABSENT;
}

static struct region region_in_store(const struct memory_copy *copy, uint64_t address)
{
    const struct page_group *group = page_store_find(&copy->store, address);
    if (!group) {
        size_t low = 0;
        for (size_t high = copy->store.groups.len; low < high;) {
            size_t middle = low + (high - low) / 2;
            if (copy->store.groups.at[middle]->address < address)
                low = middle + 1;
            else
                high = middle;
        }
        return (struct region){CONTENT_ZEROS, low < copy->store.groups.len
                                                  ? copy->store.groups.at[low]->address
                                                  : ADDRESS_LIMIT};
    }
    size_t index = address % GROUP_BYTES / PAGE, end = index + 1;
    enum content content = content_of(copy, group, index);
    while (end < GROUP_PAGES && content_of(copy, group, end) == content)
        end++;
    return (struct region){content, group->address + end * PAGE};
}

static struct region region_at(void *self, uint64_t address)
{
    const struct memory_copy *copy = self;
    struct region region = region_in_store(copy, address);
    if (region.content != CONTENT_ZEROS)
        return region;
    const struct shared_file *file = shared_files_find(&copy->shared, address);
    size_t next = vec_rank(&copy->shared, range.start, address);
    struct region other = {copy->may_lack_listings ? CONTENT_ABSENT : CONTENT_ZEROS,
                           next < copy->shared.len ? copy->shared.at[next].range.start
                                                   : ADDRESS_LIMIT};
    other = file ? shared_file_region(file, address) : other;
    return (struct region){other.content, MIN(other.end, region.end)};
}

void memory_copy_init(struct memory_copy *copy, const struct process *process)
{
    *copy = (struct memory_copy){.memory = {.read = read_cached,
                                            .read_shared = read_shared,
                                            .region_at = region_at,
                                            .mapped_at = mapped_at,
                                            .self = copy},
                                 .process = process};
    page_store_init(&copy->store);
}

void memory_copy_free(struct memory_copy *copy)
{
    if (!copy->process)
        return;
    page_store_free(&copy->store);
    vec_free(&copy->only);
    shared_files_close(&copy->shared);
    alloc_free(copy->cache);
    pthread_rwlock_t *reading = copy->reading;
    memory_copy_init(copy, copy->process);
    copy->reading = reading;
}

void memory_copy_enter(const struct memory_copy *copy)
{
    if (copy->reading)
        pthread_rwlock_rdlock(copy->reading);
}

void memory_copy_leave(const struct memory_copy *copy)
{
    if (copy->reading)
        pthread_rwlock_unlock(copy->reading);
}

struct copy_tally memory_copy_tally(const struct memory_copy *copy)
{
    struct copy_tally tally = {0};
    vec_each (each, &copy->store.groups) {
        const struct page_group *group = *each;
        tally.has_changed |= group->activity != 0;
        for (size_t word = 0; word < GROUP_WORDS; word++) {
            uint64_t others = group->listed[word] & ~group->current[word];
            tally.listed += PAGE * (uint64_t)bits_in_word(group->listed[word]);
            tally.uncertain += PAGE * (uint64_t)bits_in_word(group->uncertain[word]);
            tally.swapped += PAGE * (uint64_t)bits_in_word(others & group->swapped[word]);
            for (; others; others &= others - 1)
                *(group->hashes[64 * word + (size_t)__builtin_ctzll(others)] ? &tally.old
                                                                             : &tally.missing) +=
                    PAGE;
        }
    }
    return tally;
}

static bool is_changing(const struct page_group *group, size_t index)
{
    return group->changes[index] || bits_has(group->uncertain, index);
}

bool memory_copy_is_changing(const struct memory_copy *copy, uint64_t address)
{
    const struct page_group *group = page_store_find(&copy->store, address);
    return group && is_changing(group, address % GROUP_BYTES / PAGE);
}

void memory_copy_list_changing(const struct memory_copy *copy, bool only_current, range_vec *ranges)
{
    ranges->len = 0;
    vec_each (each, &copy->store.groups) {
        const struct page_group *group = *each;
        for (size_t i = 0; i < GROUP_PAGES; i++)
            if (group->hashes[i] && is_changing(group, i) &&
                (!only_current || bits_has(group->current, i)))
                ranges_add(ranges, (struct range){group->address + i * PAGE,
                                                  group->address + (i + 1) * PAGE});
    }
}
