#include "graph/typing/read_cache.h"

#include "base/available_memory.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"

enum { MIN_PAGES = 256, MAX_JOINED_SIZE = 4096, MAX_JOINED = 64 << 20, MAX_TEXT_LEN = 256 };
/* No page has this tag, and it says that none was read. */
#define ON_ORDER (UINT64_MAX - 1)

void read_cache_open(struct read_cache *cache, const struct graph *graph, uint64_t max_bytes)
{
    uint64_t bytes = MIN(max_bytes, available_memory() / 4);
    size_t pages = MIN_PAGES;
    while (2 * pages * PAGE <= bytes && pages * PAGE < 2 * graph->index.bytes)
        pages *= 2;
    *cache = (struct read_cache){.memory = memory_shared(graph->memory),
                                 .tags = alloc_zeroed(pages, sizeof *cache->tags),
                                 .pages = alloc_table(pages, PAGE),
                                 .mask = pages - 1};
}

void read_cache_close(struct read_cache *cache)
{
    free(cache->tags);
    free(cache->pages);
    vec_free(&cache->joined);
    vec_free(&cache->is_known);
}

static bool read_joined(const struct read_cache *cache, uint64_t offset, void *buffer, size_t size)
{
    if (offset >= cache->joined.len || size > cache->joined.len - offset ||
        memchr(cache->is_known.at + offset, false, size))
        return false;
    memcpy(buffer, cache->joined.at + offset, size);
    return true;
}

bool cache_bytes(struct read_cache *cache, uint64_t address, void *buffer, size_t size)
{
    if (address >= ADDRESS_LIMIT)
        return read_joined(cache, address - ADDRESS_LIMIT, buffer, size);
    for (size_t done = 0, step; done < size; done += step, address += step) {
        uint64_t page = address >> PAGE_SHIFT, *tag = &cache->tags[page & cache->mask];
        uint8_t *bytes = cache->pages + (page & cache->mask) * PAGE;
        if (*tag / 2 != page && *tag != ON_ORDER)
            *tag = 2 * page + memory_read(&cache->memory, page * PAGE, bytes, PAGE);
        step = MIN(size - done, PAGE - address % PAGE);
        if (*tag % 2)
            memcpy((char *)buffer + done, bytes + address % PAGE, step);
        else if (!memory_read(&cache->memory, address, (char *)buffer + done, step))
            return false;
    }
    return true;
}

/* What is on order is of no use meanwhile, so that is only a small part of a large cache. */
void read_cache_order(struct read_cache *cache, uint64_t address, struct page_order *order)
{
    uint64_t page = address >> PAGE_SHIFT, *tag = &cache->tags[page & cache->mask];
    if (*tag / 2 == page || *tag == ON_ORDER ||
        order->pages.len >= (cache->mask + 1 - MIN_PAGES) / 8)
        return;
    *tag = ON_ORDER;
    vec_push(&order->pages, page);
}

void read_cache_fetch(const struct read_cache *cache, struct page_order *order)
{
    sort_unique(&order->pages);
    const uint64_t *pages = order->pages.at;
    for (size_t first = 0, end; first < order->pages.len; first = end) {
        for (end = first + 1; end < order->pages.len && pages[end] == pages[end - 1] + 1 &&
                              (pages[end] & cache->mask);)
            end++;
        bool is_read =
            memory_read(&cache->memory, pages[first] * PAGE,
                        cache->pages + (pages[first] & cache->mask) * PAGE, (end - first) * PAGE);
        for (size_t i = first; i < end; i++)
            vec_push(&order->tags, is_read ? 2 * pages[i] + 1 : 0);
    }
}

void read_cache_receive(struct read_cache *cache, struct page_order *order)
{
    for (size_t i = 0; i < order->pages.len; i++)
        cache->tags[order->pages.at[i] & cache->mask] = vec_at(&order->tags, i);
    order->pages.len = order->tags.len = 0;
}

uint64_t read_cache_join(struct read_cache *cache, const struct piece *pieces, size_t count,
                         uint64_t size)
{
    if (count == 1 && pieces->address && !pieces->size)
        return pieces->address;
    size_t start = cache->joined.len;
    if (!size || size > MAX_JOINED_SIZE || start > MAX_JOINED)
        return 0;
    memset(vec_extend(&cache->joined, size), 0, size);
    memset(vec_extend(&cache->is_known, size), false, size);
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        uint64_t offset = MIN(piece->offset, size),
                 length = MIN(piece->size ? piece->size : size, size - offset);
        uint8_t *bytes = cache->joined.at + start + offset;
        if (!piece->address)
            memcpy(bytes, &piece->value, length = MIN(length, sizeof piece->value));
        if (!piece->address || memory_read(&cache->memory, piece->address, bytes, length))
            memset(cache->is_known.at + start + offset, true, length);
    }
    return ADDRESS_LIMIT + start;
}

size_t cache_text_length(struct read_cache *cache, uint64_t address, size_t most)
{
    char text[MAX_TEXT_LEN + 1];
    most = MIN(most, MAX_TEXT_LEN);
    if (!cache_bytes(cache, address, text, most))
        return 0;
    text[most] = '\0';
    const char *end = text;
    for (const char *next = end;; end = next) {
        while (*next >= ' ' && *next <= '~')
            end = ++next;
        uint32_t character = *next ? utf8_next(&next) : 0;
        bool is_space = character == '\n' || character == '\t' || character == '\r';
        if (!is_space && (character == 0xfffd || is_control_character(character)))
            break;
    }
    /* The last character may have been cut. */
    size_t length = (size_t)(end - text);
    return most == MAX_TEXT_LEN && length + 3 >= most ? most : length;
}
