/* Makes a summary from a snapshot: it shares out the mappings among the heaps and the other areas.
 */
#include "report/memory_summary.h"

#include "base/ranges.h"
#include "base/sort.h"
#include "base/text.h"
#include "heap/unsupported.h"
#include "report/census_findings.h"

enum { OTHERS_KEPT = 10 };
/* The resident pages of part of a mapping are counted only within these sizes. A smaller part does
 * not matter, and to count a larger one takes seconds. */
enum { MIN_MEASURED = 1 << 20 };
#define MAX_MEASURED (64ULL << 30)
/* This many pages of a core are looked at, which puts the error of the estimate near 1%. */
enum { PROBE = 4096, MAX_PROBES = 8192 };

static int by_weight(const void *left, const void *right)
{
    const struct other_mapping *a = left, *b = right;
    uint64_t of_a = a->range.end - a->range.start, of_b = b->range.end - b->range.start;
    return a->resident != b->resident ? COMPARE(b->resident, a->resident)
           : of_a != of_b             ? COMPARE(of_b, of_a)
                                      : COMPARE(a->range.start, b->range.start);
}

/* The kernel merges a mapping with its neighbours, which may be an allocator's. */
static uint64_t resident_in(const struct session *session, const struct mapping *mapping,
                            uint64_t of_mapping, struct range part, uint64_t *budget)
{
    uint64_t size = part.end - part.start, whole = mapping->range.end - mapping->range.start,
             resident;
    if (size < whole && size >= MIN_MEASURED && size <= *budget &&
        process_resident_in(&session->process, part, &resident)) {
        *budget -= size;
        return resident;
    }
    return (uint64_t)((double)of_mapping * ((double)size / (double)whole));
}

static bool page_holds_data(const struct memory *memory, uint64_t address)
{
    static const uint8_t zeros[PROBE];
    uint8_t page[PROBE];
    return memory_read(memory, address, page, PROBE) && memcmp(page, zeros, PROBE) != 0;
}

/* Programs map far more than they touch. One page is tried in each of many equal parts. */
static void estimate_written(const struct memory *memory, struct memory_summary *summary)
{
    uint64_t pages = 0;
    vec_each (other, &summary->others)
        pages += other->name[0] == '[' ? (other->range.end - other->range.start) / PROBE : 0;
    uint64_t stride = (pages / MAX_PROBES + 1) * PROBE;
    vec_each (other, &summary->others) {
        enum area area = starts_with(other->name, "[stack") ? AREA_STACKS : AREA_ANONYMOUS;
        for (uint64_t at = other->range.start; other->name[0] == '[' && at < other->range.end;
             at += stride) {
            uint64_t size = MIN(stride, other->range.end - at);
            if (page_holds_data(memory, at + align_down(hash_word(at) % size, PROBE)))
                summary->of_areas[area].written += size;
        }
    }
}

/* Returns a new array that has the area of each of the target's mappings. */
static enum area *classify_mappings(const struct target *target)
{
    const struct mappings *mappings = &target->mappings;
    enum area *areas = alloc_zeroed(mappings->list.len, sizeof *areas);
    for (size_t i = 0; i < mappings->list.len; i++) {
        const struct mapping *mapping = &mappings->list.at[i];
        areas[i] = mapping_is_file(mapping) ? AREA_FILES : AREA_ANONYMOUS;
        if (starts_with(mapping->path, "[stack"))
            areas[i] = AREA_STACKS;
    }
    vec_each (thread, &target->threads) {
        const struct mapping *stack = mappings_find(mappings, thread->in_stack);
        if (stack)
            areas[stack - mappings->list.at] = AREA_STACKS;
    }
    return areas;
}

/* How many bytes of the range are among the merged pages. */
static uint64_t overlap(const range_vec *pages, struct range range)
{
    uint64_t bytes = 0;
    for (size_t i = vec_rank(pages, end, range.start);
         i < pages->len && pages->at[i].start < range.end; i++)
        bytes += MIN(pages->at[i].end, range.end) - MAX(pages->at[i].start, range.start);
    return bytes;
}

/* The kernel may have merged a heap's mapping with a neighbour, and tells only what is resident of
 * the whole. Each then gets its share of that. */
static void share_out(struct memory_summary *summary, const struct mapping *mapping, enum area area,
                      uint64_t resident)
{
    uint64_t size = mapping->range.end - mapping->range.start, unclaimed = size, rest = resident;
    for (size_t i = 0; i < summary->heaps.len; i++) {
        const struct census *heap = &summary->heaps.at[i];
        if (heap->parent != NONE)
            continue;
        uint64_t own = MIN(overlap(&heap->pages, mapping->range), unclaimed),
                 share = MIN((uint64_t)((double)resident * ((double)own / (double)size)), rest);
        vec_at(&summary->of_heaps, i).mapped += own;
        vec_at(&summary->of_heaps, i).resident += share;
        unclaimed -= own;
        rest -= share;
    }
    summary->of_areas[area].mapped += mapping->access ? unclaimed : 0;
    summary->of_areas[area].resident += rest;
}

/* `resident` has the bytes of each mapping, or is null. */
static void add_mappings(struct memory_summary *summary, const struct session *session,
                         const uint64_t *resident)
{
    const struct target *target = session->target;
    AUTO_FREE enum area *areas = classify_mappings(target);
    AUTO_VEC range_vec claimed = censuses_pages(&summary->heaps);
    for (size_t i = 0; i < summary->heaps.len; i++)
        vec_push(&summary->of_heaps, {0});
    summary->knows_resident = resident;
    uint64_t budget = MAX_MEASURED;
    for (size_t i = 0; i < target->mappings.list.len; i++) {
        const struct mapping *mapping = &target->mappings.list.at[i];
        share_out(summary, mapping, areas[i], resident ? resident[i] : 0);
        const char *unnamed = areas[i] == AREA_STACKS ? "[stack]" : "[anonymous]";
        struct range rest = mapping->range;
        for (struct range part; mapping->access && ranges_next_outside(&claimed, &rest, &part);)
            vec_push(&summary->others,
                     {part,
                      resident ? resident_in(session, mapping, resident[i], part, &budget) : 0,
                      *mapping->path ? mapping->path : unnamed});
    }
    if (!resident)
        estimate_written(&target->memory, summary);
    vec_sort(&summary->others, by_weight);
    summary->others.len = MIN(summary->others.len, OTHERS_KEPT);
    vec_each (other, &summary->others)
        other->name = intern_copy(&summary->strings, other->name);
}

void memory_summary_of_snapshot(struct memory_summary *summary, const struct session *session,
                                struct snapshot *snapshot)
{
    *summary = (struct memory_summary){.heaps = snapshot->censuses};
    snapshot->censuses = (census_vec){0};
    session_describe(session, &summary->notes);
    notes_copy(&summary->notes, &snapshot->notes);
    vec_each (heap, &summary->heaps)
        notes_copy(&summary->notes, &heap->notes);
    bool lacks_a_heap = false;
    vec_each (part, &snapshot->parts) {
        if (part->heap->has_census || !heap_is_in_use(part->heap))
            continue;
        lacks_a_heap = true;
        notes_add(&summary->notes, NOTE_HEAP_UNREADABLE,
                  "the %s in %s could not be read, and counts as other anonymous memory",
                  part->heap->allocator->name, heap_module_path(part->heap));
    }
    add_mappings(summary, session, snapshot->resident);
    census_findings_add(summary, lacks_a_heap);
}

static void take_mappings_alone(struct memory_summary *summary, const struct session *session)
{
    AUTO_FREE uint64_t *resident =
        session->target->is_live ? process_resident_by_mapping(&session->process) : NULL;
    summary->unread_allocator = unsupported_allocator(&session->scope);
    AUTO_FREE char *readable = allocators_list(session->scope.allocators);
    session_describe(session, &summary->notes);
    notes_add(&summary->notes, NOTE_HEAP_UNREADABLE,
              "no heap of %s is in use here (the allocator is %s), so only the mappings are given; "
              "to see objects next time, %s",
              readable, summary->unread_allocator, unsupported_how_to_adopt(&session->scope));
    add_mappings(summary, session, resident);
    census_findings_add(summary, true);
}

bool memory_summary_take(struct memory_summary *summary, struct session *session,
                         struct snapshot_request request, struct error *error)
{
    *summary = (struct memory_summary){0};
    CLEANUP(snapshot_free) struct snapshot snapshot;
    request.needs = NEED_CENSUS;
    if (snapshot_take(session, &request, &snapshot, error))
        memory_summary_of_snapshot(summary, session, &snapshot);
    else if (error->kind == ERROR_NO_ALLOCATOR && !request.allocator)
        take_mappings_alone(summary, session);
    else
        return false;
    unsupported_note_bundled(&session->scope, &session->heaps, &summary->notes);
    return true;
}
