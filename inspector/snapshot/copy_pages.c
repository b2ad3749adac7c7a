#include "snapshot/copy_pages.h"

#include "base/clock.h"
#include "base/text.h"
#include "target/pause.h"

enum { MAX_STOPS = 100, MAX_COPIES = 16, QUICK_COPIES = 2, STOPS_FOR_NEWS = 30 };

struct attempt {
    struct session *session;
    unsigned wants;
    bool insist, thorough, copied;
};

static bool is_busy(const struct attempt *attempt)
{
    const struct session *session = attempt->session;
    vec_each (heap, &session->heaps)
        if ((attempt->wants & WANT_SAMPLES) && heap_has_tables(*heap) &&
            (*heap)->allocator->profiler->is_busy(*heap, &session->target->memory))
            return true;
    return false;
}

static void copy_tables(void *context, double deadline)
{
    struct attempt *attempt = context;
    struct page_cache *cache = &attempt->session->cache;
    if (!attempt->insist && is_busy(attempt))
        return;
    cache->deadline = deadline;
    page_cache_fetch(cache, true);
    if (!cache->timed_out)
        copy_pages(attempt->session, attempt->wants, attempt->thorough);
    attempt->copied = true;
}

static uint64_t damage_of(const struct capture *capture)
{
    uint64_t damage = 0;
    vec_each (part, &capture->heaps)
        damage += part->samples ? part->samples->damage : 0;
    return damage;
}

bool stopped_explain_timeout(const struct session *session, const struct pause *pause,
                             struct error *error)
{
    struct short_text limit = human_seconds(session->options.max_pause);
    if (pause->slow_thread && process_thread_state(&session->process, pause->slow_thread) == 'D')
        return fail_as(error, ERROR_TIMEOUT,
                       "timed out: thread %d is stuck in the kernel and did not stop within "
                       "--max-pause (%s); the process runs on, "
                       "and --no-stop can read it",
                       pause->slow_thread, limit.text);
    return fail_as(error, ERROR_TIMEOUT,
                   "timed out: the pause would exceed --max-pause (%s), so the process was let go; "
                   "raise the limit, or use --no-stop",
                   limit.text);
}

/* Lists the pages to be copied, and makes their memory ours. */
static void dry_run(struct session *session, unsigned wants)
{
    copy_pages(session, wants, true);
    page_cache_expire(&session->cache);
}

/* Returns whether anything had been learned. */
static bool forget(struct session *session)
{
    bool had_any = false;
    vec_each (heap, &session->heaps) {
        had_any |= (*heap)->learned != NULL;
        if ((*heap)->learned)
            (*heap)->allocator->profiler->free((*heap)->learned);
        (*heap)->learned = NULL;
    }
    return had_any;
}

static bool copy_until_whole(struct session *session, struct capture *capture, struct error *error)
{
    unsigned wants = capture->wants;
    bool is_second_reading = capture->heaps.len;
    struct attempt attempt = {.session = session, .wants = wants};
    page_cache_clear(&session->cache);
    dry_run(session, wants);

    uint64_t last_damage = 0;
    for (unsigned copies = 0;;) {
        struct pause pause = {.limit = session->options.max_pause - capture->pause,
                              .work = copy_tables,
                              .context = &attempt,
                              .threads = &session->target->threads};
        /* News alone can be proved whole only while no thread holds its lock. */
        if ((capture->stops >= STOPS_FOR_NEWS || pause.limit < session->options.max_pause / 2) &&
            forget(session))
            dry_run(session, wants);
        attempt.insist =
            capture->stops + 1 >= MAX_STOPS || pause.limit < session->options.max_pause / 2;
        attempt.thorough = copies >= QUICK_COPIES || attempt.insist;
        attempt.copied = false;
        if (!pause_process(&session->process, &pause, error))
            return error->kind == ERROR_TIMEOUT && (copies || is_second_reading) &&
                   wants == WANT_SAMPLES;
        capture->stops++;
        capture->pause += pause.seconds;

        /* The samples of an earlier copy still stand, but its pages are gone. */
        if (pause.timed_out || session->cache.timed_out)
            return ((copies || is_second_reading) && wants == WANT_SAMPLES) ||
                   stopped_explain_timeout(session, &pause, error);
        if (attempt.copied) {
            bool complete = copy_read_samples(session, capture);
            forget(session);
            uint64_t faults = copy_census_faults(session, capture),
                     damage = damage_of(capture) + faults;
            bool is_lasting = (attempt.thorough || complete) && damage && damage == last_damage;
            /* A copy that runs out of time would cost us this one too. */
            bool has_time = pause.limit > 3 * pause.seconds || wants == WANT_SAMPLES;
            if ((complete && !faults) || is_lasting || !has_time || attempt.insist ||
                ++copies == MAX_COPIES)
                return true;
            last_damage = damage;
            dry_run(session, wants);
        }
        /* The holder of a lock needs a turn on a processor. */
        sleep_seconds(MIN(capture->stops * 1e-4, 3e-3));
    }
}

bool read_stopped(struct session *session, struct capture *capture, struct error *error)
{
    bool has_learned = false;
    vec_each (heap, &session->heaps) {
        if (capture->wants == WANT_SAMPLES && !capture->heaps.len && heap_has_tables(*heap))
            (*heap)->learned = (*heap)->allocator->profiler->learn(*heap, &session->cache);
        has_learned |= (*heap)->learned != NULL;
    }
    bool is_read = copy_until_whole(session, capture, error);
    forget(session);
    /* The copy of large tables would add to all that follows. */
    if (has_learned)
        session_rest(session);
    return is_read;
}
