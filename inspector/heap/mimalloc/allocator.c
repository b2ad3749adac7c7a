/* mimalloc's row of functions. */
#include "heap/mimalloc/allocator.h"

#include "base/text.h"
#include "heap/mimalloc/mimalloc.h"
#include "heap/module_search.h"
#include "heap/slab_census.h"

static const struct census_terms terms = {
    {{"live", "in use", "live objects", MEMORY_LIVE, true},
     {"thread_frees", "thread frees", "freed by another thread than the page's", MEMORY_CACHED,
      true},
     {"free_blocks", "free blocks", "free, in pages that are in use", MEMORY_FREE, true},
     {"padding", "padding", "before and after the blocks of a page", MEMORY_OVERHEAD, true},
     {"unpurged", "not purged", "free slices, not yet given back", MEMORY_FREE, false},
     {"retained", "reserved", "address space only; not resident", MEMORY_UNBACKED, false},
     {"bookkeeping", "metadata", "the allocator's bookkeeping", MEMORY_OVERHEAD, false}},
    .runs = "pages"};

static const struct slab_advice advice = {
    "page", "Lists of frees from other threads",
    "The thread that allocated them takes them back when it next allocates, or calls mi_collect.",
    "MIMALLOC_PURGE_DELAY=0 returns them at once; up to 2.1.1 it is MIMALLOC_DECOMMIT_DELAY."};

static const struct mimalloc *mimalloc_of(const struct heap *heap)
{
    return (const struct mimalloc *)heap;
}

struct option_search {
    struct range module;
    bool is_found;
};

/* Each entry of the table of options has a value, a state, its own index and a name. After 2.0.3
 * it also has an older name. The table is there under any prefix, and needs no file. */
static bool is_table_of_options(struct range module, const uint64_t *words, size_t entry_words)
{
    enum { ENTRIES = 7, MAX_STATE = 2 };
    for (uint64_t i = 0; i < ENTRIES; i++) {
        const uint64_t *entry = words + entry_words * i;
        if (entry[0] >> 32 != i + 1 || (uint32_t)entry[0] > MAX_STATE ||
            !range_has(module, entry[1]))
            return false;
    }
    return true;
}

static bool match_options(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct option_search *search = context;
    search->is_found = is_table_of_options(search->module, words, 4) ||
                       is_table_of_options(search->module, words, 3);
    return !search->is_found;
}

static bool has_options(const struct heap_scope *scope, const struct module *module)
{
    struct option_search search = {module->range, false};
    struct range initialized = module_variables(scope, module);
    const struct elf_segment *segment =
        module->has_header ? elf_header_segment(&module->header, initialized.end - 1 - module->bias)
                           : NULL;
    if (segment)
        initialized.end = module->bias + segment->range.start + segment->stored;
    memory_scan(&scope->target->memory, initialized, match_options, &search);
    return search.is_found;
}

static void find(const struct heap_scope *scope, heap_vec *heaps)
{
    vec_each (module, &scope->modules->list) {
        struct mimalloc self = {
            .heap = {.scope = scope, .module = module->range, .is_proved = true}};
        struct range variables = module_variables(scope, module);
        if (path_is_c_library(module->path) || !has_options(scope, module) ||
            !(mapped_pages_find(&self, variables) || segments_find(&self, variables)))
            continue;
        mimalloc_arenas_find(&self, variables);
        self.heap.anchor = variables.start;
        self.heap.has_census = self.layout;
        heaps_add_copy(heaps, &self.heap, sizeof self);
    }
}

static void describe(const struct heap *heap, struct heap_info *info)
{
    const struct mimalloc *self = mimalloc_of(heap);
    info->version = text_format("%u.x", self->major);
    if (self->layout)
        info->layout = text_format("that of %s", self->layout->releases);
}

static void explain_no_census(const struct heap *heap, struct error *why)
{
    error_set(why, ERROR_OTHER,
              "the pages of the mimalloc %u.x in %s are overwritten, or it is a secure or debug "
              "build, or a release after 3.6 or before 2.0.3; 'heapinspect threads' still works",
              mimalloc_of(heap)->major, path_base(heap_module_path(heap)));
}

static struct slab_map map_of(const struct heap *heap, const struct memory *memory)
{
    const struct mimalloc *self = mimalloc_of(heap);
    struct slab_map map = {.memory = memory, .log.heap = heap};
    mimalloc_arenas_claim(self, &map);
    (self->major == 2 ? segments_walk : mapped_pages_walk)(self, &map);
    return map;
}

static void count(const struct heap *heap, const struct memory *memory, struct census *census)
{
    CLEANUP(slabs_free) struct slab_map map = map_of(heap, memory);
    slabs_count(&map, &advice, census);
}

static struct place find_address(const struct heap *heap, const struct memory *memory,
                                 uint64_t address, note_vec *notes)
{
    CLEANUP(slabs_free) struct slab_map map = map_of(heap, memory);
    return slabs_find_address(&map, address, notes);
}

static void take_inventory(const struct heap *heap, const struct memory *memory,
                           struct inventory *inventory)
{
    CLEANUP(slabs_free) struct slab_map map = map_of(heap, memory);
    slabs_take_inventory(&map, inventory);
}

static bool is_library(const char *path)
{
    return starts_with(path_base(path), "libmimalloc");
}

static bool owns_name(struct frame_judge *judge, const char *function, const char *file)
{
    (void)judge, (void)file;
    return starts_with(function, "mi_") || starts_with(function, "_mi_");
}

static const struct own_frames frames = {.is_library = is_library, .owns_name = owns_name};

const struct allocator mimalloc_allocator = {
    .name = "mimalloc",
    .terms = &terms,
    .heap_bytes = sizeof(struct mimalloc),
    .find = find,
    .describe = describe,
    .explain_no_census = explain_no_census,
    .count = count,
    .find_address = find_address,
    .take_inventory = take_inventory,
    .frames = &frames,
};
