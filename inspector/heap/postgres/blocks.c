#include "heap/postgres/blocks.h"

#include "base/units.h"

/* An AllocSet has its first block, and then its free lists, right after the common part. */
enum { SET_BLOCKS = sizeof(struct context), SET_LISTS = SET_BLOCKS + WORD, FREE_LISTS = 11 };
/* The struct of any kind of context ends within this, but for the lists of a Slab in release 15. */
enum { MAX_CONTEXT_BYTES = 256, BLOCK_HEADER_WORDS = 8 };
enum kind { ALLOC_SET, GENERATION, SLAB, BUMP };

struct set_block {
    uint64_t owner, previous, next, fill, end;
};

static enum kind kind_of(struct context_layout layout, uint32_t tag)
{
    uint32_t kind = tag - layout.set_tag;
    /* Release 15 has Slab before Generation. */
    return layout.header_size > WORD && (kind == GENERATION || kind == SLAB)
               ? GENERATION + SLAB - kind
               : kind;
}

/* A header of one word has the kind of context, a flag for a chunk that fills its block, and then
 * the index of the chunk's free list. `room` is the size of a chunk that has the flag. */
static uint64_t size_in_word(uint64_t word, unsigned kind_bits, uint64_t room)
{
    uint64_t list = word >> (kind_bits + 1) & ((1 << 29) - 1);
    return word >> kind_bits & 1 ? room : list < FREE_LISTS ? 8ULL << list : 0;
}

bool block_each_chunk(struct context_layout layout, const struct memory *memory,
                      struct range chunks, void (*visit)(void *context, uint64_t size),
                      void *context)
{
    uint64_t at = chunks.start, word;
    while (at + layout.header_size <= chunks.end && memory_uint(memory, at, WORD, &word)) {
        bool is_first = at == chunks.start;
        at += layout.header_size;
        uint64_t size = layout.header_size > WORD
                            ? word
                            : size_in_word(word, layout.kind_bits, is_first ? chunks.end - at : 0);
        if (!size || size % WORD || size > chunks.end - at)
            return false;
        if (visit)
            visit(context, size);
        at += size;
    }
    return at == chunks.end;
}

static bool count_free_chunks(struct context_layout layout, const struct memory *memory,
                              uint64_t address, const struct block_visitor *visitor,
                              uint64_t *budget, struct context_usage *usage)
{
    for (uint64_t list = 0; list < FREE_LISTS; list++) {
        uint64_t count = 0, size = 8ULL << list,
                 chunk = memory_pointer(memory, address + SET_LISTS + WORD * list);
        /* The link is the second word of a chunk in every release. */
        for (; chunk; count++, --*budget)
            if (!*budget || count > usage->bytes / size ||
                !memory_uint(memory, chunk + WORD, WORD, &chunk))
                return false;
        usage->free_chunks += count;
        usage->free_bytes += count * (size + layout.header_size);
        if (count && visitor->free_chunks)
            visitor->free_chunks(visitor->context, size, count);
    }
    return true;
}

static bool each_of_set(struct context_layout layout, const struct memory *memory, uint64_t address,
                        const struct block_visitor *visitor, uint64_t *budget,
                        struct context_usage *usage)
{
    struct set_block block;
    for (uint64_t at = memory_pointer(memory, address + SET_BLOCKS), previous = 0; at;
         previous = at, at = block.next, --*budget) {
        if (!*budget || !memory_read(memory, at, &block, sizeof block) || block.owner != address ||
            block.previous != previous || block.fill < at + sizeof block ||
            block.fill > block.end || block.end - at >= 1ULL << 47)
            return false;
        uint64_t start = at - address < MAX_CONTEXT_BYTES ? address : at;
        usage->blocks++;
        usage->bytes += block.end - start;
        usage->unused_bytes += block.end - block.fill;
        usage->free_bytes += block.end - block.fill;
        visitor->block(visitor->context, (struct range){start, block.end},
                       (struct range){at + sizeof block, block.fill});
    }
    return usage->blocks && count_free_chunks(layout, memory, address, visitor, budget, usage);
}

static bool is_ring(const struct memory *memory, uint64_t head)
{
    uint64_t links[2]; /* To the last member, and to the first. */
    return memory_read(memory, head, links, sizeof links) &&
           memory_pointer(memory, links[0] + WORD) == head &&
           memory_pointer(memory, links[1]) == head;
}

/* A block of a Generation or a Bump context starts with its links, and its header ends with how far
 * it is filled and where it ends. A Generation block counts its freed chunks just before those. */
static struct range measure_block(const struct memory *memory, uint64_t block, enum kind kind,
                                  struct context_usage *usage)
{
    uint64_t words[BLOCK_HEADER_WORDS];
    if (kind == SLAB || !memory_read(memory, block, words, sizeof words))
        return (struct range){block, block};
    for (size_t i = 2; i + 1 < BLOCK_HEADER_WORDS; i++) {
        if (words[i] < block + WORD * (i + 2) || words[i] > words[i + 1] ||
            words[i + 1] - block >= 1ULL << 47)
            continue;
        usage->bytes += words[i + 1] - block;
        usage->unused_bytes += words[i + 1] - words[i];
        usage->free_bytes += words[i + 1] - words[i];
        usage->free_chunks += kind == GENERATION ? words[i - 1] >> 32 : 0;
        return (struct range){block, words[i + 1]};
    }
    return (struct range){block, block};
}

/* The other kinds keep their blocks on rings, whose heads move from release to release. A Slab has
 * several, side by side. */
static bool each_on_rings(const struct memory *memory, uint64_t address, enum kind kind,
                          const struct block_visitor *visitor, uint64_t *budget,
                          struct context_usage *usage)
{
    bool has_ring = false;
    for (uint64_t head = address + sizeof(struct context), end = address + MAX_CONTEXT_BYTES;
         head < end && *budget && (kind == SLAB || !has_ring); head += WORD, --*budget) {
        if (!is_ring(memory, head))
            continue;
        has_ring = true;
        end = MAX(end, head + 3 * WORD);
        for (uint64_t previous = head, at = memory_pointer(memory, head + WORD); at != head;
             previous = at, at = memory_pointer(memory, at + WORD), --*budget) {
            if (*budget < 2 || memory_pointer(memory, at) != previous)
                return false;
            usage->blocks++;
            /* The view counts the context's own struct, except for a Bump context. */
            usage->bytes +=
                kind == GENERATION && at - address < MAX_CONTEXT_BYTES ? at - address : 0;
            visitor->block(visitor->context, measure_block(memory, at, kind, usage),
                           (struct range){0});
        }
    }
    return has_ring;
}

bool context_each_block(struct context_layout layout, const struct memory *memory, uint64_t address,
                        const struct block_visitor *visitor, uint64_t *budget,
                        struct context_usage *usage)
{
    struct context context;
    *usage = (struct context_usage){0};
    if (!memory_read(memory, address, &context, sizeof context) ||
        context.tag - layout.set_tag > BUMP)
        return false;
    enum kind kind = kind_of(layout, context.tag);
    if (kind == ALLOC_SET)
        return each_of_set(layout, memory, address, visitor, budget, usage);
    if (kind == SLAB) {
        usage->bytes = context.allocated % (1ULL << 47);
        visitor->block(visitor->context, (struct range){address, address}, (struct range){0});
    }
    return each_on_rings(memory, address, kind, visitor, budget, usage);
}
