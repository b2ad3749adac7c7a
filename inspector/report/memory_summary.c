#include "report/memory_summary.h"

#include "base/ranges.h"
#include "base/text.h"
#include "heap/unsupported.h"
#include "report/assemble.h"
#include "report/census_findings.h"

enum { OTHERS_KEPT = 10, MIN_MEASURED = 1 << 20, PROBE = 4096, MAX_PROBES = 8192 };
#define MAX_MEASURED (64ULL << 30)

static int by_weight(const void *left, const void *right)
{
    const struct other_mapping *a = left, *b = right;
    uint64_t of_a = a->range.end - a->range.start, of_b = b->range.end - b->range.start;
    return a->resident != b->resident ? COMPARE(b->resident, a->resident)
           : of_a != of_b             ? COMPARE(of_b, of_a)
                                      : COMPARE(a->range.start, b->range.start);
}

/* The kernel merges a mapping with its neighbours, which may be an allocator's. */
static uint64_t resident_in(struct session *session, const struct mapping *mapping,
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

/* Programs map far more than they touch. One page is tried in each of many equal stretches. */
static void estimate_written(const struct memory *memory, struct census *census)
{
    uint64_t pages = 0;
    vec_each (other, &census->others)
        pages += other->name[0] == '[' ? (other->range.end - other->range.start) / PROBE : 0;
    uint64_t stride = (pages / MAX_PROBES + 1) * PROBE;
    vec_each (other, &census->others) {
        enum area area = starts_with(other->name, "[stack") ? AREA_STACKS : AREA_ANONYMOUS;
        for (uint64_t at = other->range.start; other->name[0] == '[' && at < other->range.end;
             at += stride) {
            uint64_t size = MIN(stride, other->range.end - at);
            if (page_holds_data(memory, at + align_down(hash_word(at) % size, PROBE)))
                census->written[area] += size;
        }
    }
}

static void list_others(struct session *session, const uint64_t *resident, struct census *census)
{
    const struct target *target = session->target;
    CLEANUP(map_free) struct map stacks = {0};
    uint64_t budget = MAX_MEASURED;
    vec_each (thread, &target->threads)
        map_add(&stacks, (uintptr_t)mappings_find(&target->mappings, thread->in_stack));
    vec_each (mapping, &target->mappings.list) {
        struct range rest = mapping->range;
        const char *name = *mapping->path                                 ? mapping->path
                           : map_get(&stacks, (uintptr_t)mapping) != NONE ? "[stack]"
                                                                          : "[anonymous]";
        for (struct range part;
             mapping->access && ranges_next_outside(&session->foreign, &rest, &part);)
            vec_push(&census->others,
                     {part,
                      resident
                          ? resident_in(session, mapping,
                                        resident[mapping - target->mappings.list.at], part, &budget)
                          : 0,
                      name});
    }
    if (!resident)
        estimate_written(&target->memory, census);
    vec_sort(&census->others, by_weight);
    census->others.len = MIN(census->others.len, OTHERS_KEPT);
    vec_each (other, &census->others)
        other->name = intern_copy(&census->strings, other->name);
}

static void take_census(struct session *session, const struct capture *capture,
                        struct census *census)
{
    assemble_census(session, capture, census);
    vec_append(&session->foreign, census->pages.at, census->pages.len);
    ranges_merge(&session->foreign);
}

/* What is wrong with it does not make the first allocator's figures partial. */
static void add_second_census(struct session *session, const struct capture *capture,
                              struct census *census)
{
    take_census(session, capture, census->next = alloc_zeroed(1, sizeof *census->next));
    vec_each (note, &census->next->notes)
        if (note->level == LEVEL_PARTIAL && !notes_find(&census->notes, note->code))
            notes_add(&census->notes, NOTE_HEAP_LEFT_OUT, "the figures of %s are partial: %s",
                      session->heaps.at[0]->allocator->name, note->text);
}

static void add_plain_heaps(struct session *session, struct census *census, struct capture *first)
{
    CLEANUP(capture_free) struct capture capture = {0};
    struct error error;
    session_choose(session, HEAPS_PLAIN);
    if (!session->heaps.len)
        return;
    const char *name = session->heaps.at[0]->allocator->name;
    session->options.max_pause -= first->pause;
    bool is_taken = capture_take(session, WANT_CENSUS, &capture, &error);
    first->pause += capture.pause;
    first->stops += capture.stops;
    if (!is_taken) {
        notes_add(&census->notes, NOTE_HEAP_LEFT_OUT,
                  "%s's malloc is in use too, but counts as other anonymous memory: %s", name,
                  error.message);
        free(first->resident);
        first->resident =
            session->target->is_live ? process_resident_by_mapping(&session->process) : NULL;
        return;
    }
    add_second_census(session, &capture, census);
    uint64_t *outdated = first->resident;
    first->resident = capture.resident;
    capture.resident = outdated;
}

static void take_mappings_alone(struct session *session, struct census *census,
                                struct capture *first)
{
    first->resident =
        session->target->is_live ? process_resident_by_mapping(&session->process) : NULL;
    assemble_census(session, first, census);
    census->allocator = unsupported_allocator(&session->scope);
    census->is_unread = true;
    notes_add(&census->notes, NOTE_HEAP_UNREADABLE,
              "no heap of jemalloc or glibc is in use here (the allocator is %s), so only the "
              "mappings are given; to see objects next time, %s",
              census->allocator, allocator_with_profiler()->profiler->how_to_adopt);
}

static void finish(struct session *session, const struct capture *capture, struct census *census)
{
    unsupported_note_bundled(&session->scope, &census->notes);
    list_others(session, capture->resident, census);
    census_conclude(census);
}

bool memory_summary_take(struct session *session, const char *allocator, struct census *census,
                         struct capture *first, struct error *error)
{
    *census = (struct census){0};
    *first = (struct capture){0};
    bool is_of_profiler = allocator && !strcmp(allocator, allocator_with_profiler()->name);
    bool is_plain = allocator ? !is_of_profiler : !session_has_census(session);
    if (is_plain)
        session_choose(session, allocator ? HEAPS_PLAIN : HEAPS_ALL);
    if (capture_take(session, WANT_CENSUS, first, error))
        take_census(session, first, census);
    else if (error->kind == ERROR_NO_ALLOCATOR && !allocator)
        take_mappings_alone(session, census, first);
    else
        return error->kind == ERROR_NO_ALLOCATOR && allocator
                   ? fail(error, "no heap of %s is in use in this process; leave out --allocator",
                          allocator)
                   : false;
    if (!allocator && !is_plain)
        add_plain_heaps(session, census, first);
    finish(session, first, census);
    return true;
}

void memory_summary_of_copy(struct session *session, const struct capture *copy,
                            struct census *census)
{
    /* Its own notes are of the graph. */
    struct capture plain = {.memory = copy->memory, .resident = copy->resident};
    session_choose(session, HEAPS_WITH_PROFILER);
    bool has_two = session_has_census(session);
    if (!has_two)
        session_choose(session, HEAPS_ALL);
    take_census(session, &plain, census);
    session_choose(session, HEAPS_PLAIN);
    if (has_two && session_has_census(session))
        add_second_census(session, &plain, census);
    session_choose(session, HEAPS_ALL);
    finish(session, &plain, census);
}
