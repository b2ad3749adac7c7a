/* tcmalloc's row of functions. */
#include "heap/tcmalloc/allocator.h"

#include "base/text.h"
#include "heap/module_search.h"
#include "heap/slab_census.h"
#include "heap/tcmalloc/profiler.h"
#include "heap/tcmalloc/tcmalloc.h"

/* The root of the smallest page map, which is that of gperftools with pages of 256 KiB. */
enum { MIN_VARIABLE_BYTES = 256 << 10 };

static const struct census_terms terms = {
    {{"live", "in use", "live objects", MEMORY_LIVE, true},
     {"thread_caches", "thread cache", "freed, but kept for a thread or a CPU", MEMORY_CACHED,
      true},
     {"central_cache", "central cache", "free, in spans that have live objects", MEMORY_FREE, true},
     {"padding", "padding", "the ends of spans, and the pages of sampled objects", MEMORY_OVERHEAD,
      true},
     {"page_heap", "page heap", "free pages, not yet released", MEMORY_FREE, false},
     {"retained", "unmapped", "address space only; not resident", MEMORY_UNBACKED, false},
     {"bookkeeping", "metadata", "the allocator's bookkeeping", MEMORY_OVERHEAD, false},
     {"transfer_cache", "transfer cache", "freed, and on the way between threads", MEMORY_CACHED,
      true}},
    .runs = "spans"};

static const struct slab_advice for_gperftools = {
    "span", "Thread and transfer caches",
    "A lower TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES holds less.",
    "TCMALLOC_RELEASE_RATE=10 returns them sooner, and MallocExtension::ReleaseFreeMemory at "
    "once."};
static const struct slab_advice for_google = {
    "span", "Thread, CPU and transfer caches",
    "A lower MallocExtension::SetMaxPerCpuCacheSize holds less.",
    "MallocExtension::SetBackgroundReleaseRate returns them; MongoDB calls it "
    "tcmallocReleaseRate."};

/* To search a module reads all its variables, so its file is asked first. */
static bool may_have_it(const struct heap_scope *scope, struct module *module)
{
    struct range variables = module_variables(scope, module);
    if (variables.end - variables.start < MIN_VARIABLE_BYTES)
        return false;
    const struct binary *binary = binary_cache_match(scope->binaries, scope->modules, module, NULL);
    return !binary || !binary->file->has_code || elf_file_has_constant(binary->file, "tcmalloc");
}

static void find(const struct heap_scope *scope, heap_vec *heaps)
{
    static const struct tcmalloc_family *const families[] = {&gperftools_family, &google_family};
    vec_each (module, &scope->modules->list) {
        bool is_wanted = may_have_it(scope, module);
        for (size_t i = 0; is_wanted && i < COUNT_OF(families); i++) {
            struct tcmalloc self = {.heap = {.scope = scope, .module = module->range},
                                    .family = families[i]};
            if (!families[i]->find(&self, module))
                continue;
            self.heap.anchor = self.central ? self.central : self.samples;
            self.heap.is_proved = self.heap.profiling != PROFILING_NEVER_ACTIVE;
            heaps_add_copy(heaps, &self.heap, sizeof self);
            is_wanted = false;
        }
    }
}

static void describe(const struct heap *heap, struct heap_info *info)
{
    const struct tcmalloc *self = tcmalloc_of(heap);
    info->version = text_copy(self->family->name);
    if (!heap->has_census)
        return;
    info->layout = text_format("pages of %s, and caches for each %s",
                               human_bytes((double)(1ULL << self->page_map.page_shift)).text,
                               self->cpu_slabs ? "CPU" : "thread");
    vec_push(&info->roots, {text_copy("pagemap"), self->page_map.root});
    vec_push(&info->roots, {text_copy("samples"), self->samples});
}

static void explain_no_census(const struct heap *heap, struct error *why)
{
    const struct tcmalloc_family *family = tcmalloc_of(heap)->family;
    error_set(
        why, ERROR_OTHER,
        "the spans of the tcmalloc in %s (%s) are overwritten, or are of another release than "
        "%s; 'heapinspect threads' still works%s",
        path_base(heap_module_path(heap)), family->name, family->releases,
        heap->profiling == PROFILING_ON ? ", and so does its profile" : "");
}

static struct slab_map map_of(const struct heap *heap, const struct memory *memory)
{
    struct slab_map map = {.memory = memory, .log.heap = heap};
    tcmalloc_of(heap)->family->walk(tcmalloc_of(heap), &map);
    return map;
}

static void count(const struct heap *heap, const struct memory *memory, struct census *census)
{
    CLEANUP(slabs_free) struct slab_map map = map_of(heap, memory);
    slabs_count(&map, tcmalloc_of(heap)->family == &google_family ? &for_google : &for_gperftools,
                census);
    const struct statistic statistics[] = {
        {"generic.current_allocated_bytes", census->total.allocated},
        {tcmalloc_of(heap)->cpu_slabs ? "tcmalloc.cpu_free" : "tcmalloc.thread_cache_free_bytes",
         census->total.bytes[SLAB_CACHED]},
        {"tcmalloc.transfer_cache_free_bytes", census->total.bytes[SLAB_SHARED]}};
    vec_append(&census->statistics, statistics, COUNT_OF(statistics));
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

const struct allocator tcmalloc_allocator = {
    .name = "tcmalloc",
    .terms = &terms,
    .heap_bytes = sizeof(struct tcmalloc),
    .find = find,
    .describe = describe,
    .explain_no_census = explain_no_census,
    .count = count,
    .find_address = find_address,
    .take_inventory = take_inventory,
    .frames = &tcmalloc_frames,
    .profiler = &tcmalloc_profiler,
};
