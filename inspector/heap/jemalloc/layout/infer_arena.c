#include "heap/jemalloc/layout/infer_arena.h"

#include <elf.h>

#include "heap/jemalloc/pages/arenas.h"
#include "heap/jemalloc/pages/base.h"

enum {
    ARENA_WORDS = (160 << 10) / 8, /* arena_t.base is at 80,648 in 5.3.1, so this is ample */
    BASE_WORDS = (16 << 10) / 8,   /* base_t.resident is at 3,920 in 5.3.1 */
    MAX_BEFORE_RING = 32 << 10,    /* the ring of tcaches is at 11,984 in 5.3.1 */
    MIN_STRIDE_WORDS = 128,        /* a set of extents is larger than this */
    MAX_PADDING_WORDS = 10,
    START_WORDS = 6 /* what starts_page_allocator() reads */
};
/* Before 5.3, base_t.blocks follows a malloc_mutex_t and 32 bytes of other members. A
 * malloc_mutex_t has 64 bytes of profile data and a pthread mutex; 5.2 adds the flag `locked`. */
enum {
    BASE_AROUND_MUTEX_BEFORE_5_3 = 32,
    MUTEX_PROFILE_BYTES = 64,
    PTHREAD_MUTEX_X86 = 40,
    PTHREAD_MUTEX_ARM = 48
};
/* In arena_stats_t of 5.3, `internal` and six counters of large objects come just before
 * pa_shard_stats. */
enum { INTERNAL_BEFORE_PAGE_STATS = 56 };

struct word_search {
    uint64_t wanted, found;
};

static bool match_word(void *context, uint64_t address, const uint64_t *words)
{
    struct word_search *search = context;
    search->found = words[0] == search->wanted ? address : 0;
    return !search->found;
}

uint64_t arena_find_base_pointer(const struct memory *memory, uint64_t address_in_block)
{
    struct base base;
    if (!base_around(memory, address_in_block, &base))
        return 0;
    struct word_search search = {base.address, 0};
    memory_scan(memory, (struct range){base.list, align_up(base.list, BLOCK_ALIGNMENT)}, match_word,
                &search);
    return search.found;
}

/* A copy of arena 0. A page that cannot be read is left as zeros. */
struct arena_copy {
    uint64_t address;
    struct base base;
    struct range module;
    uint64_t words[ARENA_WORDS];
};

static bool copy_word(void *context, uint64_t address, const uint64_t *words)
{
    struct arena_copy *arena = context;
    arena->words[(address - arena->address) / 8] = words[0];
    return true;
}

static int32_t offset_of(size_t word)
{
    return (int32_t)(8 * word);
}

static void add_size(void *context, const struct block *block)
{
    uint64_t *sums = context;
    sums[0] += block->pages.end - block->pages.start;
    sums[1] += block->pages.end - block->pages.start - block->unused;
}

/* Returns the offset of base_t.allocated, or ABSENT. base_t ends with its counters: allocated,
 * in 5.3.1 two parts of that, resident, and mapped. `mapped` is found first, as the sum of the
 * blocks' sizes. */
static int32_t find_base_allocated(const struct memory *memory, struct base base)
{
    uint64_t words[BASE_WORDS], sums[2] = {0};
    if (!memory_read(memory, base.address, words, sizeof words) ||
        !blocks_each(memory, memory_pointer(memory, base.list), add_size, sums))
        return ABSENT;
    for (size_t i = (base.list - base.address) / 8 + 4; i < BASE_WORDS; i++)
        if (words[i] == sums[0] && words[i - 2] && words[i - 2] <= sums[1])
            return offset_of(words[i - 4] > words[i - 2] && words[i - 4] <= sums[1] ? i - 4
                                                                                    : i - 2);
    return ABSENT;
}

/* A set of free extents (eset_t, or extents_t before 5.3) ends with its LRU list, its count of
 * pages and its state. */
static bool ends_set(const uint64_t *state_word, uint32_t state)
{
    return (uint32_t)state_word[0] == state &&
           (state_word[-2] ? is_pointer(state_word[-2]) && state_word[-1] : !state_word[-1]);
}

/* The sets of dirty, muzzy and retained extents lie at equal distances. Given the index of the
 * first set's state, sets the offsets of the three counts and returns the distance in words, or
 * returns 0. */
static size_t find_idle_sets(const uint64_t *words, size_t dirty, size_t end, int32_t *at)
{
    for (size_t stride = MIN_STRIDE_WORDS;
         ends_set(words + dirty, EXTENT_DIRTY) && dirty + 2 * stride < end; stride++) {
        if (!ends_set(words + dirty + stride, EXTENT_MUZZY) ||
            !ends_set(words + dirty + 2 * stride, EXTENT_RETAINED))
            continue;
        for (size_t i = 0; i < 3; i++)
            at[ARENA_DIRTY + i] = offset_of(dirty + i * stride - 1);
        return stride;
    }
    return 0;
}

/* pa_shard_t ends with pointers to the arena's statistics, to the emap and to the base. */
static bool ends_page_allocator(const struct arena_copy *arena, size_t at)
{
    return arena->words[at] == arena->base.address &&
           range_has(arena->module, arena->words[at - 1]) &&
           arena->words[at - 2] - arena->address < 8 * at;
}

/* pa_shard_t starts with a pointer to a global, nactive, two flags and a table of functions. Three
 * pointers are tested, because in a program at a low address a counter can pass for any one of
 * them. */
static bool starts_page_allocator(const struct arena_copy *arena, size_t at)
{
    const uint64_t *words = arena->words + at;
    return range_has(arena->module, words[0]) && words[2] <= UINT16_MAX &&
           range_has(arena->module, words[3]) && range_has(arena->module, words[5]);
}

/* Infers the offsets of 5.3 and later. Returns false if the arena has no pa_shard_t. */
static bool infer_page_allocator(const struct arena_copy *arena, int32_t *at)
{
    const uint64_t *words = arena->words;
    size_t start = 0, end = 2;
    while (end + MAX_PADDING_WORDS < ARENA_WORDS && !ends_page_allocator(arena, end))
        end++;
    if (end + MAX_PADDING_WORDS == ARENA_WORDS)
        return false;
    /* The arena's number and its own pointer to the base follow, after any padding. */
    at[ARENA_BASE] = offset_of(end);
    for (size_t i = end + MAX_PADDING_WORDS; i > end; i--)
        if (words[i] == arena->base.address)
            at[ARENA_BASE] = offset_of(i);
    if (words[end - 2] - arena->address > INTERNAL_BEFORE_PAGE_STATS)
        at[ARENA_INTERNAL] =
            (int32_t)(words[end - 2] - arena->address - INTERNAL_BEFORE_PAGE_STATS);
    for (start = 3; start + START_WORDS < end && !starts_page_allocator(arena, start);)
        start++;
    if (start + START_WORDS >= end)
        return true;
    at[ARENA_ACTIVE] = offset_of(start + 1);
    at[ARENA_USED_HPA] = offset_of(start + 2) + 1;
    /* Each ecache_s has a second set, of guarded extents, and ends with its state once more. */
    for (size_t tail = start + 2; tail + 2 < end; tail++) {
        if (words[tail] != EXTENT_DIRTY || words[tail + 1] != EXTENT_DIRTY || words[tail + 2] != 1)
            continue;
        for (size_t dirty = tail - MIN_STRIDE_WORDS; dirty > start + 2 && dirty < tail; dirty--) {
            size_t stride = find_idle_sets(words, dirty, end, at);
            if (stride > 2 * (tail - dirty) && stride < 2 * (tail - dirty) + MIN_STRIDE_WORDS)
                return true;
        }
    }
    at[ARENA_DIRTY] = at[ARENA_MUZZY] = at[ARENA_RETAINED] = ABSENT;
    return true;
}

/* Infers the offsets of 5.1 and 5.2, where nactive, a list and a mutex come just before the three
 * sets. */
static bool infer_older_arena(const struct arena_copy *arena, size_t mutex_bytes, int32_t *at)
{
    const uint64_t dirty_and_delayed = 1ULL << 32 | EXTENT_DIRTY;
    size_t end = 0;
    while (end < ARENA_WORDS && arena->words[end] != arena->base.address)
        end++;
    if (end == ARENA_WORDS)
        return false;
    at[ARENA_BASE] = offset_of(end);
    for (size_t dirty = 2; dirty < end; dirty++) {
        size_t stride = arena->words[dirty] == dirty_and_delayed
                            ? find_idle_sets(arena->words, dirty, end, at)
                            : 0;
        if (stride && stride + mutex_bytes / 8 + 2 <= dirty) {
            at[ARENA_ACTIVE] = offset_of(dirty + 1 - stride - mutex_bytes / 8 - 2);
            return true;
        }
    }
    return false;
}

struct arena_offsets infer_arena(const struct memory *memory, uint64_t arenas, struct range module,
                                 unsigned machine)
{
    struct arena_offsets found = {ARENA_UNKNOWN, {0}};
    for (enum field field = 0; field < FIELDS; field++)
        found.at[field] = ABSENT;
    AUTO_FREE struct arena_copy *arena = alloc_zeroed(1, sizeof *arena);
    arena->address = memory_pointer(memory, arenas);
    arena->module = module;
    if (!is_pointer(arena->address) || !base_around(memory, arena->address, &arena->base))
        return found;
    memory_scan(memory, (struct range){arena->address, arena->address + sizeof arena->words},
                copy_word, arena);
    found.at[BASE_BLOCKS] = (int32_t)(arena->base.list - arena->base.address);
    found.at[BASE_ALLOCATED] = find_base_allocated(memory, arena->base);

    size_t mutex_bytes = (size_t)MAX(found.at[BASE_BLOCKS] - BASE_AROUND_MUTEX_BEFORE_5_3, 0);
    size_t without_flag =
        MUTEX_PROFILE_BYTES + (machine == EM_AARCH64 ? PTHREAD_MUTEX_ARM : PTHREAD_MUTEX_X86);
    if (infer_page_allocator(arena, found.at))
        found.kind = ARENA_WITH_PAGE_ALLOCATOR;
    else if (infer_older_arena(arena, mutex_bytes, found.at))
        found.kind = mutex_bytes == without_flag ? ARENA_OF_5_1 : ARENA_OF_5_2;
    return found;
}

struct ring_search {
    struct reader reader;
    uint64_t found;
};

static bool match_ring(void *context, uint64_t address, const uint64_t *words)
{
    struct ring_search *search = context;
    search->found = cache_recognize(search->reader, words[0]) ? address : 0;
    return !search->found;
}

int32_t infer_cache_ring(struct reader reader)
{
    uint64_t arenas[MAX_ARENAS];
    struct ring_search search = {reader, 0};
    if (!layout_has(reader.layout, ARENA_BASE) ||
        !memory_read(reader.memory, reader.layout->root[ROOT_ARENAS], arenas, sizeof arenas))
        return ABSENT;
    uint64_t before = MIN(layout_offset(reader.layout, ARENA_BASE), MAX_BEFORE_RING);
    for (size_t i = 0; i < MAX_ARENAS; i++) {
        /* The first thread's cache joins the first arena before the thread itself does. */
        bool has_threads =
            is_pointer(arenas[i]) && (!i || (uint32_t)memory_pointer(reader.memory, arenas[i]));
        /* Skip the arena's first three words. They include last_thd, which points at a thread and
         * not at the ring. */
        if (has_threads)
            memory_scan(reader.memory, (struct range){arenas[i] + 24, arenas[i] + before},
                        match_ring, &search);
        if (search.found)
            return (int32_t)(search.found - arenas[i]);
    }
    return ABSENT;
}
