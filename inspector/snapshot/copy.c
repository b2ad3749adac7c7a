/* Copies the pages of a running or dying process. While the process is stopped, this only copies.
 */
#include <math.h>

#include "base/available_memory.h"
#include "base/clock.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/units.h"
#include "snapshot/attempt.h"
#include "target/pause.h"
#include "target/ptrace.h"

enum {
    DRY_RUNS = 3,               /* The quickest is the one that no other process disturbed. */
    BELOW_STACK_POINTER = 4096, /* This covers the red zone. */
    MAX_STACK_BYTES = 64 << 20, /* Eight times the usual limit of a stack. */
    SPARE_BYTES = 8 << 20,      /* For the pages that are written between the plan and the pause. */
};
#define MAX_PLANNING_SECONDS 120.0
/* How much longer than its estimate a pause may turn out to be. */
#define PAUSE_MARGIN 1.25

void copy_pages(struct session *session, const struct snapshot *snapshot, unsigned needs,
                bool thorough)
{
    const struct memory *cache = &session->cache.memory;
    session->cache.frozen = false;
    vec_each (part, &snapshot->parts) {
        const struct heap *heap = part->heap;
        if ((needs & NEED_SAMPLES) && heap_has_tables(heap))
            heap->allocator->profiler->prefetch(heap, cache, thorough);
        if ((needs & (NEED_CENSUS | NEED_OBJECTS)) && heap->has_census && heap->allocator->prefetch)
            heap->allocator->prefetch(heap, cache);
    }
    page_cache_fetch(&session->cache, false);
    session->cache.frozen = true;
}

void copy_dry_run(struct attempt *attempt)
{
    if (!attempt->pauses || !attempt->uses_cache)
        return;
    copy_pages(attempt->session, attempt->snapshot, attempt->snapshot->needs, true);
    page_cache_expire(&attempt->session->cache);
}

/* A census needs none of the pages of a heap whose records are in the page cache, and those may be
 * most of the process. A count of the running process says which they are. */
static void list_cached_pages(struct attempt *attempt)
{
    struct session *session = attempt->session;
    page_cache_clear(&session->cache);
    copy_pages(session, attempt->snapshot, NEED_CENSUS, false);
    vec_each (part, &attempt->snapshot->parts) {
        const struct allocator *allocator = part->heap->allocator;
        if (!part->heap->has_census || !allocator->prefetch)
            continue;
        CLEANUP(census_free)
        struct census census = {.terms = allocator->terms, .claimed = &attempt->cached};
        allocator->count(part->heap, part->memory, &census);
        vec_append(&attempt->cached, census.pages.at, census.pages.len);
        ranges_merge(&attempt->cached);
    }
}

/* Lists the pages for the memory copy. False if the deadline passes. */
static bool plan(struct attempt *attempt, double deadline)
{
    struct session *session = attempt->session;
    bool needs_all = attempt_needs(attempt, NEED_CENSUS | NEED_OBJECTS);
    AUTO_VEC range_vec wanted = {0};
    struct range rest = {0, needs_all ? ADDRESS_LIMIT : 0};
    for (struct range part; ranges_next_outside(&attempt->cached, &rest, &part);)
        vec_push(&wanted, part);
    vec_each (thread, &session->target->threads) {
        const struct mapping *stack = mappings_find(&session->target->mappings, thread->in_stack);
        if (stack)
            vec_push(&wanted, {MAX(thread->in_stack - BELOW_STACK_POINTER, stack->range.start),
                               MIN(thread->in_stack + MAX_STACK_BYTES, stack->range.end)});
    }
    ranges_merge(&wanted);
    session->memory_copy.is_open = !needs_all || !attempt->pauses;
    return memory_copy_plan(&session->memory_copy, &wanted, deadline);
}

static bool look_ahead(struct attempt *attempt, struct error *error)
{
    struct session *session = attempt->session;
    if (!session_refresh_modules(session, error))
        return false;
    process_peek_at_threads(&session->process);
    if (attempt_needs(attempt, NEED_OBJECTS)) {
        descriptors_list(&session->descriptors, &session->process);
        descriptors_read_pointers(&session->descriptors, &session->process);
        shared_files_open(&session->memory_copy.shared, &session->process, &session->descriptors);
    }
    return plan(attempt, clock_seconds() + MAX_PLANNING_SECONDS) ||
           fail(error,
                "the process maps so much that its pages could not be listed in %s; take a core "
                "with gcore, and give that",
                human_seconds(MAX_PLANNING_SECONDS).text);
}

static uint64_t bytes_needed(const struct memory_copy *copy)
{
    return copy->size + copy->size / 16 + SPARE_BYTES;
}

/* A pause that would outlast the budget is not begun. `planning` is how long the plan took, which
 * the pause will make again. */
static bool check_pause(struct attempt *attempt, double planning, struct error *error)
{
    struct memory_copy *copy = &attempt->session->memory_copy;
    uint64_t available = available_memory();
    if (bytes_needed(copy) > available)
        return fail(error,
                    "a copy of the process needs %s of memory, and only %s is available, so it was "
                    "not stopped; use --no-stop, which can do without a copy, or give a core",
                    human_bytes((double)bytes_needed(copy)).text,
                    human_bytes((double)available).text);
    double copying = INFINITY,
           stopping = (double)attempt->session->target->threads.len * SECONDS_FOR_A_THREAD;
    for (int i = 0; i < DRY_RUNS; i++)
        copying = fmin(copying, memory_copy_dry_run(copy));
    double estimate = PAUSE_MARGIN * (planning + stopping + copying);
    if (estimate > attempt_time_left(attempt))
        return fail_as(error, ERROR_TIMEOUT,
                       "copying %s would pause the process for about %s, which is above "
                       "--max-pause (%s), so it was not stopped; allow that with --max-pause %.0f, "
                       "or use --no-stop for an approximate result, or give a core",
                       human_bytes((double)copy->size).text, human_seconds(estimate).text,
                       human_seconds(attempt->request->budget->limit).text,
                       ceil(estimate * 20) * 100);
    return memory_copy_reserve(copy, bytes_needed(copy), true) ||
           fail(error, "there is no memory for a copy of %s; use --no-stop, or give a core",
                human_bytes((double)copy->size).text);
}

bool copy_prepare(struct attempt *attempt, struct error *error)
{
    if (!attempt->copies_all)
        return true;
    if (attempt->uses_cache && !attempt_needs(attempt, NEED_OBJECTS))
        list_cached_pages(attempt);
    double start = clock_seconds();
    return look_ahead(attempt, error) &&
           (!attempt->pauses || check_pause(attempt, clock_seconds() - start, error));
}

/* What happens during one pause. */
struct paused_work {
    struct attempt *attempt;
    struct error *error;
    bool was_busy, has_ended, is_late;
};

static bool is_profiler_busy(const struct attempt *attempt)
{
    vec_each (part, &attempt->snapshot->parts)
        if (attempt_needs(attempt, NEED_SAMPLES) && heap_has_tables(part->heap) &&
            part->heap->allocator->profiler->is_busy(part->heap, &attempt->session->target->memory))
            return true;
    return false;
}

/* Threads and mappings come and go, so they are listed again while nothing moves. */
static void copy_all_paused(struct paused_work *work, double deadline)
{
    struct session *session = work->attempt->session;
    work->has_ended = !session_refresh_modules(session, work->error);
    if (work->has_ended)
        return;
    vec_each (thread, &session->target->threads)
        thread_read_all_registers(thread, session->target->machine);
    if (attempt_needs(work->attempt, NEED_OBJECTS))
        descriptors_read_pointers(&session->descriptors, &session->process);
    work->is_late =
        !plan(work->attempt, deadline) || !memory_copy_fill(&session->memory_copy, deadline, NULL);
}

static void work_while_paused(void *context, double deadline)
{
    struct paused_work *work = context;
    struct attempt *attempt = work->attempt;
    struct page_cache *cache = &attempt->session->cache;
    if (attempt->uses_cache) {
        work->was_busy = !attempt->insists && is_profiler_busy(attempt);
        if (work->was_busy)
            return;
        cache->deadline = deadline;
        page_cache_fetch(cache, true);
        if (!cache->timed_out)
            copy_pages(attempt->session, attempt->snapshot, attempt->snapshot->needs,
                       attempt->is_thorough);
        work->is_late = cache->timed_out;
    }
    if (attempt->copies_all && !work->is_late)
        copy_all_paused(work, deadline);
}

static void explain_timeout(const struct attempt *attempt, const struct pause *pause,
                            struct error *error)
{
    struct short_text limit = human_seconds(attempt->request->budget->limit);
    if (pause->slow_thread &&
        process_thread_state(&attempt->session->process, pause->slow_thread) == 'D')
        error_set(error, ERROR_TIMEOUT,
                  "timed out: thread %d is stuck in the kernel and did not stop within "
                  "--max-pause (%s); the process runs on, and --no-stop can read it",
                  pause->slow_thread, limit.text);
    else
        error_set(error, ERROR_TIMEOUT,
                  "timed out: the pause would exceed --max-pause (%s), so the process was let go; "
                  "raise the limit, or use --no-stop",
                  limit.text);
}

static enum copy_result copy_paused(struct attempt *attempt, struct error *error)
{
    struct session *session = attempt->session;
    uint64_t image = session->process.image;
    struct paused_work work = {.attempt = attempt, .error = error};
    struct pause pause = {.limit = attempt_time_left(attempt),
                          .work = work_while_paused,
                          .context = &work,
                          .threads = attempt->copies_all ? NULL : &session->target->threads};
    if (!pause_process(&session->process, &pause, error) || work.has_ended)
        return COPY_FAILED;
    attempt->stops++;
    attempt->last_pause = pause.seconds;
    attempt->request->budget->stops++;
    attempt->request->budget->spent += pause.seconds;
    if (pause.timed_out || work.is_late) {
        explain_timeout(attempt, &pause, error);
        return COPY_FAILED;
    }
    if (session->process.image != image) {
        error_set(error, ERROR_OTHER, "process %d called exec while it was being read; try again",
                  session->target->pid);
        return COPY_FAILED;
    }
    return work.was_busy ? COPY_SKIPPED : COPY_DONE;
}

/* The allocators' records come last, so that they list every object that the copy points to. */
static void copy_running(struct attempt *attempt)
{
    struct session *session = attempt->session;
    struct memory_copy *copy = &session->memory_copy;
    if (!attempt->copies) {
        /* Whatever is not copied is read from the process when it is needed. */
        if (attempt->copies_all && !attempt->request->is_frugal &&
            bytes_needed(copy) <= copy->room + available_memory() / 2)
            memory_copy_fill(copy, INFINITY, attempt->request->progress);
        read_samples(session, attempt->snapshot, true);
    }
    if (!attempt_needs(attempt, NEED_CENSUS | NEED_OBJECTS))
        return;
    page_cache_clear(&session->cache);
    copy_pages(session, attempt->snapshot, NEED_CENSUS, false);
    session->cache.frozen = !attempt_needs(attempt, NEED_OBJECTS);
}

/* The copy comes before anything that needs new memory, which under an OOM can mean a long wait. A
 * second copy, after a salvage, only adds pages. */
static void copy_dying(struct attempt *attempt)
{
    struct session *session = attempt->session;
    bool is_first = !attempt->stops++;
    if (is_first)
        page_cache_clear(&session->cache);
    copy_pages(session, attempt->snapshot, attempt->snapshot->needs, true);
    if (is_first && session_was_reaped(session))
        notes_add(&attempt->snapshot->notes, NOTE_MEMORY_REAPED,
                  "the kernel began to take the memory back before the copy was done");
    if (is_first)
        session_refresh_modules(session, &(struct error){0});
}

enum copy_result copy_once(struct attempt *attempt, struct error *error)
{
    if (attempt->pauses)
        return copy_paused(attempt, error);
    if (attempt->session->target->runs_on)
        copy_running(attempt);
    else if (attempt->session->target->is_live)
        copy_dying(attempt);
    return COPY_DONE;
}
