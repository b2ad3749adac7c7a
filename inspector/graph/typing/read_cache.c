#include "graph/typing/read_cache.h"

#include "base/available_memory.h"
#include "base/text.h"
#include "base/units.h"

enum { MIN_PAGES = 256, MAX_JOINED_SIZE = 4096, MAX_JOINED = 64 << 20, MAX_TEXT_LEN = 256 };

void read_cache_open(struct read_cache *cache, const struct graph *graph, uint64_t max_bytes)
{
    const struct memory *memory = graph->memory;
    bool is_mapped =
        memory->mapped_at && graph->count &&
        memory->mapped_at(memory->self, index_range(&graph->index, graph->count / 2).start).size;
    uint64_t bytes = is_mapped ? 0 : MIN(max_bytes, available_memory() / 4);
    size_t pages = MIN_PAGES;
    while (2 * pages * PAGE <= bytes && pages * PAGE < 2 * graph->index.bytes)
        pages *= 2;
    *cache = (struct read_cache){.memory = memory_shared(memory),
                                 .mapped = alloc_zeroed(MAPPED_RANGES, sizeof *cache->mapped),
                                 .tags = alloc_zeroed(pages, sizeof *cache->tags),
                                 .pages = alloc_table(pages, PAGE),
                                 .mask = pages - 1};
}

void read_cache_close(struct read_cache *cache)
{
    alloc_free(cache->mapped);
    alloc_free(cache->tags);
    alloc_free(cache->pages);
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
    const uint8_t *place = address ? cache_place(cache, address, size) : NULL;
    if (place)
        return memcpy(buffer, place, size);
    for (size_t done = 0, step; done < size; done += step, address += step) {
        uint64_t page = address >> PAGE_SHIFT, *tag = &cache->tags[page & cache->mask];
        uint8_t *bytes = cache->pages + (page & cache->mask) * PAGE;
        if (*tag / 2 != page)
            *tag = 2 * page + memory_read(&cache->memory, page * PAGE, bytes, PAGE);
        step = MIN(size - done, PAGE - address % PAGE);
        if (*tag % 2)
            memcpy((char *)buffer + done, bytes + address % PAGE, step);
        else if (!memory_read(&cache->memory, address, (char *)buffer + done, step))
            return false;
    }
    return true;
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
