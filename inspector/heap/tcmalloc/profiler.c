#include "heap/tcmalloc/profiler.h"

#include "base/text.h"
#include "heap/tcmalloc/tcmalloc.h"
#include "profile/edit.h"
#include "profile/sampling.h"

/* A list that changes under the reader is read again this often. */
enum { MAX_RUNNING_READS = 10 };
enum { GPERFTOOLS_DEPTH = 31 };

struct record {
    struct object object;
    uint64_t weight;
    uint32_t first_frame, depth;
};

struct tables {
    struct samples samples;
    VEC(struct record) records; /* The live ones come first, and then those of the peak. */
    size_t live;
    u64_vec frames;
};

static bool is_library(const char *path)
{
    return starts_with(path_base(path), "libtcmalloc");
}

/* Both keep their entry points in a section of this name, which a stripped program still has. */
static const Elf64_Shdr *entry_section(struct frame_judge *judge)
{
    return judge ? elf_file_find(((struct binary *)judge)->file, "google_malloc") : NULL;
}

static bool owns_name(struct frame_judge *judge, const char *function, const char *file)
{
    static const char *const prefixes[] = {"tcmalloc::",          "TCMallocInternal",
                                           "tc_malloc",           "tc_calloc",
                                           "tc_realloc",          "tc_new",
                                           "tc_memalign",         "tc_valloc",
                                           "tc_posix_memalign",   "tc_free",
                                           "tc_delete",           "GetStackTrace",
                                           "DoSampledAllocation", NULL};
    /* The demangled name of a template starts with its result. */
    const char *name = starts_with(function, "void* ") ? function + strlen("void* ") : function;
    return starts_with_any(name, prefixes) || ends_with(file, "/tcmalloc.cc") ||
           (starts_with(name, "operator new") && entry_section(judge));
}

static bool owns_address(struct frame_judge *judge, uint64_t address)
{
    const Elf64_Shdr *section = entry_section(judge);
    return section && address - section->sh_addr < section->sh_size;
}

const struct own_frames tcmalloc_frames = {
    .is_library = is_library, .owns_name = owns_name, .owns_address = owns_address};

/* Google's does not read its environment. */
static void enable_in_environment(struct elf_file *const *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (elf_file_has_constant(files[i], "TCMALLOC_SAMPLE_PARAMETER"))
            setenv("TCMALLOC_SAMPLE_PARAMETER", "524288", false);
}

static void explain(const struct heap *heap, struct error *why)
{
    const struct tcmalloc *self = tcmalloc_of(heap);
    const char *module = path_base(heap_module_path(heap));
    AUTO_FREE char *how = self->family->how_to_sample(self);
    if (heap->profiling == PROFILING_NOT_BUILT)
        error_set(
            why, ERROR_NO_PROFILER,
            "the tcmalloc in %s is the minimal one, which records no stacks; to get a profile "
            "next time, %s",
            module, how);
    else if (heap->profiling == PROFILING_OFF)
        error_set(why, ERROR_NO_PROFILER,
                  "sampling is off in the tcmalloc of %s, so it has no stacks; to get a profile "
                  "next time, %s",
                  module, how);
    else if (heap->profiling == PROFILING_NEVER_ACTIVE)
        error_set(why, ERROR_NO_PROFILER,
                  "the tcmalloc in %s has no sample of a live object; if the heap is small, try "
                  "again once it has grown",
                  module);
    else
        error_set(why, ERROR_OTHER,
                  "the samples of the tcmalloc in %s are overwritten or missing; try another core, "
                  "or the running process",
                  module);
}

static void ignore_sample(void *context, const struct tcmalloc_sample *sample)
{
    (void)context;
    (void)sample;
}

static bool each_on(const struct tcmalloc *self, const struct memory *memory, uint64_t list,
                    sample_visitor *visit, void *context)
{
    return !list || self->family->each_sample(self, memory, list, visit, context);
}

static void prefetch(const struct heap *heap, const struct memory *memory, bool thorough)
{
    (void)thorough;
    const struct tcmalloc *self = tcmalloc_of(heap);
    memory_want(memory, self->period_variable, sizeof self->period);
    each_on(self, memory, self->samples, ignore_sample, NULL);
    each_on(self, memory, self->peak_samples, ignore_sample, NULL);
}

static void add_record(void *context, const struct tcmalloc_sample *sample)
{
    struct tables *tables = context;
    vec_push(&tables->records, {{sample->address, sample->allocated, sample->requested,
                                 sample->time, (uint32_t)tables->records.len},
                                sample->weight,
                                (uint32_t)tables->frames.len,
                                (uint32_t)sample->depth});
    vec_append(&tables->frames, sample->frames, sample->depth);
}

static void read_period(const struct tcmalloc *self, const struct memory *memory,
                        struct samples *samples)
{
    uint64_t now = 0;
    samples->is_paused = memory_uint(memory, self->period_variable, sizeof now, &now) && !now;
    samples->period = now ? now : self->period ? self->period : self->heap.scope->assumed_period;
    samples->period = samples->period < ADDRESS_LIMIT ? samples->period : 0;
    if (samples->is_paused)
        notes_add(&samples->notes, NOTE_SAMPLING_PAUSED,
                  "the program has switched sampling off, so newer objects are not in the profile");
    if (!samples->period && self->family == &gperftools_family)
        notes_add(
            &samples->notes, NOTE_PERIOD_UNKNOWN,
            "tcmalloc's sampling period is not known, so the figures are those of the samples "
            "alone; give it with --sample-period");
}

static struct samples *read_tables(const struct heap *heap, const struct memory *memory)
{
    const struct tcmalloc *self = tcmalloc_of(heap);
    struct tables *tables = alloc_zeroed(1, sizeof *tables);
    struct samples *samples = &tables->samples;
    samples->complete = each_on(self, memory, self->samples, add_record, tables);
    tables->live = tables->records.len;
    samples->complete &= each_on(self, memory, self->peak_samples, add_record, tables);
    samples->has_peak = self->peak_samples;
    samples->record_count = tables->records.len;
    read_period(self, memory, samples);
    if (!samples->complete)
        notes_add(&samples->notes, NOTE_RECORDS_LOST,
                  "tcmalloc's list of samples is broken, or a thread was changing it, so some are "
                  "missing; if the process still runs, try again");
    return samples;
}

static void free_tables(struct samples *samples)
{
    struct tables *tables = (struct tables *)samples;
    notes_free(&samples->notes);
    vec_free(&tables->records);
    vec_free(&tables->frames);
    alloc_free(tables);
}

static struct samples *read_running(const struct heap *heap, struct page_cache *scratch)
{
    for (int tries = 1;; tries++) {
        page_cache_clear(scratch);
        struct samples *samples = read_tables(heap, &scratch->memory);
        if (samples->complete || tries == MAX_RUNNING_READS)
            return samples;
        free_tables(samples);
    }
}

/* It takes a walk of the whole heap, which is too dear for a process that runs. */
static struct heap_size measure(const struct heap *heap, const struct memory *cached)
{
    if (heap->scope->target->is_live || !heap->has_census)
        return (struct heap_size){0};
    CLEANUP(slabs_free) struct slab_map map = {.memory = cached, .log.heap = heap};
    struct heap_size size = {.is_exact = true};
    tcmalloc_of(heap)->family->walk(tcmalloc_of(heap), &map);
    vec_each (slab, &map.slabs)
        size.bytes += (double)(slab_live(&map, slab) * slab->size);
    size.is_known = !map.log.count;
    return size;
}

/* Google's has a weight for each sample, counts whole objects, and reports their rounded sizes.
 * gperftools reports the requested sizes, and leaves the scaling to pprof. */
static struct weights estimate(const struct record *record, uint64_t period)
{
    double requested = (double)record->object.requested;
    if (record->weight) {
        double objects = floor((double)record->weight / (requested + 1) + 0.5);
        return (struct weights){objects, objects * (double)record->object.usable};
    }
    double objects = 1 / sampling_chance(requested, (double)period);
    return (struct weights){objects, objects * requested};
}

static struct sample add_stack(const struct tables *tables, const struct record *record,
                               struct map *location_of, struct profile *profile)
{
    struct sample sample = {.first_frame = (uint32_t)profile->frames.len,
                            .depth = MAX(record->depth, 1)};
    if (!record->depth)
        vec_push(&profile->frames, profile_add_marker(profile, FRAME_LOST));
    for (uint32_t i = 0; i < record->depth; i++) {
        uint64_t address = vec_at(&tables->frames, record->first_frame + i);
        uint32_t *location = map_at(location_of, address);
        if (*location == NONE) {
            *location = (uint32_t)profile->locations.len;
            /* Every frame is a return address. One byte less lies inside the call instruction. */
            vec_push(&profile->locations, {.address = address ? address - 1 : 0, .mapping = NONE});
        }
        vec_push(&profile->frames, *location);
    }
    return sample;
}

static void add_to_profile(const struct heap *heap, struct samples *samples,
                           const struct sample_labels *labels, struct profile *profile)
{
    const struct tables *tables = (struct tables *)samples;
    CLEANUP(map_free) struct map location_of = {0};
    struct label label = {.key = profile_string(profile, LABEL_HEAP),
                          .text = profile_string(profile, labels->heap)};
    uint32_t label_set = profile_add_labels(profile, (struct labels){&label, *labels->heap != 0}),
             peak = profile_find_type(profile, PEAK_SPACE);
    size_t first_sample = profile->samples.len;
    double carry[2][INUSE_TYPES] = {0};
    vec_each (record, &tables->records) {
        bool is_live = record->object.record < tables->live;
        struct sample sample = add_stack(tables, record, &location_of, profile);
        sample.labels = label_set;
        sample.sampled = is_live;
        struct weights weights = estimate(record, samples->period);
        sampling_fill_values(profile_add_sample(profile, sample) +
                                 (is_live ? 0 : peak - INUSE_SPACE),
                             INUSE_TYPES, weights, weights, carry[is_live]);
    }
    notes_copy(&profile->notes, &samples->notes);
    profile_mark_truncated(profile, first_sample,
                           tcmalloc_of(heap)->family == &gperftools_family ? GPERFTOOLS_DEPTH
                                                                           : MAX_SAMPLE_DEPTH);
    if (!tables->live && samples->complete)
        notes_add(&profile->notes, NOTE_NOTHING_SAMPLED,
                  "sampling is on, but no live object is sampled; the heap is likely small");
}

static void list_objects(const struct heap *heap, const struct memory *memory,
                         const struct samples *samples, object_vec *objects, note_vec *notes)
{
    (void)heap, (void)memory, (void)notes;
    const struct tables *tables = (const struct tables *)samples;
    for (size_t i = 0; i < tables->live; i++)
        vec_push(objects, tables->records.at[i].object);
}

const struct profiler tcmalloc_profiler = {
    .enable_in_environment = enable_in_environment,
    .how_to_sample_more = "use a shorter sampling period",
    .why_unsampled = "while sampling was off, or by a thread that had not yet seen it switched on",
    .explain = explain,
    .prefetch = prefetch,
    .read = read_tables,
    .read_running = read_running,
    .free = free_tables,
    .measure = measure,
    .add_to_profile = add_to_profile,
    .list_objects = list_objects,
};
