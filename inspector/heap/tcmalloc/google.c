/* Google's tcmalloc, as of March 2024, which MongoDB 8 has. */
#include "base/ranges.h"
#include "base/text.h"
#include "base/units.h"
#include "heap/module_search.h"
#include "heap/tcmalloc/google_samples.h"
#include "heap/tcmalloc/thread_caches.h"

/* A leaf of the page map has a class for each page, and then a pointer for each. */
enum { LEAF_BITS = 15, LEAF_OFFSET = 1 << LEAF_BITS };
/* The size of a ThreadCache::FreeList, and the offset of its max_length_. */
enum { LIST_BYTES = 24, LIST_MAX_LENGTH = 16 };
enum { MAX_TRANSFER_BYTES = 2048, MAX_SPAN_CACHE = 12, LIST_END = 0xffff, INDEX_UNIT = 8 };
enum { MIN_SLAB_SHIFT = 12, MAX_SLAB_SHIFT = 19, MAX_CPUS = 4096 };

/* The middle of a transfer cache, and the start of the central list that follows it. */
struct transfer_cache {
    uint32_t used, capacity;
    uint64_t slots;
    uint64_t lock, size_class, size, objects_in_span;
};

struct span_record {
    uint64_t next, previous;
    uint16_t embedded; /* How many indexes the first object on the list has. */
    uint16_t list, used;
    uint8_t cached; /* How many indexes are in `cache`. */
    uint8_t : 4, location : 2, is_sampled : 1;
    uint64_t first_page, pages;
    union {
        uint64_t bitmap, sample;
        uint16_t cache[MAX_SPAN_CACHE];
    };
};

struct cpu_slabs {
    uint64_t classes;
    uint64_t slabs; /* Its low byte is the logarithm of the size of one processor's slab. */
    uint64_t unused[2];
    uint64_t begins;
};

/* Only the first word of `cache` is certain to be there. */
static bool read_span(const struct memory *memory, uint64_t address, struct span_record *span)
{
    *span = (struct span_record){0};
    return google_is_metadata(address) &&
           (memory_read(memory, address, span, sizeof *span) ||
            memory_read(memory, address, span, offsetof(struct span_record, cache) + WORD)) &&
           span->pages && span->pages < 1ULL << 36 && span->first_page < 1ULL << 36;
}

/* Finding it. */

static bool read_transfer_cache(const struct tcmalloc *self, const struct memory *memory,
                                uint64_t class, struct transfer_cache *cache)
{
    return memory_read(memory, self->central + class * self->central_stride, cache,
                       sizeof *cache) &&
           cache->size_class == class && cache->size <= UINT32_MAX;
}

/* The first two classes have objects of 8 and 16 bytes, which fill one page. */
static bool match_transfer_caches(void *context, uint64_t address, const uint64_t *words)
{
    struct tcmalloc *self = context;
    const struct memory *memory = &self->heap.scope->target->memory;
    uint64_t page = 8 * words[2], first = address - offsetof(struct transfer_cache, size_class);
    struct transfer_cache cache;
    if (words[0] != 1 || words[1] != 8 || page < PAGE || page > 1 << 18 || page & (page - 1))
        return true;
    for (uint64_t stride = 64; stride <= MAX_TRANSFER_BYTES; stride += 64) {
        self->central_stride = stride;
        self->central = first - stride;
        if (read_transfer_cache(self, memory, 2, &cache) && cache.size == 16 &&
            cache.objects_in_span == page / 16) {
            self->page_map =
                (struct radix_map){0, (unsigned)__builtin_ctzll(page), LEAF_BITS, LEAF_OFFSET};
            return false;
        }
    }
    self->central = 0;
    return true;
}

struct map_search {
    struct tcmalloc *self;
    struct range variables;
    int tries_left;
};

/* A central list points at its spans, and any of them shows where the page map is. */
static bool match_span(void *context, uint64_t address, const uint64_t *words)
{
    struct map_search *search = context;
    struct tcmalloc *self = search->self;
    const struct heap_scope *scope = self->heap.scope;
    struct span_record span;
    if (!read_span(&scope->target->memory, words[0], &span) || span.previous != address ||
        !is_heap_memory(scope, span.first_page << self->page_map.page_shift))
        return true;
    return !radix_map_find_root(&self->page_map, scope, search->variables, span.first_page,
                                words[0]) &&
           --search->tries_left;
}

static bool match_cpu_slabs(void *context, uint64_t address, const uint64_t *words)
{
    struct tcmalloc *self = context;
    const struct cpu_slabs *slabs = (const struct cpu_slabs *)words;
    uint8_t shift = (uint8_t)slabs->slabs;
    if (slabs->classes == self->classes && google_is_metadata(slabs->slabs) &&
        shift >= MIN_SLAB_SHIFT && shift <= MAX_SLAB_SHIFT && google_is_metadata(slabs->begins))
        self->cpu_slabs = address;
    return !self->cpu_slabs;
}

static bool find(struct tcmalloc *self, struct module *module)
{
    const struct memory *memory = &self->heap.scope->target->memory;
    struct range all = module_variables(self->heap.scope, module);
    memory_scan(memory, all, match_transfer_caches, self);
    struct range variables = self->central ? tcmalloc_variables_near(all, self->central) : all;
    google_find_sampling(self, module, variables);
    if (!self->central)
        return self->samples;
    struct transfer_cache cache;
    for (self->classes = 1;
         self->classes < MAX_CLASSES && read_transfer_cache(self, memory, self->classes, &cache);)
        self->sizes[self->classes++] = (uint32_t)cache.size;
    memory_scan(memory,
                (struct range){self->central, self->central + self->classes * self->central_stride},
                match_span, &(struct map_search){self, variables, 3});
    memory_scan(memory, all, match_cpu_slabs, self);
    thread_caches_find(self, variables);
    /* Objects in caches that were not found would pass for live ones. */
    self->heap.has_census = self->page_map.root && self->classes < MAX_CLASSES &&
                            (self->cpu_slabs || self->cache_roots[0]);
    return true;
}

/* A list may hold one object at first, and the list of a class that is not used stays so. */
static bool is_thread_cache(const struct tcmalloc *self, const struct memory *memory,
                            uint64_t address)
{
    uint32_t lists[MAX_CLASSES][LIST_BYTES / sizeof(uint32_t)];
    bool fits = google_is_metadata(address) &&
                memory_read(memory, address, lists, (size_t)self->classes * LIST_BYTES);
    for (size_t class = 0; fits && class < self->classes; class ++) {
        uint32_t max_length = lists[class][LIST_MAX_LENGTH / sizeof(uint32_t)];
        fits = self->sizes[class] ? max_length && max_length <= UINT16_MAX
                                  : max_length == 1 && !lists[class][0];
    }
    return fits;
}

/* Walking it. */

struct walk {
    const struct tcmalloc *self;
    struct slab_map *map;
    word_vec proxies;
};

/* Each kind of memory has a region at a random address, so no mapping is shared with others. */
static void claim_mapping(const struct walk *walk, range_vec *ranges, uint64_t address)
{
    const struct mapping *mapping =
        mappings_find(&walk->self->heap.scope->target->mappings, address);
    if (mapping && (!ranges->len || vec_last(ranges)->start != mapping->range.start))
        vec_push(ranges, mapping->range);
}

static uint64_t add_span(void *context, struct radix_entry entry)
{
    struct walk *walk = context;
    const struct tcmalloc *self = walk->self;
    struct slab_map *map = walk->map;
    unsigned shift = self->page_map.page_shift;
    struct span_record span;
    uint64_t class, proxy = 0;
    claim_mapping(walk, &map->regions, entry.page);
    claim_mapping(walk, &map->metadata, entry.leaf);
    /* The entries for the later pages of a freed span stay as they were. */
    if (!read_span(map->memory, entry.descriptor, &span) ||
        span.first_page << shift != entry.page || span.location)
        return 0;
    claim_mapping(walk, &map->metadata, entry.descriptor);
    struct range pages = {entry.page, entry.page + (span.pages << shift)};
    struct tcmalloc_sample sample = {0};
    if (span.is_sampled && !google_read_sample(self, map->memory, span.sample, &sample, &proxy))
        sample.allocated = 0;
    if (!memory_uint(map->memory, entry.leaf + span.first_page % LEAF_OFFSET, 1, &class) ||
        class >= self->classes ||
        !slabs_add(map,
                   class ? tcmalloc_class_span(self, pages, entry.descriptor, (unsigned)class)
                         : tcmalloc_single_span(self, pages, entry.descriptor, sample.allocated))) {
        fault_log_add(&map->log, "span", entry.descriptor);
        return 0;
    }
    if (proxy)
        vec_push(&walk->proxies, {span.sample, proxy});
    return pages.end;
}

static bool mark_index(struct slab_map *map, struct slab *slab, uint64_t link, uint16_t index)
{
    return slabs_mark(map, slab, link, slab->first + INDEX_UNIT * (uint64_t)index, SLOT_VACANT);
}

/* A free object on the list starts with the index of the next, and is full of the indexes of
 * others. Only the first may have room left. */
static void mark_listed(struct slab_map *map, struct slab *slab, const struct span_record *span)
{
    for (size_t i = 0; i < MIN(span->cached, MAX_SPAN_CACHE); i++)
        mark_index(map, slab, slab->record, span->cache[i]);
    uint64_t link = slab->record, count = span->embedded, room = slab->size / sizeof(uint16_t);
    AUTO_FREE uint16_t *indexes = alloc_zeroed(room, sizeof *indexes);
    for (uint16_t host = span->list; host != LIST_END && mark_index(map, slab, link, host);
         host = indexes[0], count = room - 1) {
        link = slab->first + INDEX_UNIT * (uint64_t)host;
        if (count >= room || !memory_read(map->memory, link, indexes, slab->size))
            return;
        for (size_t i = 1; i <= count; i++)
            if (!mark_index(map, slab, link + i * sizeof *indexes, indexes[i]))
                return;
    }
}

/* A span of a class that has one object in each keeps no count and no list. */
static void mark_span(const struct tcmalloc *self, struct slab_map *map, struct slab *slab)
{
    struct span_record span;
    uint64_t faults = map->log.count;
    if (slab->slots == 1 || !read_span(map->memory, slab->record, &span))
        return;
    if (slab->size < 1ULL << self->page_map.page_shift >> 6)
        mark_listed(map, slab, &span);
    else
        for (uint64_t bits = span.bitmap; bits; bits &= bits - 1)
            slabs_mark(map, slab, slab->record,
                       slab->first + slab->size * (uint64_t)__builtin_ctzll(bits), SLOT_VACANT);
    if (faults == map->log.count && slab_live(map, slab) != span.used)
        fault_log_add(&map->log, "list of the free objects in the span", slab->pages.start);
}

static void mark_array(struct slab_map *map, uint64_t array, uint64_t count, enum slot_use use)
{
    for (uint64_t at = array; at < array + WORD * count; at += WORD)
        if (!slabs_mark(map, NULL, at, memory_pointer(map->memory, at), use))
            return;
}

static void mark_transfer_caches(const struct tcmalloc *self, struct slab_map *map)
{
    struct transfer_cache cache;
    for (uint64_t class = 1; class < self->classes; class ++) {
        if (read_transfer_cache(self, map->memory, class, &cache) && cache.used <= cache.capacity)
            mark_array(map, cache.slots, cache.used, SLOT_SHARED);
        else
            fault_log_add(&map->log, "transfer cache",
                          self->central + class * self->central_stride);
    }
}

/* A processor's slab has a header for each class, and then an array for each. A word that points at
 * itself, with the low bit set, comes before the first array once the processor has been used. Its
 * address shows that the slab is one, so the number of processors need not be known. */
static void mark_cpu_caches(const struct tcmalloc *self, struct slab_map *map)
{
    struct cpu_slabs record;
    uint16_t begins[MAX_CLASSES], headers[MAX_CLASSES][2];
    if (!memory_read(map->memory, self->cpu_slabs, &record, sizeof record) ||
        !memory_read(map->memory, record.begins, begins, self->classes * sizeof *begins) ||
        (uint8_t)record.slabs > MAX_SLAB_SHIFT) {
        fault_log_add(&map->log, "per-CPU cache", self->cpu_slabs);
        return;
    }
    uint64_t first = align_down(record.slabs, 256), size = 1ULL << (uint8_t)record.slabs;
    for (uint64_t slab = first;
         slab < first + MAX_CPUS * size &&
         memory_read(map->memory, slab, headers, self->classes * sizeof *headers);
         slab += size) {
        uint64_t mark = slab + WORD * (begins[1] - 1ULL), word = memory_pointer(map->memory, mark);
        if (word != (mark | 1) && (word || headers[1][0]))
            return;
        for (size_t class = 1; word && class < self->classes; class ++)
            if (headers[class][0] > begins[class])
                mark_array(map, slab + WORD * (uint64_t)begins[class],
                           headers[class][0] - begins[class], SLOT_CACHED);
    }
}

static void walk_heap(const struct tcmalloc *self, struct slab_map *map)
{
    struct walk walk = {.self = self, .map = map};
    AUTO_VEC u64_vec caches = thread_caches_list(self, map->memory);
    if (!radix_map_each(self->page_map, self->heap.scope, map->memory, add_span, &walk))
        fault_log_add(&map->log, "page map", self->page_map.root);
    if (self->cpu_slabs)
        claim_mapping(
            &walk, &map->metadata,
            memory_pointer(map->memory, self->cpu_slabs + offsetof(struct cpu_slabs, slabs)));
    slabs_settle(map);
    vec_each (slab, &map->slabs)
        mark_span(self, map, slab);
    mark_transfer_caches(self, map);
    thread_caches_mark(self, &caches, map);
    if (self->cpu_slabs)
        mark_cpu_caches(self, map);
    vec_each (proxy, &walk.proxies)
        slabs_mark(map, NULL, proxy->address, proxy->value, SLOT_OWN);
    vec_free(&walk.proxies);
}

static char *how_to_sample(const struct tcmalloc *self)
{
    if (starts_with(path_base(heap_module_path(&self->heap)), "mongo"))
        return text_copy("start it with --setParameter heapProfilingSampleIntervalBytes=2097152");
    return text_copy("have it call tcmalloc::MallocExtension::SetProfileSamplingInterval(2097152), "
                     "and take out any call that sets 0");
}

const struct tcmalloc_family google_family = {.name = "Google's",
                                              .releases = "those of early 2024, as in MongoDB 8",
                                              .find = find,
                                              .walk = walk_heap,
                                              .each_sample = google_each_sample,
                                              .how_to_sample = how_to_sample,
                                              .list_bytes = LIST_BYTES,
                                              .is_thread_cache = is_thread_cache};
