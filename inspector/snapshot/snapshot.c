#include "snapshot/snapshot.h"

#include <assert.h>

#include "base/text.h"
#include "snapshot/attempt.h"
#include "snapshot/samples.h"

/* This much of a dying thread's stack has its innermost frames, and the vDSO is smaller still. */
enum { DYING_STACK_BYTES = 128 << 10, MAX_VDSO_BYTES = 16 << 10 };

/* Its records lie among its objects, so to count it is to read all its pages. */
static bool is_read_whole(const struct heap *heap)
{
    return heap->has_census && !heap->allocator->prefetch;
}

/* A core that lacks its end, or its list of files, can still hold records. */
static void presume_profiler(struct session *session)
{
    if (session->target->is_live || session_profiler_heap(session) ||
        !(session->target->is_cut || !session->modules.list.len))
        return;
    struct heap *presumed = allocator_with_profiler()->profiler->presume(&session->scope);
    vec_push(&session->heaps, presumed);
    memmove(session->heaps.at + 1, session->heaps.at,
            (session->heaps.len - 1) * sizeof *session->heaps.at);
    session->heaps.at[0] = presumed;
}

/* Nearly every stack passes through the main program and libc. */
static void warm_up_symbols(struct session *session)
{
    vec_each (module, &session->modules.list)
        if ((module->is_main || starts_with(path_base(module->path), "libc.so")) &&
            binary_cache_match(session->binaries, &session->modules, module, NULL))
            binary_warm_up(module->binary);
}

static bool has_census(const struct snapshot *snapshot, bool only_cheap)
{
    vec_each (part, &snapshot->parts)
        if (part->heap->has_census && !(only_cheap && is_read_whole(part->heap)))
            return true;
    return false;
}

/* Drops the heaps that would be read whole. With a reason, each gets a note. */
static void keep_cheap_heaps(struct snapshot *snapshot, const char *why)
{
    size_t kept = 0;
    vec_each (part, &snapshot->parts) {
        if (!is_read_whole(part->heap))
            snapshot->parts.at[kept++] = *part;
        else if (why)
            notes_add(&snapshot->notes, NOTE_HEAP_LEFT_OUT,
                      "%s's malloc is in use too, but counts as other anonymous memory: %s",
                      part->heap->allocator->name, why);
    }
    snapshot->parts.len = kept;
}

static void choose_heaps(const struct session *session, const struct snapshot_request *request,
                         struct snapshot *snapshot)
{
    bool counts = snapshot->needs & (NEED_CENSUS | NEED_OBJECTS);
    vec_each (each, &session->heaps) {
        struct heap *heap = *each;
        bool is_named = !request->allocator || !strcmp(request->allocator, heap->allocator->name);
        if (is_named && (counts || ((snapshot->needs & NEED_SAMPLES) && heap->allocator->profiler)))
            vec_push(&snapshot->parts, {.heap = heap, .profiler = heap->allocator->profiler});
    }
    if (request->is_frugal && counts && !(snapshot->needs & NEED_OBJECTS) &&
        has_census(snapshot, true))
        keep_cheap_heaps(snapshot, NULL);
}

/* Decides how the process is held, which copies are made, and where each heap is read from. */
static void choose_route(struct attempt *attempt)
{
    struct session *session = attempt->session;
    struct snapshot *snapshot = attempt->snapshot;
    struct target *target = session->target;
    bool lives_on = target->is_live && !session->is_dying, reads_whole = false, reads_pages = false;
    bool counts = attempt_needs(attempt, NEED_CENSUS | NEED_OBJECTS);
    vec_each (part, &snapshot->parts) {
        reads_whole |= counts && is_read_whole(part->heap);
        reads_pages |= !is_read_whole(part->heap) ||
                       (attempt_needs(attempt, NEED_SAMPLES) && heap_has_tables(part->heap));
    }
    bool needs_all = attempt_needs(attempt, NEED_THREADS | NEED_OBJECTS);
    attempt->pauses = lives_on && attempt->request->hold == HOLD_BY_PAUSE;
    target->runs_on = lives_on && !attempt->pauses;
    target->is_torn &= !lives_on;
    /* Nothing is copied whole from a dying process: memory is short, and the kernel holds it. */
    attempt->copies_all = lives_on && (needs_all || reads_whole);
    /* One pause gives one instant, so a copy of everything serves every heap. */
    attempt->uses_cache = target->is_live && reads_pages && !(needs_all && attempt->pauses);

    const struct memory *cache = &session->cache.memory, *whole = attempt->copies_all
                                                                      ? &session->memory_copy.memory
                                                                      : &target->memory;
    snapshot->memory = target->is_live && !needs_all ? cache : whole;
    vec_each (part, &snapshot->parts)
        part->memory =
            attempt->uses_cache && !(counts && is_read_whole(part->heap)) ? cache : whole;
}

/* If a copy of all is refused, a census can still have the heaps that need none. */
static bool prepare(struct attempt *attempt, struct error *error)
{
    choose_route(attempt);
    if (whole_copy_prepare(attempt, error)) {
        /* The allocators' records must be of the same moment as the roots, or nearly so. */
        vec_each (part, &attempt->snapshot->parts)
            if (attempt->has_room && attempt_needs(attempt, NEED_OBJECTS))
                part->memory = attempt->snapshot->memory;
        return true;
    }
    if (attempt_needs(attempt, NEED_THREADS | NEED_OBJECTS) || !has_census(attempt->snapshot, true))
        return false;
    keep_cheap_heaps(attempt->snapshot, error->message);
    choose_route(attempt);
    return true;
}

static bool are_samples_complete(const struct snapshot *snapshot)
{
    vec_each (part, &snapshot->parts)
        if (part->samples && !part->samples->complete)
            return false;
    return true;
}

/* What was read of a process that ended or called exec meanwhile describes nothing. Samples that
 * were proved complete are the exception. */
static bool outlived_the_copy(const struct attempt *attempt, struct error *error)
{
    const struct session *session = attempt->session;
    if (!session->target->is_live || session->is_dying ||
        (are_samples_complete(attempt->snapshot) &&
         !attempt_needs(attempt, NEED_CENSUS | NEED_OBJECTS)) ||
        process_has_same_image(&session->process))
        return true;
    return fail(error,
                "process %d ended or called exec while it was being read; try again, or use "
                "'heapinspect watch'",
                session->target->pid);
}

/* A copy of all has the salvaged records already, and is too dear to make twice. */
static bool read_salvaged(struct attempt *attempt, struct error *error)
{
    struct snapshot *snapshot = attempt->snapshot;
    /* A salvage may have changed a layout, and so what can be measured. */
    vec_each (part, &snapshot->parts)
        part->size.is_known = false;
    if (!attempt_needs(attempt, NEED_OBJECTS))
        return retry_until_consistent(attempt, error);
    read_samples(attempt->session, snapshot, false);
    if (!attempt->session->target->runs_on)
        read_inventory(snapshot);
    return true;
}

static bool finish_samples(struct attempt *attempt, struct error *error)
{
    struct session *session = attempt->session;
    struct snapshot *snapshot = attempt->snapshot;
    if (samples_salvage(session, snapshot) && !read_salvaged(attempt, error))
        return false;
    snapshot->has_samples = samples_exist(session, snapshot, error);
    if (snapshot->has_samples)
        samples_complete(session, snapshot);
    return snapshot->has_samples || attempt->request->samples_are_optional;
}

/* The process may have mapped more since it was last looked at, and the copy has that. */
static void measure_mappings(struct attempt *attempt)
{
    struct session *session = attempt->session;
    bool kept = session->process.keeps_threads;
    session->process.keeps_threads = true;
    if (!attempt->copies_all)
        session_refresh_modules(session, &(struct error){0});
    session->process.keeps_threads = kept;
    attempt->snapshot->resident = process_resident_by_mapping(&session->process);
}

/* Refuses a request that the target cannot meet, before anything is copied. */
static bool check_needs(struct session *session, const struct snapshot_request *request,
                        struct snapshot *snapshot, struct error *error)
{
    if ((snapshot->needs & NEED_SAMPLES) && !request->samples_are_optional)
        presume_profiler(session);
    if ((snapshot->needs & NEED_SAMPLES) && !session_may_have_samples(session)) {
        if (!request->samples_are_optional)
            return session_explain_no_profile(session, error);
        snapshot->needs &= ~(unsigned)NEED_SAMPLES;
    }
    choose_heaps(session, request, snapshot);
    if (!(snapshot->needs & (NEED_CENSUS | NEED_OBJECTS)) || has_census(snapshot, false))
        return true;
    if (request->allocator && !snapshot->parts.len)
        return fail(error, "no heap of %s is in use in this process; leave out --allocator",
                    request->allocator);
    return session_explain_no_census(session, error);
}

static bool take(struct attempt *attempt, struct error *error)
{
    struct session *session = attempt->session;
    if (!check_needs(session, attempt->request, attempt->snapshot, error))
        return false;
    if (attempt_needs(attempt, NEED_SAMPLES) && !session->target->is_live &&
        session_is_profiling(session))
        warm_up_symbols(session);
    if (!prepare(attempt, error) || !retry_until_consistent(attempt, error) ||
        !outlived_the_copy(attempt, error))
        return false;
    if (attempt_needs(attempt, NEED_SAMPLES) && !finish_samples(attempt, error))
        return false;
    if (!attempt_needs(attempt, NEED_CENSUS))
        return true;
    if (attempt_needs(attempt, NEED_OBJECTS))
        read_censuses(attempt->snapshot);
    if (session->target->is_live)
        measure_mappings(attempt);
    return true;
}

bool snapshot_take(struct session *session, const struct snapshot_request *request,
                   struct snapshot *snapshot, struct error *error)
{
    assert(request->needs && (request->budget || request->hold == HOLD_NEVER));
    *snapshot = (struct snapshot){.needs = request->needs};
    struct attempt attempt = {.session = session, .request = request, .snapshot = snapshot};
    bool is_taken = take(&attempt, error);
    vec_free(&attempt.cached);
    return is_taken;
}

bool snapshot_take_best(struct session *session, struct snapshot_request request,
                        struct snapshot *snapshot, struct error *error)
{
    if (session_may_have_samples(session) || !session_has_census(session)) {
        request.needs = NEED_SAMPLES;
        if (snapshot_take(session, &request, snapshot, error))
            return true;
        if (session_is_profiling(session) || !session_has_census(session) ||
            notes_find(&snapshot->notes, NOTE_MEMORY_REAPED))
            return false;
        snapshot_free(snapshot);
    }
    request.needs = NEED_CENSUS;
    if (!snapshot_take(session, &request, snapshot, error))
        return false;
    struct error why;
    session_explain_no_profile(session, &why);
    notes_add(&snapshot->notes, NOTE_CENSUS_INSTEAD,
              "this is a census of the arenas and has no stacks, because %s", why.message);
    return true;
}

void snapshot_add_stack(struct session *session, const struct thread *thread)
{
    const struct mapping *stack = mappings_find(&session->target->mappings, thread->in_stack);
    if (!session->target->is_live || !thread->has_registers || !stack)
        return;
    session->cache.frozen = false;
    memory_want(&session->cache.memory, thread->in_stack,
                MIN(DYING_STACK_BYTES, stack->range.end - thread->in_stack));
    memory_want(&session->cache.memory, session->target->vdso, MAX_VDSO_BYTES);
    page_cache_fetch(&session->cache, false);
    session->cache.frozen = true;
}

void snapshot_renew_inventory(struct session *session, struct snapshot *snapshot)
{
    assert(session->target->runs_on && (snapshot->needs & NEED_OBJECTS));
    page_cache_clear(&session->cache);
    copy_pages(session, snapshot, NEED_CENSUS, false);
    session->cache.frozen = false;
    vec_each (part, &snapshot->parts)
        part->memory = is_read_whole(part->heap) ? part->memory : &session->cache.memory;
    read_inventory(snapshot);
}

void snapshot_free(struct snapshot *snapshot)
{
    vec_each (part, &snapshot->parts)
        if (part->samples)
            part->profiler->free(part->samples);
    vec_free(&snapshot->parts);
    censuses_free(&snapshot->censuses);
    alloc_free(snapshot->resident);
    inventory_free(&snapshot->inventory);
    notes_free(&snapshot->notes);
    *snapshot = (struct snapshot){0};
}
