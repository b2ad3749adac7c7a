/* Reads single words all over the heap, through a cache of pages. */
#pragma once

#include "base/units.h"
#include "graph/graph.h"
#include "unwind/types/variable.h"

struct peeker {
    struct memory memory;
    uint64_t *tags; /* twice the page's number, plus 1 if it was read; or one for a page on order */
    uint8_t *pages;
    size_t mask;
    byte_vec joined, is_known; /* variables in pieces, at addresses from ADDRESS_LIMIT on */
};

/* It takes a share of the memory that is left, but no more than `max_bytes`. */
void peeker_open(struct peeker *peeker, const struct graph *graph, uint64_t max_bytes);
void peeker_close(struct peeker *peeker);

/* Gives the pieces of a variable one address, or 0 if it is too large for that. */
uint64_t peeker_join(struct peeker *peeker, const struct piece *pieces, size_t count,
                     uint64_t size);

bool peek_bytes(struct peeker *peeker, uint64_t address, void *buffer, size_t size);

/* Pages can be read ahead. They are ordered, then fetched by another thread while this one goes on
 * peeking, and then received. */
struct page_order {
    u64_vec pages, tags; /* the second beside the first, once they are fetched */
};

void peeker_order(struct peeker *peeker, uint64_t address, struct page_order *order);
void peeker_fetch(const struct peeker *peeker, struct page_order *order);
void peeker_receive(struct peeker *peeker, struct page_order *order);

static inline const uint8_t *peeker_place(const struct peeker *peeker, uint64_t address)
{
    return peeker->pages + (address >> PAGE_SHIFT & peeker->mask) * PAGE + address % PAGE;
}

/* An unsigned number of up to 8 bytes; 0 on failure. */
static inline bool peek(struct peeker *peeker, uint64_t address, size_t size, uint64_t *value)
{
    uint64_t page = address >> PAGE_SHIFT, slot = page & peeker->mask;
    if (size == 8 && peeker->tags[slot] == 2 * page + 1 && address % PAGE <= PAGE - 8) {
        memcpy(value, peeker->pages + slot * PAGE + address % PAGE, 8);
        return true;
    }
    uint64_t read = 0;
    bool is_read = peek_bytes(peeker, address, &read, MIN(size, 8));
    *value = is_read ? read : 0;
    return is_read;
}

static inline uint64_t peek_word(struct peeker *peeker, uint64_t address)
{
    uint64_t value;
    peek(peeker, address, 8, &value);
    return value;
}

/* How many of the first bytes there, up to `most`, are plain text in UTF-8. */
size_t peek_text_length(struct peeker *peeker, uint64_t address, size_t most);
