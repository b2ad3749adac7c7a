/* Makes sense of a core or of a copy. The process is running again by now. */
#include "base/parallel.h"
#include "base/ranges.h"
#include "base/window.h"
#include "snapshot/attempt.h"

void read_samples(struct session *session, struct snapshot *snapshot, bool is_running)
{
    vec_each (part, &snapshot->parts) {
        const struct profiler *profiler = part->heap->allocator->profiler;
        if (part->samples)
            profiler->free(part->samples);
        part->samples = NULL;
        if (!(snapshot->needs & NEED_SAMPLES) || !heap_has_tables(part->heap))
            continue;
        part->samples = is_running ? profiler->read_running(part->heap, &session->cache)
                                   : profiler->read(part->heap, snapshot->memory);
    }
}

static void read_or_measure(void *context, size_t job, size_t worker)
{
    (void)worker;
    struct attempt *attempt = context;
    if (!job) {
        read_samples(attempt->session, attempt->snapshot, false);
        return;
    }
    vec_each (part, &attempt->snapshot->parts)
        if (part->heap->allocator->profiler && heap_is_in_use(part->heap))
            part->size = part->heap->allocator->profiler->measure(part->heap, part->memory);
}

/* The two take about as long as each other. The core's own cache serves one thread only, so the
 * samples are read through another. */
static void read_and_measure_core(struct attempt *attempt)
{
    const struct memory *core = attempt->snapshot->memory;
    struct window window;
    window_open(&window, core);
    attempt->snapshot->memory = &window.memory;
    parallel_for(2, read_or_measure, attempt);
    attempt->snapshot->memory = core;
}

/* The index among the censuses of the heap with this anchor, or NONE. */
static uint32_t find_census(const struct snapshot *snapshot, uint64_t anchor)
{
    uint32_t index = 0;
    vec_each (part, &snapshot->parts) {
        if (anchor && part->heap->has_census && part->heap->anchor == anchor)
            return index;
        index += part->heap->has_census;
    }
    return NONE;
}

void read_censuses(struct snapshot *snapshot)
{
    AUTO_VEC range_vec claimed = {0};
    censuses_free(&snapshot->censuses);
    vec_each (part, &snapshot->parts) {
        const struct heap *heap = part->heap;
        if (!heap->has_census)
            continue;
        struct census census = {.allocator = heap->allocator->name,
                                .terms = heap->allocator->terms,
                                .parent = find_census(snapshot, heap->parent),
                                .claimed = &claimed};
        census.module = intern_copy(&census.strings, heap_module_path(heap));
        heap->allocator->count(heap, part->memory, &census);
        census.claimed = NULL;
        vec_append(&claimed, census.pages.at, census.pages.len);
        ranges_merge(&claimed);
        vec_push(&snapshot->censuses, census);
    }
}

void read_inventory(struct snapshot *snapshot)
{
    struct inventory *inventory = &snapshot->inventory;
    inventory_free(inventory);
    vec_each (part, &snapshot->parts) {
        const struct heap *heap = part->heap;
        if (heap->has_census) {
            if (!heap->allocator->lists_no_objects)
                inventory_begin(inventory, heap->allocator->name);
            heap->allocator->take_inventory(heap, part->memory, inventory);
        } else if (heap_is_in_use(heap)) {
            notes_add(&inventory->notes, NOTE_HEAP_UNREADABLE,
                      "the %s in %s could not be read, so its objects are missing; pass its debug "
                      "file with --debug-dir",
                      heap->allocator->name, heap_module_path(heap));
        }
    }
}

struct faults read_copy(struct attempt *attempt)
{
    struct snapshot *snapshot = attempt->snapshot;
    const struct target *target = attempt->session->target;
    struct faults faults = {0};
    if (!target->is_live && snapshot->needs == NEED_SAMPLES)
        read_and_measure_core(attempt);
    else if (!target->runs_on)
        read_samples(attempt->session, snapshot, target->is_torn && target->is_live);
    vec_each (part, &snapshot->parts) {
        faults.lacks_samples |= part->samples && !part->samples->complete;
        faults.of_samples += part->samples ? part->samples->damage : 0;
    }
    /* An inventory shows the same faults as a census, so with both the census waits for the end. */
    if (attempt_needs(attempt, NEED_OBJECTS)) {
        read_inventory(snapshot);
        if (target->is_torn)
            inventory_revive(&snapshot->inventory, &target->recent_targets);
        faults.of_heaps = snapshot->inventory.faults;
    } else if (attempt_needs(attempt, NEED_CENSUS)) {
        read_censuses(snapshot);
        vec_each (census, &snapshot->censuses)
            faults.of_heaps += census->shortfall.fingerprint;
    }
    return faults;
}
