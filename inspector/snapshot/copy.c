/* Copies the pages of a running or dying process. While the process is stopped, this only copies.
 * whole_copy.c does the part that concerns a copy of all pages. */
#include "base/text.h"
#include "snapshot/attempt.h"
#include "target/pause.h"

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
            part->profiler->is_busy &&
            part->profiler->is_busy(part->heap, &attempt->session->target->memory))
            return true;
    return false;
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
    if (!attempt->copies_all || work->is_late)
        return;
    enum copy_result result = whole_copy_take_held(attempt, deadline, work->error);
    work->has_ended = result == COPY_FAILED;
    work->was_busy = result == COPY_SKIPPED;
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
    if (pause.limit <= 0) {
        explain_timeout(attempt, &pause, error);
        return COPY_FAILED;
    }
    session->process.reads_in_batches = !attempt->copies_all;
    bool was_paused = pause_process(&session->process, &pause, error);
    session->process.reads_in_batches = false;
    if (!was_paused || work.has_ended)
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
    if (attempt->copies_all && !work.was_busy)
        whole_copy_check(attempt);
    return work.was_busy ? COPY_SKIPPED : COPY_DONE;
}

/* If the allocators' records are not in a copy of all, they come last, so that they list every
 * object that the roots point to. */
static void copy_running(struct attempt *attempt)
{
    struct session *session = attempt->session;
    if (!attempt->copies) {
        if (attempt->copies_all)
            whole_copy_take_running(attempt);
        read_samples(session, attempt->snapshot, true);
    }
    if (!attempt_needs(attempt, NEED_CENSUS | NEED_OBJECTS) ||
        (attempt->has_room && attempt_needs(attempt, NEED_OBJECTS)))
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
