#include "heap/glibc/lists.h"

#include "base/sort.h"
#include "base/units.h"
#include "heap/thread_storage.h"

enum { LINK_SHIFT = 12, LINKS_THAT_PROVE = 16, SMALL_BINS = 64, MAX_LISTED = 1 << 28 };
enum { STACK_BYTES_SEARCHED = 512, MAX_TLS_SEARCHED = 1 << 20 };

#define MAX_BREAK_BYTES (1ULL << 40)

struct lister {
    struct walk *walk;
    struct map seen;
};

/* 0 unless a chunk of an arena may start there. */
static uint64_t size_at(const struct memory *memory, uint64_t chunk)
{
    uint64_t header = chunk % CHUNK_UNIT ? 0 : memory_pointer(memory, chunk + WORD),
             size = chunk_size(header);
    return size >= MIN_CHUNK_SIZE && size % CHUNK_UNIT == 0 && !(header & IS_MAPPED) &&
                   size < ADDRESS_LIMIT
               ? size
               : 0;
}

/* From 2.43 on, the large bins of a cache take mapped chunks too. */
static bool is_of_bin(const struct memory *memory, uint64_t chunk, size_t bin)
{
    if (bin < SMALL_BINS)
        return size_at(memory, chunk) == MIN_CHUNK_SIZE + bin * CHUNK_UNIT;
    uint64_t header = chunk % CHUNK_UNIT ? 0 : memory_pointer(memory, chunk + WORD);
    return chunk_size(header) >= MIN_CHUNK_SIZE + SMALL_BINS * CHUNK_UNIT &&
           chunk_size(header) % CHUNK_UNIT == 0 && header < ADDRESS_LIMIT;
}

struct list {
    uint64_t place; /* of its head */
    uint64_t bias;  /* a cache's links point past the header */
    size_t bin;
    const char *name;
    const struct arena *arena;
};

/* From 2.32 on, a link is mixed with its own address. */
static uint64_t next_link(const struct memory *memory, uint64_t place, bool is_mixed)
{
    return memory_pointer(memory, place) ^ (is_mixed ? place >> LINK_SHIFT : 0);
}

/* Read the wrong way, a link may lead to a chunk by chance, but not many in a row. */
static unsigned count_sound_links(const struct memory *memory, struct list list, bool is_mixed)
{
    uint64_t link = memory_pointer(memory, list.place);
    unsigned count = 0;
    for (; link && count < LINKS_THAT_PROVE && is_of_bin(memory, link - list.bias, list.bin);
         count++)
        link = next_link(memory, link - list.bias + CHUNK_HEADER, is_mixed);
    return link ? count : LINKS_THAT_PROVE;
}

static void follow_list(struct lister *self, struct list list, u64_vec *chunks)
{
    const struct memory *memory = self->walk->memory;
    uint64_t before = list.place;
    bool is_mixed = count_sound_links(memory, list, true) >= count_sound_links(memory, list, false);
    for (uint64_t link = memory_pointer(memory, list.place); link && self->seen.len < MAX_LISTED;) {
        uint64_t chunk = link - list.bias, place = chunk + CHUNK_HEADER;
        bool is_sound = is_of_bin(memory, chunk, list.bin);
        if (!is_sound || !map_add(&self->seen, chunk)) {
            self->walk->is_unbounded = true;
            /* A link that leads nowhere is no address to print: it is what the program wrote. */
            bool is_in_heap = is_sound || (chunk % CHUNK_UNIT == 0 &&
                                           memory_uint(memory, chunk, 1, &(uint64_t){0}));
            walk_fault(self->walk, list.arena, chunk,
                       "%s is damaged at 0x%llx, %s; the freed objects after that count as live",
                       list.name, (unsigned long long)(is_in_heap ? place : before),
                       is_sound     ? "an object that was freed twice"
                       : is_in_heap ? "whose header was overwritten"
                                    : "likely by a write to an object that was freed");
            return;
        }
        vec_push(chunks, chunk);
        link = next_link(memory, before = place, is_mixed);
    }
}

struct cache {
    uint64_t chunk, heads;
    size_t bins, sound, unsound;
};

/* A cache has a count for each bin, and then their heads. It may have been given a unit too many.
 */
static const struct {
    unsigned size, count_bytes, bins;
} shapes[] = {{0x250, 1, 64}, {0x290, 2, 64}, {0x300, 2, 76}, {0x310, 2, 76}};

bool lists_may_be_cache(uint64_t size)
{
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (size - shapes[i].size <= CHUNK_UNIT)
            return true;
    return false;
}

static bool read_cache(const struct memory *memory, uint64_t address, struct cache *cache)
{
    uint64_t size = size_at(memory, address - CHUNK_HEADER);
    *cache = (struct cache){.chunk = address - CHUNK_HEADER};
    for (size_t i = 0; i < COUNT_OF(shapes) && !cache->bins; i++) {
        cache->heads = address + (uint64_t)shapes[i].count_bytes * shapes[i].bins;
        cache->bins = size - shapes[i].size <= CHUNK_UNIT ? shapes[i].bins : 0;
    }
    for (size_t bin = 0; bin < cache->bins; bin++) {
        uint64_t head = memory_pointer(memory, cache->heads + WORD * bin);
        if (head)
            ++*(is_of_bin(memory, head - CHUNK_HEADER, bin) ? &cache->sound : &cache->unsound);
    }
    return cache->bins;
}

/* A thread has a cache for each copy of the library, in a heap of that copy's. */
static bool is_of_this_copy(const struct walk *walk, uint64_t chunk)
{
    const struct glibc *glibc = walk->glibc;
    if (glibc->copies < 2 || !walk->arenas.len)
        return true;
    if (!(memory_pointer(walk->memory, chunk + WORD) & IS_OF_THREAD_ARENA))
        return walk->arenas.at->is_contiguous == (chunk - glibc->foreign_break < MAX_BREAK_BYTES);
    vec_each (arena, &walk->arenas)
        if (memory_pointer(walk->memory, align_down(chunk, 1ULL << USUAL_HEAP_SHIFT)) ==
            arena->address)
            return true;
    return false;
}

struct cache_search {
    const struct walk *walk;
    bool is_surely_ours; /* the words are the C library's alone */
    struct cache best;
};

static bool consider(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct cache_search *search = context;
    struct cache cache;
    if (read_cache(search->walk->memory, words[0], &cache) &&
        is_of_this_copy(search->walk, cache.chunk) && cache.sound >= search->best.sound &&
        (cache.unsound <= cache.sound || search->is_surely_ours))
        search->best = cache;
    return true;
}

/* A thread that ends lets go of its cache before it empties it. */
static void check_ending(struct lister *self, const struct thread *thread)
{
    struct walk *walk = self->walk;
    struct cache_search search = {.walk = walk};
    for (size_t i = 0; thread->has_registers && i < MAX_REGISTERS; i++)
        consider(&search, 0, &thread->registers[i]);
    if (thread->has_registers)
        memory_scan(walk->memory,
                    (struct range){thread->in_stack, thread->in_stack + STACK_BYTES_SEARCHED},
                    consider, &search);
    if (search.best.sound && !search.best.unsound && !sorted_has(&walk->caches, search.best.chunk))
        walk_fault(walk, NULL, search.best.chunk,
                   "thread %d was ending, so freed objects in its cache count as live",
                   thread->tid);
}

static struct list list_of_bin(const struct cache *cache, size_t bin)
{
    return (struct list){cache->heads + WORD * bin, CHUNK_HEADER, bin, "a thread's cache", NULL};
}

static void follow_cache(struct lister *self, const struct cache *cache)
{
    if (!cache->bins || !map_add(&self->seen, cache->chunk))
        return;
    vec_push(&self->walk->caches, cache->chunk);
    for (size_t bin = 0; bin < cache->bins; bin++)
        follow_list(self, list_of_bin(cache, bin), &self->walk->cached);
}

/* False if the thread's TLS cannot be read. A thread without a cache has one without bins. */
static bool find_cache(const struct walk *walk, struct tls_place place, const struct thread *thread,
                       struct cache *cache)
{
    const struct heap *heap = &walk->glibc->heap;
    const struct target *target = heap->scope->target;
    const struct module *module = modules_find(heap->scope->modules, heap->module.start);
    uint64_t block = thread_tls_block(target, walk->memory, thread, place);
    struct range range =
        block && module
            ? (struct range){block, block + MIN(module->header.tls.end - module->header.tls.start,
                                                MAX_TLS_SEARCHED)}
            : target_thread_storage(target, thread);
    struct cache_search search = {.walk = walk,
                                  .is_surely_ours = block && module && !module->is_main};
    bool is_read = range.end && !thread_memory_is_blank(walk->memory, thread) &&
                   memory_scan(walk->memory, range, consider, &search);
    *cache = search.best;
    return is_read;
}

/* No thread vouches for this cache, so every list has to be sound, and agree with its count. */
static bool is_cache_by_shape(const struct memory *memory, const struct cache *cache)
{
    size_t count_bytes = (cache->heads - cache->chunk - CHUNK_HEADER) / MAX(cache->bins, 1);
    for (size_t bin = 0; bin < cache->bins; bin++) {
        struct list list = list_of_bin(cache, bin);
        uint64_t count;
        /* With more bins, a count is that of the free places. */
        if (!memory_uint(memory, cache->chunk + CHUNK_HEADER + bin * count_bytes, count_bytes,
                         &count) ||
            (cache->bins == SMALL_BINS && !count != !memory_pointer(memory, list.place)) ||
            (count_sound_links(memory, list, true) < LINKS_THAT_PROVE &&
             (cache->bins > SMALL_BINS ||
              count_sound_links(memory, list, false) < LINKS_THAT_PROVE)))
            return false;
    }
    return cache->sound && !cache->unsound;
}

/* A thread that ends gives up its cache. Those that a fork left behind never did. */
static void read_vanished_caches(struct lister *self, struct tls_place place)
{
    const struct walk *walk = self->walk;
    struct cache cache;
    vec_each (pointer, &walk->glibc->heap.scope->target->vanished)
        if (find_cache(walk, place, &(struct thread){.thread_pointer = *pointer}, &cache) &&
            !cache.unsound)
            follow_cache(self, &cache);
    vec_each (chunk, &walk->like_caches)
        if (read_cache(walk->memory, *chunk + CHUNK_HEADER, &cache) &&
            is_cache_by_shape(walk->memory, &cache))
            follow_cache(self, &cache);
}

static void read_caches(struct lister *self)
{
    struct walk *walk = self->walk;
    const struct heap *heap = &walk->glibc->heap;
    const struct target *target = heap->scope->target;
    const struct module *module = modules_find(heap->scope->modules, heap->module.start);
    struct tls_place place =
        module ? storage_of_module(heap->scope, walk->memory, module) : (struct tls_place){0};
    AUTO_VEC u32_vec without = {0};
    for (uint32_t i = 0; i < target->threads.len; i++) {
        const struct thread *thread = &target->threads.at[i];
        struct cache cache;
        if (!find_cache(walk, place, thread, &cache))
            walk_fault(
                walk, NULL, thread->thread_pointer,
                "the cache of thread %d cannot be found, so freed objects in it count as live",
                thread->tid);
        if (!cache.bins)
            vec_push(&without, i);
        follow_cache(self, &cache);
    }
    read_vanished_caches(self, place);
    sort_unique(&walk->caches);
    vec_each (index, &without)
        check_ending(self, &target->threads.at[*index]);
    if (!target->threads.len)
        walk_fault(walk, NULL, 0,
                   "the core lists no threads, so freed objects in their caches count as live; "
                   "copy it again");
}

void lists_read(struct walk *walk)
{
    struct lister self = {.walk = walk};
    if (!walk->glibc->has_no_caches)
        read_caches(&self);
    vec_each (arena, &walk->arenas)
        for (size_t bin = 0; walk->glibc->bins_offset == BINS_WITH_FAST_BINS && bin < FAST_BINS;
             bin++)
            follow_list(&self,
                        (struct list){arena->address + FAST_BINS_OFFSET + WORD * bin, 0, bin,
                                      "a fast bin", arena},
                        &walk->fast);
    sort_unique(&walk->cached);
    sort_unique(&walk->fast);
    map_free(&self.seen);
}

void lists_check_bins(struct walk *walk, const struct arena *arena)
{
    size_t listed = 0;
    sort_unique(&walk->free);
    for (size_t bin = 0; bin < BINS; bin++) {
        uint64_t head = arena->address + walk->glibc->bins_offset + bin * BIN_BYTES - CHUNK_HEADER,
                 before = head;
        for (uint64_t chunk; (chunk = memory_pointer(walk->memory, before + CHUNK_HEADER)) != head;
             before = chunk) {
            bool is_free = sorted_has(&walk->free, chunk);
            if (is_free && listed++ < walk->free.len &&
                memory_pointer(walk->memory, chunk + CHUNK_HEADER + WORD) == before)
                continue;
            walk_fault(walk, arena, chunk,
                       "a list of free chunks in arena %u is damaged at 0x%llx, likely by a write "
                       "to an object that was freed, or by a wrong size in a header near it",
                       arena->number,
                       (unsigned long long)(is_free ? chunk : before) + CHUNK_HEADER);
            return;
        }
    }
    if (listed != walk->free.len)
        walk_fault(walk, arena, arena->address, "arena %u has %zu free chunks, but lists %zu",
                   arena->number, walk->free.len, listed);
}
