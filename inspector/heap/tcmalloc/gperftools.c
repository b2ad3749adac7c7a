/* The tcmalloc of gperftools, as in 2.10 to 2.18. */
#include "base/ranges.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "heap/module_search.h"
#include "heap/tcmalloc/thread_caches.h"

enum { CLASSES = 128, LARGEST_CLASS = 256 << 10, ADDRESS_BITS = 48 };
/* The size of a CentralFreeList, and the offsets of size_class_, empty_, nonempty_, tc_slots_ and
 * used_slots_ in it. */
enum { CENTRAL_BYTES = 1216, CLASS = 8, EMPTY = 16, NONEMPTY = 64, SLOTS = 128, USED = 1152 };
enum { MAX_TRANSFER_SLOTS = 64, TRANSFER_SLOT_BYTES = 16 };
/* The size of a ThreadCache::FreeList, and the offset of its size_. */
enum { LIST_BYTES = 32, LIST_SIZE = 24 };
enum { MAX_DEPTH = 31, METADATA_CHUNK = 8 << 20 };
enum { IN_USE, ON_NORMAL_LIST, ON_RETURNED_LIST };

static const char *const period_symbols[] = {
    "_ZN61FLAG__namespace_do_not_use_directly_use_DECLARE_int64_instead31FLAGS_tcmalloc_sample_"
    "parameterE",
    "_ZN63FLAG__namespace_do_not_use_directly_use_DECLARE_int64_t_instead31FLAGS_tcmalloc_sample_"
    "parameterE"};
#define PERIOD_VARIABLE "TCMALLOC_SAMPLE_PARAMETER"

struct span_record {
    uint64_t first_page, pages, next, previous;
    uint64_t objects; /* The free ones, or the stack of a sampled object. */
    uint32_t used : 16, size_class : 8, location : 2, is_sampled : 1;
};

static bool read_span(const struct memory *memory, uint64_t address, struct span_record *span)
{
    return memory_read(memory, address, span, sizeof *span) && span->pages &&
           span->pages < 1ULL << 36 && span->first_page < 1ULL << 36 &&
           span->location <= ON_RETURNED_LIST && span->size_class < CLASSES;
}

/* The size that malloc_usable_size gives for a request, or 0 if no class holds it. */
static uint64_t class_size(const struct tcmalloc *self, uint64_t request)
{
    for (size_t class = 1; class < CLASSES; class ++)
        if (self->sizes[class] >= request)
            return self->sizes[class];
    return 0;
}

/* Finding it. */

static bool read_sizes(struct tcmalloc *self, uint64_t address)
{
    size_t class = 1;
    if (memory_read(&self->heap.scope->target->memory, address, self->sizes,
                    CLASSES * sizeof *self->sizes))
        while (class < CLASSES && self->sizes[class] > self->sizes[class - 1])
            class ++;
    self->classes = self->sizes[class - 1] == LARGEST_CLASS ? CLASSES : 0;
    return self->classes;
}

/* The table of sizes starts 0, 8, 16. The central lists know their classes, which are 1, 2, 3... */
static bool match_tables(void *context, uint64_t address, const uint64_t *words)
{
    struct tcmalloc *self = context;
    const struct memory *memory = &self->heap.scope->target->memory;
    if (!self->classes && words[0] == (16ULL << 32 | 8))
        read_sizes(self, address - sizeof(uint32_t));
    if (!self->classes && words[0] == 8ULL << 32 && (uint32_t)words[1] == 16)
        read_sizes(self, address);
    if (!self->central && words[0] == 1 && !words[1] && !words[2] && words[3] && words[4] &&
        memory_pointer(memory, address + CENTRAL_BYTES) == 2 &&
        memory_pointer(memory, address + 2 * CENTRAL_BYTES) == 3)
        self->central = address - CLASS - CENTRAL_BYTES;
    return !self->classes || !self->central;
}

/* Any span on a central list shows where the page map is, and how large a page is. */
static bool find_page_map(struct tcmalloc *self, struct range variables)
{
    static const unsigned shifts[] = {13, 15, 16, 14, 17, 18, 12};
    const struct heap_scope *scope = self->heap.scope;
    const struct memory *memory = &scope->target->memory;
    for (uint64_t list = 2; list < 2 * CLASSES; list++) {
        uint64_t head = self->central + list / 2 * CENTRAL_BYTES + (list % 2 ? EMPTY : NONEMPTY),
                 first = memory_pointer(memory, head + offsetof(struct span_record, next));
        struct span_record span;
        if (!read_span(memory, first, &span) || span.size_class != list / 2)
            continue;
        for (size_t i = 0; i < COUNT_OF(shifts); i++) {
            self->page_map = (struct radix_map){.page_shift = shifts[i],
                                                .leaf_bits = (ADDRESS_BITS - shifts[i] + 1) / 2};
            if (is_heap_memory(scope, span.first_page << shifts[i]) &&
                radix_map_find_root(&self->page_map, scope, variables, span.first_page, first))
                return true;
        }
    }
    return false;
}

/* The head of the sampled spans looks like a span itself, and the first of them points back at it.
 * While the list is empty, it cannot be told from many others. */
static bool match_samples(void *context, uint64_t address, const uint64_t *words)
{
    struct tcmalloc *self = context;
    uint64_t head = address - offsetof(struct span_record, next);
    struct span_record span;
    if (words[1] && is_heap_memory(self->heap.scope, words[0]) &&
        read_span(&self->heap.scope->target->memory, words[0], &span) && span.is_sampled &&
        span.location == IN_USE && span.previous == head)
        self->samples = head;
    return !self->samples;
}

/* A stripped static program does not say where the period is, but it took it from here. */
static uint64_t period_in_environment(const struct target *target)
{
    enum { MAX_ENVIRONMENT = 256 << 10 };
    static const char name[] = "\0" PERIOD_VARIABLE "=";
    const struct mapping *stack = mappings_find(&target->mappings, target->in_first_stack);
    size_t size = stack ? MIN(stack->range.end - target->in_first_stack, MAX_ENVIRONMENT) : 0;
    AUTO_FREE char *text = alloc_zeroed(size + 1, 1);
    const char *found = size && memory_read(&target->memory, stack->range.end - size, text, size)
                            ? memmem(text, size, name, sizeof name - 1)
                            : NULL;
    uint64_t period;
    return found && parse_unsigned(found + sizeof name - 1, 10, &period) ? period : 0;
}

static void find_sampling(struct tcmalloc *self, struct module *module, struct range variables)
{
    const struct heap_scope *scope = self->heap.scope;
    memory_scan(&scope->target->memory, variables, match_samples, self);
    for (size_t i = 0; i < COUNT_OF(period_symbols) && !self->period_variable; i++)
        self->period_variable = module_symbol(scope, module, period_symbols[i]);
    self->period = self->period_variable
                       ? memory_pointer(&scope->target->memory, self->period_variable)
                       : period_in_environment(scope->target);
    bool is_minimal =
        strstr(path_base(module->path), "tcmalloc_minimal") ||
        (module->binary && !elf_file_has_constant(module->binary->file, PERIOD_VARIABLE));
    self->heap.profiling = self->samples  ? PROFILING_ON
                           : is_minimal   ? PROFILING_NOT_BUILT
                           : self->period ? PROFILING_NEVER_ACTIVE
                                          : PROFILING_OFF;
}

static bool find(struct tcmalloc *self, struct module *module)
{
    struct range variables = module_variables(self->heap.scope, module);
    memory_scan(&self->heap.scope->target->memory, variables, match_tables, self);
    if (!self->classes || !self->central)
        return false;
    self->central_stride = CENTRAL_BYTES;
    variables = tcmalloc_variables_near(variables, self->central);
    self->heap.has_census = find_page_map(self, variables);
    thread_caches_find(self, variables);
    find_sampling(self, module, variables);
    return true;
}

/* Each list of a cache knows the size of its objects. */
static bool is_thread_cache(const struct tcmalloc *self, const struct memory *memory,
                            uint64_t address)
{
    uint32_t lists[6][LIST_BYTES / sizeof(uint32_t)];
    bool fits = memory_read(memory, address, lists, sizeof lists);
    for (size_t class = 0; fits && class < COUNT_OF(lists); class ++)
        fits = lists[class][LIST_SIZE / sizeof(uint32_t)] == self->sizes[class];
    return fits;
}

/* Walking it. */

struct walk {
    const struct tcmalloc *self;
    struct slab_map *map;
    range_vec records; /* Pages that hold the allocator's records. */
    uint64_t leaf;
};

static void note_records(struct walk *walk, uint64_t address, uint64_t size)
{
    if (!walk->records.len || !range_has(*vec_last(&walk->records), address) || size > PAGE)
        vec_push(&walk->records, {align_down(address, PAGE), align_up(address + size, PAGE)});
}

/* Only the entries at the ends of a span are kept up to date, so a span counts at its first page.
 */
static uint64_t add_span(void *context, struct radix_entry entry)
{
    struct walk *walk = context;
    const struct tcmalloc *self = walk->self;
    struct slab_map *map = walk->map;
    struct span_record span;
    unsigned shift = self->page_map.page_shift;
    if (entry.leaf != walk->leaf)
        note_records(walk, walk->leaf = entry.leaf, (uint64_t)WORD << self->page_map.leaf_bits);
    /* Spans lie side by side, so an entry that no span before it covers must start one. */
    if (!read_span(map->memory, entry.descriptor, &span) ||
        span.first_page << shift != entry.page) {
        fault_log_add(&map->log, "span", entry.descriptor);
        return 0;
    }
    struct range pages = {entry.page, entry.page + (span.pages << shift)};
    uint64_t sampled =
        span.is_sampled ? class_size(self, memory_pointer(map->memory, span.objects)) : 0;
    if (span.location != IN_USE &&
        mappings_find(&self->heap.scope->target->mappings, pages.end - 1)) {
        ranges_add(&map->regions, pages);
    } else if (!slabs_add(map,
                          span.size_class
                              ? tcmalloc_class_span(self, pages, entry.descriptor, span.size_class)
                              : tcmalloc_single_span(self, pages, entry.descriptor, sampled))) {
        fault_log_add(&map->log, "span", entry.descriptor);
        return 0;
    }
    note_records(walk, entry.descriptor, sizeof span);
    return pages.end;
}

/* Records come in chunks of 8 MiB, of which nothing keeps a list. A stretch between spans that has
 * a record, and is a whole number of chunks, is taken to be such chunks. */
static void add_metadata(struct walk *walk)
{
    struct slab_map *map = walk->map;
    AUTO_VEC range_vec spans = {0};
    vec_append(&spans, map->regions.at, map->regions.len);
    vec_each (slab, &map->slabs)
        ranges_add(&spans, slab->pages);
    ranges_merge(&spans);
    ranges_merge(&walk->records);
    vec_each (record, &walk->records) {
        const struct mapping *mapping =
            mappings_find(&walk->self->heap.scope->target->mappings, record->start);
        if (!mapping)
            continue;
        size_t rank = vec_rank(&spans, start, record->start);
        struct range gap = {
            rank ? MAX(spans.at[rank - 1].end, mapping->range.start) : mapping->range.start,
            rank < spans.len ? MIN(spans.at[rank].start, mapping->range.end) : mapping->range.end};
        bool is_chunks =
            range_has(gap, record->start) && gap.end - gap.start >= METADATA_CHUNK &&
            (gap.end - gap.start) % METADATA_CHUNK <= 2ULL << walk->self->page_map.page_shift;
        vec_push(&map->metadata,
                 is_chunks ? gap
                           : (struct range){record->start, MIN(record->end, mapping->range.end)});
    }
}

static void mark_transfer_caches(const struct tcmalloc *self, struct slab_map *map)
{
    for (uint64_t class = 1, used; class < CLASSES && self->sizes[class]; class ++) {
        uint64_t central = self->central + class * CENTRAL_BYTES;
        if (!memory_uint(map->memory, central + USED, sizeof(uint32_t), &used) ||
            used > MAX_TRANSFER_SLOTS) {
            fault_log_add(&map->log, "transfer cache", central);
            continue;
        }
        for (uint64_t slot = central + SLOTS; used--; slot += TRANSFER_SLOT_BYTES)
            slabs_mark_list(map, NULL, slot, memory_pointer(map->memory, slot), SLOT_SHARED);
    }
}

/* A span counts the objects that it has given out. A list that was cut short lacks some. */
static void mark_span(struct slab_map *map, struct slab *slab)
{
    struct span_record span;
    uint64_t faults = map->log.count;
    if (slab->is_single || !read_span(map->memory, slab->record, &span))
        return;
    slabs_mark_list(map, slab, slab->record + offsetof(struct span_record, objects), span.objects,
                    SLOT_VACANT);
    if (faults == map->log.count && slab_live(map, slab) != span.used)
        fault_log_add(&map->log, "list of the free objects in the span", slab->pages.start);
}

static void walk_heap(const struct tcmalloc *self, struct slab_map *map)
{
    struct walk walk = {.self = self, .map = map};
    AUTO_VEC u64_vec caches = thread_caches_list(self, map->memory);
    if (!radix_map_each(self->page_map, self->heap.scope, map->memory, add_span, &walk))
        fault_log_add(&map->log, "page map", self->page_map.root);
    vec_each (cache, &caches)
        note_records(&walk, *cache, CLASSES * LIST_BYTES + 1);
    add_metadata(&walk);
    vec_free(&walk.records);
    vec_push(&map->tables, {self->central, self->central + CLASSES * CENTRAL_BYTES});
    slabs_settle(map);
    vec_each (slab, &map->slabs)
        mark_span(map, slab);
    mark_transfer_caches(self, map);
    thread_caches_mark(self, &caches, map);
}

static bool each_sample(const struct tcmalloc *self, const struct memory *memory, uint64_t list,
                        sample_visitor *visit, void *context)
{
    struct span_record span = {
        .next = memory_pointer(memory, list + offsetof(struct span_record, next))};
    /* Each span must point back at the one before it, so no list can be a circle without its head.
     */
    for (uint64_t at = span.next, previous = list; at != list; previous = at, at = span.next) {
        uint64_t trace[2 + MAX_DEPTH];
        if (!read_span(memory, at, &span) || !span.is_sampled || span.previous != previous ||
            !memory_read(memory, span.objects, trace, sizeof trace) || trace[1] > MAX_DEPTH ||
            trace[0] > span.pages << self->page_map.page_shift)
            return false;
        uint64_t size = class_size(self, trace[0]);
        struct tcmalloc_sample sample = {.address = span.first_page << self->page_map.page_shift,
                                         .requested = trace[0],
                                         .allocated =
                                             size ? size : span.pages << self->page_map.page_shift,
                                         .depth = trace[1]};
        memcpy(sample.frames, trace + 2, sample.depth * WORD);
        visit(context, &sample);
    }
    return true;
}

static char *how_to_sample(const struct tcmalloc *self)
{
    return text_format("%s it with " PERIOD_VARIABLE "=524288",
                       self->heap.profiling != PROFILING_NOT_BUILT ? "start"
                       : strstr(heap_module_path(&self->heap), "tcmalloc")
                           ? "load libtcmalloc.so.4 in its place, and start"
                           : "link it with libtcmalloc in its place, and start");
}

const struct tcmalloc_family gperftools_family = {.name = "gperftools",
                                                  .releases = "gperftools 2.10 to 2.18",
                                                  .find = find,
                                                  .walk = walk_heap,
                                                  .each_sample = each_sample,
                                                  .how_to_sample = how_to_sample,
                                                  .list_bytes = LIST_BYTES,
                                                  .is_thread_cache = is_thread_cache};
