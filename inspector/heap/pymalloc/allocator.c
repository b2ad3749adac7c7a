/* CPython's allocator of small objects. It maps arenas, and cuts them into aligned pools, each with
 * a header and blocks of one size.
 *
 * The pools are found by their headers. The interpreter's own list of arenas would not do, since
 * each subinterpreter may have another. */
#include "heap/pymalloc/allocator.h"

#include "base/bits.h"
#include "base/text.h"
#include "base/units.h"
#include "heap/module_search.h"
#include "heap/python_module.h"
#include "heap/slab_census.h"

enum { ALIGNMENT = 16, SIZE_CLASSES = 32, POOLS_IN_ARENA = 64 };
/* Pools have 4 KiB up to 3.9, and 16 KiB from 3.10 on. */
enum { MIN_POOL_BYTES = 4 << 10, MAX_POOL_BYTES = 32 << 10 };

struct pool_header {
    uint32_t used, padding;
    uint64_t free, next, previous;
    uint32_t arena, size_class;
    uint32_t first_untouched, last_usable; /* Both are offsets in the pool. */
};

/* The classes whose dead instances the interpreter keeps on lists. The first two have no header for
 * the collector. */
static const char *const recycled[] = {
    "PyFloat_Type", "PyLong_Type",  "PyTuple_Type",   "PyList_Type",   "PyDict_Type",
    "PySlice_Type", "PyFrame_Type", "PyContext_Type", "PyMethod_Type", "PyCFunction_Type"};
enum { RECYCLED_WITHOUT_HEADER = 2, COLLECTOR_WORDS = 2, OBJECT_WORDS = 2 };

struct pymalloc {
    struct heap heap;
    uint32_t pool_bytes;
    uint64_t recycled[COUNT_OF(recycled)];
};

static const struct census_terms terms = {
    {{"live", "allocated", "live blocks", MEMORY_LIVE, true},
     {"free_lists", "free lists", "dead objects that Python keeps for reuse", MEMORY_CACHED, true},
     {"available", "available", "free blocks in pools that are in use", MEMORY_FREE, true},
     {"padding", "padding", "the headers and the ends of pools", MEMORY_OVERHEAD, true},
     {"unused_pools", "unused pools", "free, in arenas that are in use", MEMORY_FREE, false},
     {"retained", "untouched", "address space only; not resident", MEMORY_UNBACKED, false}},
    .runs = "pools"};

static const struct slab_advice advice = {
    "pool", "Python's free lists", "gc.collect() empties them.",
    "Python gives back an arena only when all of it is free. Do the work that needs much memory "
    "in a child process, or restart the workers now and then."};

static uint32_t block_bytes(const struct pool_header *pool)
{
    return (pool->size_class + 1) * ALIGNMENT;
}

static bool read_header(const struct memory *memory, uint64_t address, uint32_t pool_bytes,
                        struct pool_header *pool)
{
    if (!memory_read(memory, address, pool, sizeof *pool) || pool->size_class >= SIZE_CLASSES)
        return false;
    uint32_t size = block_bytes(pool), touched = pool->first_untouched - (uint32_t)sizeof *pool;
    return pool->last_usable == pool_bytes - size && pool->first_untouched <= pool_bytes &&
           touched < pool_bytes && touched % size == 0 && pool->used <= touched / size && touched &&
           (!pool->free || pool->free - address < pool_bytes);
}

/* For each size class, a variable points at a pool that has room. */
static bool match_pool(void *context, uint64_t address, const uint64_t *words)
{
    struct pymalloc *self = context;
    const struct heap_scope *scope = self->heap.scope;
    struct pool_header pool;
    for (uint32_t bytes = MIN_POOL_BYTES; bytes <= MAX_POOL_BYTES && words[0] % bytes == 0;
         bytes *= 2) {
        if (is_heap_memory(scope, words[0]) &&
            read_header(&scope->target->memory, words[0], bytes, &pool)) {
            self->pool_bytes = bytes;
            self->heap.anchor = address;
        }
    }
    return !self->pool_bytes;
}

static void find(const struct heap_scope *scope, heap_vec *heaps)
{
    vec_each (module, &scope->modules->list) {
        struct pymalloc self = {
            .heap = {
                .scope = scope, .module = module->range, .has_census = true, .is_proved = true}};
        if (python_is_in(scope, module))
            memory_scan(&scope->target->memory, module_variables(scope, module), match_pool, &self);
        if (!self.pool_bytes)
            continue;
        for (size_t i = 0; i < COUNT_OF(recycled); i++)
            self.recycled[i] = python_export(scope, recycled[i]).start;
        heaps_add_copy(heaps, &self.heap, sizeof self);
        return;
    }
}

static void describe(const struct heap *heap, struct heap_info *info)
{
    info->layout =
        text_format("pools of %s", human_bytes(((const struct pymalloc *)heap)->pool_bytes).text);
}

struct walk {
    const struct pymalloc *self;
    struct slab_map *map;
    struct memory direct; /* A probe would waste a cache. */
    uint64_t last;        /* The last pool that was found, and the number of its arena. */
    uint32_t arena;
};

/* An arena hands out its pools in order, so a gap between two of them has lost its header. */
static void add_pool(struct walk *walk, uint64_t address, const struct pool_header *pool)
{
    uint64_t bytes = walk->self->pool_bytes, size = block_bytes(pool);
    if (walk->last && pool->arena == walk->arena && address - walk->last > bytes &&
        address - walk->last < POOLS_IN_ARENA / 2 * bytes &&
        memory_pointer(&walk->direct, address - bytes + MIN_POOL_BYTES - WORD))
        fault_log_add(&walk->map->log, "header of a pool", address - bytes);
    walk->last = address;
    walk->arena = pool->arena;
    vec_push(&walk->map->regions, {address, address + bytes});
    if (pool->used)
        slabs_add(walk->map, (struct slab){.pages = {address, address + bytes},
                                           .first = address + sizeof *pool,
                                           .size = size,
                                           .step = ALIGNMENT,
                                           .record = address,
                                           .slots = (uint32_t)((bytes - sizeof *pool) / size)});
}

static void probe_mapping(struct walk *walk, struct range range)
{
    const struct memory *memory = &walk->direct;
    uint32_t bytes = walk->self->pool_bytes;
    struct region region = {0};
    for (uint64_t at = align_up(range.start, bytes); at < range.end;) {
        if (at >= region.end)
            region = memory->region_at ? memory->region_at(memory->self, at)
                                       : (struct region){CONTENT_DATA, range.end};
        struct pool_header pool;
        if (region.content == CONTENT_DATA && read_header(memory, at, bytes, &pool))
            add_pool(walk, at, &pool);
        at = region.content == CONTENT_DATA
                 ? at + bytes
                 : align_up(MAX(MIN(region.end, range.end), at + 1), bytes);
    }
}

/* A dead object has a count of 0. From 3.14 on, it has the link of its list there. */
static bool is_link(uint64_t word)
{
    return !word || (word > UINT32_MAX && word < 1ULL << 47 && word % ALIGNMENT == 0);
}

static bool is_recycled(const struct pymalloc *self, const struct memory *memory,
                        const uint64_t *words, uint64_t size)
{
    enum { MAX_COLLECTOR_FLAGS = 3 };
    bool has_header = size >= WORD * (COLLECTOR_WORDS + OBJECT_WORDS) && !words[0] &&
                      words[1] <= MAX_COLLECTOR_FLAGS;
    const uint64_t *object = has_header ? words + COLLECTOR_WORDS : words;
    if (!object[1] || !is_link(object[0]))
        return false;
    for (size_t i = has_header ? RECYCLED_WITHOUT_HEADER : 0;
         i < (has_header ? COUNT_OF(recycled) : RECYCLED_WITHOUT_HEADER); i++)
        if (object[1] == self->recycled[i])
            return !object[0] || (memory_pointer(memory, object[0] + WORD) == object[1] &&
                                  is_link(memory_pointer(memory, object[0])));
    return false;
}

static void mark_free(const struct pymalloc *self, struct slab_map *map, struct slab *slab,
                      uint64_t *words)
{
    struct pool_header pool;
    if (!read_header(map->memory, slab->record, self->pool_bytes, &pool) ||
        block_bytes(&pool) != slab->size) {
        fault_log_add(&map->log, "header of a pool", slab->record);
        return;
    }
    uint64_t faults = map->log.count, end = slab->first + slab->slots * slab->size;
    for (uint64_t at = slab->record + pool.first_untouched; at < end; at += slab->size)
        slabs_mark(map, slab, slab->record, at, SLOT_VACANT);
    slabs_mark_list(map, slab, slab->record + offsetof(struct pool_header, free), pool.free,
                    SLOT_VACANT);
    if (faults == map->log.count && slab_live(map, slab) != pool.used)
        fault_log_add(&map->log, "count of the blocks in a pool", slab->record);
    if (!memory_read(map->memory, slab->first, words, end - slab->first))
        return;
    for (uint32_t i = 0; i < slab->slots; i++)
        if (bits_has(map->live.at, 64 * slab->first_word + i) &&
            is_recycled(self, map->memory, words + i * slab->size / WORD, slab->size))
            slabs_mark(map, slab, slab->record, slab->first + i * slab->size, SLOT_CACHED);
}

static struct slab_map map_of(const struct heap *heap, const struct memory *memory)
{
    const struct pymalloc *self = (const struct pymalloc *)heap;
    struct slab_map map = {.memory = memory, .log.heap = heap};
    struct walk walk = {.self = self, .map = &map, .direct = memory_shared(memory)};
    vec_each (mapping, &heap->scope->target->mappings.list)
        if (!mapping_is_file(mapping) && is_heap_memory(heap->scope, mapping->range.end - 1))
            probe_mapping(&walk, mapping->range);
    slabs_settle(&map);
    AUTO_FREE uint64_t *words = alloc_zeroed(self->pool_bytes, 1);
    vec_each (slab, &map.slabs)
        mark_free(self, &map, slab, words);
    return map;
}

static void count(const struct heap *heap, const struct memory *memory, struct census *census)
{
    CLEANUP(slabs_free) struct slab_map map = map_of(heap, memory);
    slabs_count(&map, &advice, census);
    const struct usage *total = &census->total;
    vec_push(&census->statistics, {"blocks_in_use", total->live_objects + total->cached_objects});
    vec_push(&census->statistics,
             {"bytes_in_allocated_blocks", total->bytes[STATE_LIVE] + total->bytes[SLAB_CACHED]});
}

static struct place find_address(const struct heap *heap, const struct memory *memory,
                                 uint64_t address, note_vec *notes)
{
    CLEANUP(slabs_free) struct slab_map map = map_of(heap, memory);
    return slabs_find_address(&map, address, notes);
}

/* An object that a thread is just destroying looks dead too, and may still have its elements. */
static void take_inventory(const struct heap *heap, const struct memory *memory,
                           struct inventory *inventory)
{
    CLEANUP(slabs_free) struct slab_map map = map_of(heap, memory);
    slabs_take_inventory(&map, inventory);
    vec_each (slab, &map.slabs) {
        for (uint32_t i = 0, left = slab_cached(&map, slab); left; i++) {
            uint64_t start = slab->first + i * slab->size;
            if (!bits_has(map.cached.at, 64 * slab->first_word + i))
                continue;
            vec_push(&inventory->likely_freed,
                     {start + WORD * (COLLECTOR_WORDS + OBJECT_WORDS), start + slab->size});
            left--;
        }
    }
}

const struct allocator pymalloc_allocator = {
    .name = "pymalloc",
    .terms = &terms,
    .heap_bytes = sizeof(struct pymalloc),
    .find = find,
    .describe = describe,
    .count = count,
    .find_address = find_address,
    .take_inventory = take_inventory,
};
