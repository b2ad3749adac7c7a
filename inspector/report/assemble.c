#include "report/assemble.h"

#include "base/text.h"
#include "report/census_profile.h"
#include "report/coverage.h"
#include "runtime/script_frames.h"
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

/* False for a heap that adds nothing to a profile. */
static bool has_profile(const struct heap_snapshot *part)
{
    return part->heap->profiling == PROFILING_ON && part->samples;
}

static void add_heap(const struct session *session, const struct snapshot *snapshot, size_t index,
                     struct profile *profile)
{
    const struct heap_snapshot *part = &snapshot->parts.at[index];
    const char *module = path_base(heap_module_path(part->heap));
    size_t profilers = 0;
    vec_each (each, &snapshot->parts)
        profilers += each->profiler != NULL;
    int64_t before = profile_total(profile, INUSE_SPACE);
    struct sample_labels labels = {profilers > 1 ? module : "", thread_table_find,
                                   &session->thread_table};
    part->heap->allocator->profiler->add_to_profile(part->heap, part->samples, &labels, profile);
    if (profilers > 1)
        notes_add(
            &profile->notes, NOTE_HEAP_TOTAL, "heap %zu: %s in the %s of %s, at a period of %s",
            index + 1, human_bytes((double)(profile_total(profile, INUSE_SPACE) - before)).text,
            part->heap->allocator->name, module, human_bytes((double)part->samples->period).text);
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

static void assemble_stacks(struct session *session, const struct snapshot *snapshot,
                            struct profile *profile)
{
    bool accumulates = false, has_peak = false;
    uint64_t period = 0;
    vec_each (part, &snapshot->parts) {
        accumulates |= part->samples && part->samples->accumulates;
        has_peak |= part->samples && part->samples->has_peak;
        period = MAX(period, part->samples ? part->samples->period : 0);
    }
    profile_init_heap(profile, accumulates, (int64_t)period);
    if (has_peak)
        profile_add_peak_types(profile);
    session_describe(session, &profile->notes);
    notes_copy(&profile->notes, &snapshot->notes);
    for (size_t i = 0; i < snapshot->parts.len; i++) {
        if (has_profile(&snapshot->parts.at[i]))
            add_heap(session, snapshot, i, profile);
        else
            note_left_out(snapshot->parts.at[i].heap, &profile->notes);
    }
    coverage_add(session, snapshot, profile);
    symbolize_raw(profile, session->binaries, &session->modules, &session->target->mappings,
                  session->target->page_size);
    name_generated_code(session, profile);
}

void assemble_profile(struct session *session, struct snapshot *snapshot, struct profile *profile)
{
    if (snapshot->has_samples) {
        assemble_stacks(session, snapshot, profile);
    } else {
        CLEANUP(memory_summary_free) struct memory_summary summary;
        memory_summary_of_snapshot(&summary, session, snapshot);
        census_to_profile(&summary, profile);
    }
    profile->time_nanos = session->target->time_nanos;
    profile->run = session->target->run;
}

void assemble_objects(struct snapshot *snapshot, object_vec *objects)
{
    uint32_t first_sample = 0;
    vec_each (part, &snapshot->parts) {
        size_t first = objects->len;
        if (!has_profile(part))
            continue;
        /* A copy of all is from the same instant as the samples, or reads the process itself. */
        const struct memory *memory =
            snapshot->needs & NEED_OBJECTS ? snapshot->memory : part->memory;
        if (part->heap->has_census)
            part->profiler->list_objects(part->heap, memory, part->samples, objects,
                                         &snapshot->notes);
        else
            notes_add(&snapshot->notes, NOTE_HEAP_UNREADABLE,
                      "the page map of one %s cannot be read, so its objects are missing",
                      part->heap->allocator->name);
        for (; first < objects->len; first++)
            objects->at[first].record += first_sample;
        first_sample += (uint32_t)part->samples->record_count;
    }
}

/* Heaps that are quick to ask come first, so a later one is asked only if it may have the answer.
 */
static bool may_know_better(const struct heap *heap, const struct heap *answered,
                            const struct address_answer *answer)
{
    return !answered || (heap->parent == answered->anchor && answer->place.kind == PLACE_OBJECT);
}

struct address_answer assemble_address(const struct session *session, struct snapshot *snapshot,
                                       uint64_t address)
{
    const struct mapping *mapping = mappings_find(&session->target->mappings, address);
    struct address_answer answer = {.address = address,
                                    .allocator = vec_at(&snapshot->parts, 0).heap->allocator->name,
                                    .mapping = mapping ? mapping->path : NULL};
    const struct heap *answered = NULL;
    vec_each (part, &snapshot->parts) {
        if (!part->heap->has_census || !may_know_better(part->heap, answered, &answer))
            continue;
        struct place place = part->heap->allocator->find_address(part->heap, part->memory, address,
                                                                 &snapshot->notes);
        if (place.kind == PLACE_OUTSIDE)
            continue;
        answered = part->heap;
        answer.place = place;
        answer.allocator = answered->allocator->name;
    }
    return answer;
}

/* Interpreted frames lie outside the stacks, which are all that was copied in the pause. */
static void note_later_frames(const struct target *target, const struct interpreted_frames *frames,
                              note_vec *notes)
{
    vec_each (frame, &frames->list) {
        const struct thread *thread = &vec_at(&target->threads, frame->thread);
        if (!thread_is_in_system_call(thread, target->machine) &&
            !notes_find(notes, NOTE_APPROXIMATE))
            notes_add(notes, NOTE_APPROXIMATE,
                      "thread %d was running, so its interpreted frames are of a moment after its "
                      "native ones; 'heapinspect report' takes both at one instant",
                      thread->tid);
    }
}

bool assemble_threads(const struct session *session, const struct snapshot *snapshot,
                      int crashed_tid, struct profile *profile, struct error *error)
{
    const struct target *target = session->target;
    if (!target->threads.len)
        return fail(error,
                    "the core lists no threads, so its notes are cut or damaged; copy it again");
    CLEANUP(notes_free) note_vec notes = {0};
    CLEANUP(script_frames_close)
    struct script_frames script =
        script_frames_open((struct image){&session->scope, snapshot->memory}, &notes);
    backtraces_into_profile(profile, &session->scope, snapshot->memory, &target->threads,
                            &script.frames, crashed_tid);
    if (target->is_live && !session->is_dying && !(snapshot->needs & NEED_OBJECTS))
        note_later_frames(target, &script.frames, &notes);
    notes_copy(&profile->notes, &notes);
    session_describe(session, &profile->notes);
    name_generated_code(session, profile);
    profile->time_nanos = target->time_nanos;
    profile->run = target->run;
    return true;
}

void assemble_last_seen(const struct session *session, struct snapshot *snapshot,
                        const struct thread *thread, const char *role)
{
    AUTO_FREE char *stack = backtraces_summary(&session->scope, snapshot->memory, thread);
    if (stack)
        notes_add_fact(&snapshot->notes, NOTE_LAST_SEEN, "where", "thread %d%s was in %s",
                       thread->tid, role, stack);
}
