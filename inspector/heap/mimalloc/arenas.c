/* An arena is address space that mimalloc has reserved. Its free parts keep what freed objects had
 * in them, so they must not be taken for roots. */
#include "base/units.h"
#include "heap/mimalloc/mimalloc.h"
#include "heap/module_search.h"

enum { RECORD_WORDS = 12, BLOCK_BYTES = 32 << 20, MIN_SLICES = 512 };

/* In 2.x the record lies apart. It has the start, a count of blocks, and a count of the words that
 * a bit for each takes. */
static struct range arena_of_segments(const uint64_t *words)
{
    for (size_t i = 1; i + 2 < RECORD_WORDS; i++)
        if (words[i] && words[i] % BLOCK_BYTES == 0 && words[i + 1] && words[i + 1] < 1 << 24 &&
            words[i + 2] == (words[i + 1] + 63) / 64)
            return (struct range){words[i], words[i] + words[i + 1] * BLOCK_BYTES};
    return (struct range){0};
}

/* In 3.x the record points at a variable of the module. A count of slices follows, and how many of
 * those the records take. The record starts the arena, unless the start stands before the count. */
static struct range arena_of_slices(const struct mimalloc *self, uint64_t record,
                                    const uint64_t *words)
{
    for (size_t i = 1; i + 4 < RECORD_WORDS; i++) {
        for (size_t at = i + 1; range_has(self->heap.module, words[i]) && at <= i + 3; at++) {
            uint64_t slices = words[at], own = words[at + 1];
            if (slices < MIN_SLICES || slices >= 1 << 24 || !own || own >= slices / 2)
                continue;
            uint64_t start = record - words[at - 1] < own << SLICE_SHIFT ? words[at - 1] : record;
            return (struct range){start, start + (slices << SLICE_SHIFT)};
        }
    }
    return (struct range){0};
}

/* The arena that a record describes, which is empty if it is no such record. */
static struct range arena_at(const struct mimalloc *self, const struct memory *memory,
                             uint64_t record)
{
    const struct mappings *mappings = &self->heap.scope->target->mappings;
    uint64_t words[RECORD_WORDS];
    if (record % (self->major == 2 ? WORD : SLICE_BYTES) || !mappings_find(mappings, record) ||
        !memory_read(memory, record, words, sizeof words))
        return (struct range){0};
    struct range arena =
        self->major == 2 ? arena_of_segments(words) : arena_of_slices(self, record, words);
    const struct mapping *first = mappings_find(mappings, arena.start);
    return first && !modules_find(self->heap.scope->modules, arena.start) &&
                   arena.end < ADDRESS_LIMIT && mappings_find(mappings, arena.end - 1)
               ? arena
               : (struct range){0};
}

static bool match_root(void *context, uint64_t address, const uint64_t *words)
{
    struct mimalloc *self = context;
    const struct memory *memory = &self->heap.scope->target->memory;
    size_t count = 0;
    while (self->arena_roots[count])
        count++;
    if (arena_at(self, memory, words[0]).end &&
        !arena_at(self, memory, memory_pointer(memory, address - WORD)).end)
        self->arena_roots[count++] = address;
    return count < MAX_ARENA_ROOTS;
}

void mimalloc_arenas_find(struct mimalloc *self, struct range variables)
{
    memory_scan(&self->heap.scope->target->memory, variables, match_root, self);
}

void mimalloc_arenas_claim(const struct mimalloc *self, struct slab_map *map)
{
    for (size_t root = 0; root < MAX_ARENA_ROOTS && self->arena_roots[root]; root++) {
        for (uint64_t i = 0; i < MAX_ARENAS; i++) {
            struct range arena = arena_at(
                self, map->memory, memory_pointer(map->memory, self->arena_roots[root] + WORD * i));
            if (!arena.end)
                break;
            vec_push(&map->regions, arena);
        }
    }
}
