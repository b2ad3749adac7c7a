#include "report/assemble.h"

#include "base/text.h"
#include "report/census_findings.h"
#include "report/coverage.h"
#include "symbolize/jit.h"
#include "symbolize/symbolize.h"
#include "view/backtraces.h"

static void note_left_out(const struct heap *heap, note_vec *notes)
{
    struct error why;
    if (heap->profiling == PROFILING_NOT_STARTED || !heap->allocator->profiler)
        return;
    heap->allocator->profiler->explain(heap, &why);
    notes_add(notes,
              heap->profiling >= PROFILING_UNKNOWN_LAYOUT ? NOTE_HEAP_UNREADABLE
                                                          : NOTE_HEAP_LEFT_OUT,
              "another %s is not in this profile: %s", heap->allocator->name, why.message);
}

/* Null for a heap that adds nothing to a profile. */
static const struct samples *samples_of(const struct session *session,
                                        const struct capture *capture, size_t index)
{
    return session->heaps.at[index]->profiling == PROFILING_ON ? capture->heaps.at[index].samples
                                                               : NULL;
}

static void add_heap(const struct session *session, size_t index, struct heap_samples part,
                     struct profile *profile)
{
    const struct heap *heap = session->heaps.at[index];
    const struct samples *samples = part.samples;
    const char *module = path_base(heap_module_path(heap));
    bool is_one_of_several = session->heaps.len > 1 && session->heaps.at[1]->allocator->profiler;
    int64_t before = profile_total(profile, INUSE_SPACE);
    struct sample_labels labels = {is_one_of_several ? module : "", roster_name, &session->roster};
    part.profiler->add_to_profile(heap, part.samples, &labels, profile);
    if (is_one_of_several)
        notes_add(&profile->notes, NOTE_HEAP_TOTAL,
                  "heap %zu: %s in the %s of %s, at a period of %s", index + 1,
                  human_bytes((double)(profile_total(profile, INUSE_SPACE) - before)).text,
                  heap->allocator->name, module, human_bytes((double)samples->period).text);
}

static void name_generated_code(const struct session *session, struct profile *profile)
{
    const struct target *target = session->target;
    struct jit_source source = {.own_pid = target->pid, .is_live = target->is_live};
    if (target->is_live) {
        process_identity(&session->process, &source.own_pid, &source.owner);
        source.started_nanos = target->time_nanos - (int64_t)(1e9 * process_age(&session->process));
    }
    jit_name_frames(profile, &session->binaries->locator, &source);
}

static void assemble_stacks(struct session *session, const struct capture *capture,
                            struct profile *profile)
{
    bool accumulates = false;
    uint64_t period = 0;
    vec_each (part, &capture->heaps) {
        accumulates |= part->samples && part->samples->accumulates;
        period = MAX(period, part->samples ? part->samples->period : 0);
    }
    profile_init_heap(profile, accumulates, (int64_t)period);
    session_describe(session, &profile->notes);
    notes_copy(&profile->notes, &capture->notes);
    for (size_t i = 0; i < session->heaps.len; i++) {
        if (samples_of(session, capture, i))
            add_heap(session, i, capture->heaps.at[i], profile);
        else
            note_left_out(session->heaps.at[i], &profile->notes);
    }
    coverage_add(session, capture, profile);
    symbolize_raw(profile, session->binaries, &session->modules, &session->target->mappings,
                  session->target->page_size);
    name_generated_code(session, profile);
}

void assemble_profile(struct session *session, const struct capture *capture,
                      struct profile *profile)
{
    if (capture->wants & WANT_SAMPLES) {
        assemble_stacks(session, capture, profile);
    } else {
        CLEANUP(census_free) struct census census;
        assemble_census(session, capture, &census);
        census_to_profile(&census, profile);
    }
    profile->time_nanos = session->target->time_nanos;
    profile->run = session->target->run;
}

void assemble_census(const struct session *session, const struct capture *capture,
                     struct census *census)
{
    const struct target *target = session->target;
    census_init(census, &target->mappings);
    vec_each (each, &session->heaps) {
        const struct heap *heap = *each;
        if (heap->has_census) {
            census->allocator = census->heaps ? census->allocator : heap->allocator->name;
            heap->allocator->count(heap, capture->memory, census);
            census->heaps++;
        } else if (heap->profiling != PROFILING_NOT_STARTED) {
            notes_add(&census->notes, NOTE_HEAP_UNREADABLE,
                      "the %s in %s could not be read, and counts as other anonymous memory",
                      heap->allocator->name, heap_module_path(heap));
            census->shortfall.is_unbounded = true;
        }
    }
    /* The target's notes come first, but only now is it known whether it could all be read. */
    CLEANUP(notes_free) note_vec of_heaps = census->notes;
    census->notes = (note_vec){0};
    session_describe(session, &census->notes);
    notes_copy(&census->notes, &capture->notes);
    notes_copy(&census->notes, &of_heaps);

    AUTO_VEC u64_vec stacks = {0};
    vec_each (thread, &target->threads)
        vec_push(&stacks, thread->in_stack);
    census_finish(census, &stacks, capture->resident);
    if (census->heaps)
        census_conclude(census);
}

void assemble_objects(const struct session *session, struct capture *capture, object_vec *objects)
{
    uint32_t first_sample = 0;
    for (size_t i = 0; i < session->heaps.len; i++) {
        const struct heap *heap = session->heaps.at[i];
        const struct samples *samples = samples_of(session, capture, i);
        size_t first = objects->len;
        if (!samples)
            continue;
        if (heap->has_census)
            heap->allocator->profiler->list_objects(heap, capture->memory, samples, objects,
                                                    &capture->notes);
        else
            notes_add(&capture->notes, NOTE_HEAP_UNREADABLE,
                      "the page map of one %s cannot be read, so its objects are missing",
                      heap->allocator->name);
        for (; first < objects->len; first++)
            objects->at[first].record += first_sample;
        first_sample += (uint32_t)samples->record_count;
    }
}

struct address_answer assemble_address(const struct session *session, struct capture *capture,
                                       uint64_t address)
{
    const struct mapping *mapping = mappings_find(&session->target->mappings, address);
    struct address_answer answer = {.address = address,
                                    .allocator = session->heaps.at[0]->allocator->name,
                                    .mapping = mapping ? mapping->path : NULL};
    vec_each (heap, &session->heaps) {
        if (answer.place.kind != PLACE_OUTSIDE || !(*heap)->has_census)
            continue;
        answer.place =
            (*heap)->allocator->find_address(*heap, capture->memory, address, &capture->notes);
        if (answer.place.kind != PLACE_OUTSIDE)
            answer.allocator = (*heap)->allocator->name;
    }
    return answer;
}

bool assemble_threads(const struct session *session, const struct capture *capture,
                      struct profile *profile, struct error *error)
{
    const struct target *target = session->target;
    if (!target->threads.len)
        return fail(error,
                    "the core lists no threads, so its notes are cut or damaged; copy it again");
    backtraces_into_profile(profile, &session->scope, capture->memory, &target->threads);
    session_describe(session, &profile->notes);
    name_generated_code(session, profile);
    profile->time_nanos = target->time_nanos;
    profile->run = target->run;
    return true;
}

void assemble_last_seen(const struct session *session, struct capture *capture,
                        const struct thread *thread, const char *role)
{
    AUTO_FREE char *stack = backtraces_summary(&session->scope, capture->memory, thread);
    if (stack)
        notes_add(&capture->notes, NOTE_LAST_SEEN, "where: thread %d%s was in %s", thread->tid,
                  role, stack);
}
