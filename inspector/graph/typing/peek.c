#include "graph/typing/peek.h"

#include "base/available_memory.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"

enum { MIN_PAGES = 256, MAX_JOINED_SIZE = 4096, MAX_JOINED = 64 << 20, MAX_TEXT_LEN = 256 };
/* No page has this tag, and it says that none was read. */
#define ON_ORDER (UINT64_MAX - 1)

void peeker_open(struct peeker *peeker, const struct graph *graph, uint64_t max_bytes)
{
    /* A running process has been copied already. */
    uint64_t bytes = graph->scope->target->is_live ? 0 : MIN(max_bytes, available_memory() / 4);
    size_t pages = MIN_PAGES;
    while (2 * pages * PAGE <= bytes && pages * PAGE < 2 * graph->index.bytes)
        pages *= 2;
    *peeker = (struct peeker){.memory = memory_shared(graph->memory),
                              .tags = alloc_zeroed(pages, sizeof *peeker->tags),
                              .pages = alloc_table(pages, PAGE),
                              .mask = pages - 1};
}

void peeker_close(struct peeker *peeker)
{
    free(peeker->tags);
    free(peeker->pages);
    vec_free(&peeker->joined);
    vec_free(&peeker->is_known);
}

static bool read_joined(const struct peeker *peeker, uint64_t offset, void *buffer, size_t size)
{
    if (offset >= peeker->joined.len || size > peeker->joined.len - offset ||
        memchr(peeker->is_known.at + offset, false, size))
        return false;
    memcpy(buffer, peeker->joined.at + offset, size);
    return true;
}

bool peek_bytes(struct peeker *peeker, uint64_t address, void *buffer, size_t size)
{
    if (address >= ADDRESS_LIMIT)
        return read_joined(peeker, address - ADDRESS_LIMIT, buffer, size);
    for (size_t done = 0, step; done < size; done += step, address += step) {
        uint64_t page = address >> PAGE_SHIFT, *tag = &peeker->tags[page & peeker->mask];
        uint8_t *bytes = peeker->pages + (page & peeker->mask) * PAGE;
        if (*tag / 2 != page && *tag != ON_ORDER)
            *tag = 2 * page + memory_read(&peeker->memory, page * PAGE, bytes, PAGE);
        step = MIN(size - done, PAGE - address % PAGE);
        if (*tag % 2)
            memcpy((char *)buffer + done, bytes + address % PAGE, step);
        else if (!memory_read(&peeker->memory, address, (char *)buffer + done, step))
            return false;
    }
    return true;
}

/* What is on order is of no use meanwhile, so that is only a small part of a large cache. */
void peeker_order(struct peeker *peeker, uint64_t address, struct page_order *order)
{
    uint64_t page = address >> PAGE_SHIFT, *tag = &peeker->tags[page & peeker->mask];
    if (*tag / 2 == page || *tag == ON_ORDER ||
        order->pages.len >= (peeker->mask + 1 - MIN_PAGES) / 8)
        return;
    *tag = ON_ORDER;
    vec_push(&order->pages, page);
}

void peeker_fetch(const struct peeker *peeker, struct page_order *order)
{
    sort_unique(&order->pages);
    const uint64_t *pages = order->pages.at;
    for (size_t first = 0, end; first < order->pages.len; first = end) {
        for (end = first + 1; end < order->pages.len && pages[end] == pages[end - 1] + 1 &&
                              (pages[end] & peeker->mask);)
            end++;
        bool is_read =
            memory_read(&peeker->memory, pages[first] * PAGE,
                        peeker->pages + (pages[first] & peeker->mask) * PAGE, (end - first) * PAGE);
        for (size_t i = first; i < end; i++)
            vec_push(&order->tags, is_read ? 2 * pages[i] + 1 : 0);
    }
}

void peeker_receive(struct peeker *peeker, struct page_order *order)
{
    for (size_t i = 0; i < order->pages.len; i++)
        peeker->tags[order->pages.at[i] & peeker->mask] = vec_at(&order->tags, i);
    order->pages.len = order->tags.len = 0;
}

uint64_t peeker_join(struct peeker *peeker, const struct piece *pieces, size_t count, uint64_t size)
{
    if (count == 1 && pieces->address && !pieces->size)
        return pieces->address;
    size_t start = peeker->joined.len;
    if (!size || size > MAX_JOINED_SIZE || start > MAX_JOINED)
        return 0;
    memset(vec_extend(&peeker->joined, size), 0, size);
    memset(vec_extend(&peeker->is_known, size), false, size);
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        uint64_t offset = MIN(piece->offset, size),
                 length = MIN(piece->size ? piece->size : size, size - offset);
        uint8_t *bytes = peeker->joined.at + start + offset;
        if (!piece->address)
            memcpy(bytes, &piece->value, length = MIN(length, sizeof piece->value));
        if (!piece->address || memory_read(&peeker->memory, piece->address, bytes, length))
            memset(peeker->is_known.at + start + offset, true, length);
    }
    return ADDRESS_LIMIT + start;
}

size_t peek_text_length(struct peeker *peeker, uint64_t address, size_t most)
{
    char text[MAX_TEXT_LEN + 1];
    most = MIN(most, MAX_TEXT_LEN);
    if (!peek_bytes(peeker, address, text, most))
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
