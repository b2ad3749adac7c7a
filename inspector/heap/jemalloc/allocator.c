/* jemalloc's row of functions. */
#include "heap/jemalloc/allocator.h"

#include "base/text.h"
#include "heap/jemalloc/explain.h"
#include "heap/jemalloc/layout/find.h"
#include "heap/jemalloc/layout/signatures.h"
#include "heap/jemalloc/pages/address.h"
#include "heap/jemalloc/pages/allocated.h"
#include "heap/jemalloc/pages/count.h"
#include "heap/jemalloc/pages/spans.h"
#include "heap/jemalloc/prof/estimate.h"
#include "heap/jemalloc/prof/frames.h"
#include "heap/jemalloc/prof/objects.h"
#include "heap/jemalloc/prof/own_objects.h"
#include "heap/jemalloc/prof/prefetch.h"
#include "heap/jemalloc/prof/running.h"
#include "heap/jemalloc/prof/salvage.h"
#include "heap/jemalloc/prof/threads.h"
#include "heap/jemalloc/prof/walk.h"

static struct heap *new_heap(const struct jemalloc *jemalloc)
{
    struct jemalloc *copy = alloc_zeroed(1, sizeof *copy);
    *copy = *jemalloc;
    copy->heap.allocator = &jemalloc_allocator;
    return &copy->heap;
}

static void find(const struct heap_scope *scope, heap_vec *heaps)
{
    AUTO_VEC jemalloc_vec found = {0};
    jemalloc_find(scope, &found);
    vec_each (jemalloc, &found)
        vec_push(heaps, new_heap(jemalloc));
}

static struct heap *presume(const struct heap_scope *scope)
{
    return new_heap(&(struct jemalloc){.heap = {.scope = scope, .profiling = PROFILING_LOST},
                                       .layout.assumed_period = scope->assumed_period});
}

static bool sets_prof(const char *settings)
{
    for (const char *found = settings; (found = strstr(found, "prof:")); found++)
        if (found == settings || found[-1] == ',')
            return true;
    return false;
}

/* The name of its variable is a string of its own, or the end of a sentence. */
static bool is_refused_by(const struct elf_file *file, const char *variable)
{
    struct bytes rest = elf_file_constants(file);
    if (!elf_file_has_constant(file, "Invalid conf pair") || file_has_profiler(file))
        return false;
    for (const uint8_t *found; (found = memmem(rest.at, rest.len, variable, strlen(variable) + 1));
         rest = (struct bytes){found + 1, rest.len - (size_t)(found + 1 - rest.at)})
        if (found > rest.at && found[-1] != '_' && (*variable != 'M' || !found[-1]))
            return true;
    /* The linker may have merged the two. */
    return *variable == 'M' && !elf_file_has_constant(file, "_MALLOC_CONF");
}

static void enable_in_environment(struct elf_file *const *files, size_t count)
{
    static const char *const variables[] = {"MALLOC_CONF", "_RJEM_MALLOC_CONF", "JE_MALLOC_CONF"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *settings = getenv(variables[i]);
        bool is_refused = false;
        for (size_t file = 0; file < count; file++)
            is_refused |= is_refused_by(files[file], variables[i]);
        if (!is_refused && (!settings || !sets_prof(settings)))
            environment_prepend(variables[i], "prof:true", ",");
    }
}

static struct samples *learn(const struct heap *heap, struct page_cache *scratch)
{
    enum { STACKS_WORTH_LEARNING = 10000 };
    struct reader reader = jemalloc_reader(heap, &scratch->memory);
    struct ckh stacks;
    page_cache_clear(scratch);
    if (heap->salvaged.len || !reader.layout->root[ROOT_TDATAS] ||
        ckh_read(reader, reader.layout->root[ROOT_BT2GCTX], &stacks) != SOUND ||
        stacks.count < STACKS_WORTH_LEARNING)
        return NULL;
    struct prof_tables *tables = alloc_zeroed(1, sizeof *tables);
    prof_learn(reader, scratch, tables);
    return &tables->samples;
}

static void prefetch_tables(const struct heap *heap, const struct memory *memory, bool thorough)
{
    if (heap->learned)
        prof_prefetch_news(jemalloc_reader(heap, memory), tables_of(heap->learned));
    else
        prof_prefetch(jemalloc_reader(heap, memory), thorough);
    prof_prefetch_records(jemalloc_reader(heap, memory), &heap->salvaged);
}

static bool is_busy(const struct heap *heap, const struct memory *memory)
{
    return prof_is_busy(jemalloc_reader(heap, memory), !heap->learned);
}

static struct samples *read_tables(const struct heap *heap, const struct memory *memory)
{
    struct prof_tables *tables = alloc_zeroed(1, sizeof *tables);
    if (heap->learned)
        prof_walk_news(jemalloc_reader(heap, memory), (struct prof_tables *)heap->learned, tables);
    else
        prof_walk(jemalloc_reader(heap, memory), &heap->salvaged, tables);
    return &tables->samples;
}

static struct samples *read_running(const struct heap *heap, struct page_cache *copy)
{
    struct prof_tables *tables = alloc_zeroed(1, sizeof *tables);
    prof_read_running(heap, copy, tables);
    return &tables->samples;
}

static void free_tables(struct samples *samples)
{
    tables_free((struct prof_tables *)samples);
    alloc_free(samples);
}

/* The roots lie near the end of a core, so a cut loses them first, and keeps the records. */
static bool salvage(struct heap *heap, const struct memory *memory)
{
    struct jemalloc *jemalloc = (struct jemalloc *)heap;
    struct layout layout = jemalloc->layout;
    bool is_sure = heap_has_tables(heap) || (heap->module.end && !layout.release);
    heap->salvaged.len = 0;
    prof_salvage(memory, &layout, is_sure, heap->module, &heap->salvaged);
    if (!heap->salvaged.len)
        return false;
    jemalloc->layout = layout;
    heap->profiling = PROFILING_ON;
    return true;
}

/* 5.3.1's counters can overstate large objects by a quarter; its extents know better. */
static void correct(const struct heap *heap, struct samples *samples)
{
    struct prof_tables *tables = (struct prof_tables *)samples;
    if (heap->has_census && estimate_may_overcount(tables, 0.001))
        objects_weigh(heap, &heap->scope->target->memory, tables);
}

static struct place find_address(const struct heap *heap, const struct memory *memory,
                                 uint64_t address, note_vec *notes)
{
    struct place place = address_find(heap, memory, address);
    if (place.is_doubtful)
        notes_add(notes, NOTE_EXTENTS_LOST,
                  "some of jemalloc's records could not be read, so the answer may be wrong");
    return place;
}

static void take_inventory(const struct heap *heap, const struct memory *memory,
                           struct inventory *inventory)
{
    spans_list(heap, memory, inventory);
    if (heap_has_tables(heap))
        prof_list_own_objects(heap, memory, &inventory->own);
}

static const struct own_frames frames = {frames_is_library,  frames_open,  frames_own_name,
                                         frames_own_address, frames_close, frames_guess_depth};

static const struct profiler profiler = {
    .enable_in_environment = enable_in_environment,
    .how_to_link = "link it with jemalloc, and start it with MALLOC_CONF=prof:true",
    .how_to_preload = "start it with LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=prof:true, or under "
                      "'heapinspect watch --preload'",
    .how_to_sample_more = "lower lg_prof_sample",
    .why_unsampled = "while sampling was off, or before a prof.reset",
    .explain = explain_profiling,
    .learn = learn,
    .prefetch = prefetch_tables,
    .is_busy = is_busy,
    .read = read_tables,
    .read_running = read_running,
    .free = free_tables,
    .presume = presume,
    .salvage = salvage,
    .each_thread = prof_each_thread,
    .correct = correct,
    .measure = allocated_measure,
    .add_to_profile = estimate_into,
    .list_objects = objects_collect,
};

const struct allocator jemalloc_allocator = {
    .name = "jemalloc",
    .terms = &jemalloc_terms,
    .heap_bytes = sizeof(struct jemalloc),
    .find = find,
    .is_slow_to_find = true,
    .describe = explain_jemalloc,
    .explain_no_census = explain_no_census,
    .prefetch = census_prefetch,
    .count = census_count,
    .find_address = find_address,
    .take_inventory = take_inventory,
    .frames = &frames,
    .profiler = &profiler,
};
