#include "heap/jemalloc/pages/base.h"

/* A block's header ends with an edata_t, whose size depends on the page size. The base_t follows at
 * the next cache line, and has its member `blocks` within MAX_BEFORE_LIST bytes. */
enum { MIN_HEADER_SIZE = 128, MAX_HEADER_SIZE = 2048, CACHE_LINE = 64, MAX_BEFORE_LIST = 512 };
#define MAX_BLOCK_SIZE (1ULL << 40)

bool block_read(const struct memory *memory, uint64_t address, struct block *block)
{
    /* base_block_t's size and next, and then its edata_t's e_bits, e_addr and e_bsize. */
    struct {
        uint64_t size, next, bits, free_start, free_size;
    } header;
    if (address % BLOCK_ALIGNMENT || !memory_read(memory, address, &header, sizeof header))
        return false;
    *block = (struct block){{address, address + header.size}, header.next, header.free_size};
    /* The free start and the free size are not checked against each other. A thread that is
     * allocating may have updated only one of them. */
    return header.size && header.size < MAX_BLOCK_SIZE && header.size % BLOCK_ALIGNMENT == 0 &&
           header.next % BLOCK_ALIGNMENT == 0 && header.free_start > address &&
           header.free_start <= block->pages.end && header.free_size < header.size;
}

bool blocks_each(const struct memory *memory, uint64_t newest,
                 void (*visit)(void *context, const struct block *block), void *context)
{
    struct block block = {.next = newest};
    for (size_t i = 0; i < MAX_BLOCKS && block_read(memory, block.next, &block); i++) {
        if (visit)
            visit(context, &block);
        if (!block.next)
            return true;
    }
    return false;
}

/* Returns whether `word` could point at a block, even one whose header is lost. The small numbers
 * that come before base_t.blocks, in the upper half of a word, do not pass. */
static bool may_be_block(const struct memory *memory, uint64_t word)
{
    return block_read(memory, word, &(struct block){0}) ||
           (word % BLOCK_ALIGNMENT == 0 && word >> 40 && word < ADDRESS_LIMIT);
}

bool base_around(const struct memory *memory, uint64_t address, struct base *base)
{
    uint64_t start = align_down(address, BLOCK_ALIGNMENT),
             words[(MAX_HEADER_SIZE + MAX_BEFORE_LIST) / 8];
    struct block block;
    if (!block_read(memory, start, &block) || block.next ||
        !memory_read(memory, start, words, sizeof words))
        return false;
    /* The rest of the header is zeros. A base_t starts with its arena's index and its hooks, and
     * its first pointer to a block is `blocks`. */
    size_t at = MIN_HEADER_SIZE / 8;
    while (at < MAX_HEADER_SIZE / 8 && !words[at + 1])
        at += CACHE_LINE / 8;
    *base = (struct base){
        .address = start + 8 * at, .arena = (uint32_t)words[at], .hooks = words[at + 1]};
    for (size_t list = at + 2; list < at + MAX_BEFORE_LIST / 8 && !base->list; list++)
        if (may_be_block(memory, words[list]))
            base->list = start + 8 * list;
    return base->list;
}
