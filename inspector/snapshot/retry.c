/* A stopped process is not a consistent one: a thread may be in the middle of malloc. So a copy
 * that shows faults is taken again, after the threads have had time to move on. */
#include "base/clock.h"
#include "snapshot/attempt.h"

/* A copy of all takes far longer than one of chosen pages, and one without a pause is seldom any
 * better the next time. */
enum { MAX_COPIES_OF_PAGES = 16, MAX_COPIES_OF_ALL = 5, MAX_COPIES_UNPAUSED = 4 };
/* A stop that finds the profiler's lock held takes microseconds, so there can be many of those. */
enum { MAX_STOPS = 100 };
/* The first copies leave out the pages that matter only while the tables are changing. */
enum { QUICK_COPIES = 2 };
/* After this many stops, the records that were read ahead of the pause are given up. */
enum { MAX_STOPS_WITH_LEARNED = 30 };

static unsigned max_copies(const struct attempt *attempt)
{
    if (attempt->pauses)
        return attempt->copies_all ? MAX_COPIES_OF_ALL : MAX_COPIES_OF_PAGES;
    if (!attempt->session->target->runs_on)
        return 1;
    /* Without a pause, only the page cache is filled again. */
    if (attempt->has_room && attempt_needs(attempt, NEED_OBJECTS))
        return 1;
    vec_each (part, &attempt->snapshot->parts)
        if (part->heap->has_census && !part->heap->allocator->prefetch)
            return 1;
    return MAX_COPIES_UNPAUSED;
}

/* Reads ahead what cannot change, so that the pause has to copy only the newer records. Returns
 * whether there was enough to be worth it. */
static bool learn_records(struct attempt *attempt)
{
    bool has_learned = false;
    vec_each (part, &attempt->snapshot->parts) {
        struct heap *heap = part->heap;
        if (heap_has_tables(heap) && part->profiler->learn)
            heap->learned = heap->allocator->profiler->learn(heap, &attempt->session->cache);
        has_learned |= heap->learned != NULL;
    }
    return has_learned;
}

/* Returns whether anything had been learned. */
static bool forget_records(struct attempt *attempt)
{
    bool had_any = false;
    vec_each (part, &attempt->snapshot->parts) {
        struct heap *heap = part->heap;
        had_any |= heap->learned != NULL;
        if (heap->learned)
            heap->allocator->profiler->free(heap->learned);
        heap->learned = NULL;
    }
    return had_any;
}

/* As stops and time run out, a copy that is sure to be made beats one that is sure to be whole. */
static void choose_tactics(struct attempt *attempt)
{
    bool is_short_of_time = attempt_time_left(attempt) < attempt->request->budget->limit / 2;
    /* The newer records alone can be proved whole only while no thread holds the lock. */
    if ((attempt->stops >= MAX_STOPS_WITH_LEARNED || is_short_of_time) && forget_records(attempt))
        copy_dry_run(attempt);
    attempt->insists = attempt->stops + 1 >= MAX_STOPS || is_short_of_time;
    attempt->is_thorough = attempt->copies >= QUICK_COPIES || attempt->insists;
}

static bool is_worth_another(const struct attempt *attempt, struct faults faults,
                             uint64_t last_damage)
{
    /* The samples of a process that runs on were read with retries of their own. */
    if (!faults.of_heaps && !(faults.lacks_samples && attempt->pauses))
        return false;
    if (attempt->copies >= max_copies(attempt))
        return false;
    if (!attempt->pauses)
        return true;
    if (attempt->copies_all &&
        (attempt->session->target->is_torn || !whole_copy_can_be_exact(attempt)))
        return false;
    uint64_t damage = faults.of_samples + faults.of_heaps;
    bool saw_all = attempt->is_thorough || attempt->copies_all || !faults.lacks_samples;
    bool is_lasting = saw_all && damage && damage == last_damage;
    /* A copy that runs out of time overwrites this one, and only samples outlive their copy. */
    bool has_time = attempt->snapshot->needs == NEED_SAMPLES ||
                    attempt_time_left(attempt) > 3 * attempt->last_pause;
    return !is_lasting && has_time && !attempt->insists;
}

static bool has_earlier_samples(const struct attempt *attempt)
{
    vec_each (part, &attempt->snapshot->parts)
        if (part->samples)
            return attempt->snapshot->needs == NEED_SAMPLES;
    return false;
}

static bool retry(struct attempt *attempt, struct error *error)
{
    for (uint64_t last_damage = 0;;) {
        if (attempt->pauses)
            choose_tactics(attempt);
        enum copy_result result = copy_once(attempt, error);
        if (result == COPY_FAILED)
            return error->kind == ERROR_TIMEOUT && has_earlier_samples(attempt);
        if (result == COPY_DONE) {
            struct faults faults = read_copy(attempt);
            forget_records(attempt);
            attempt->copies++;
            if (!is_worth_another(attempt, faults, last_damage))
                return true;
            last_damage = faults.of_samples + faults.of_heaps;
            copy_dry_run(attempt);
        }
        /* The thread that holds a lock needs a turn on a processor. */
        if (attempt->pauses)
            sleep_seconds(
                attempt->copies_all && attempt->copies ? 2e-3 : MIN(attempt->stops * 1e-4, 3e-3));
    }
}

bool retry_until_consistent(struct attempt *attempt, struct error *error)
{
    attempt->copies = 0;
    bool has_learned = attempt->pauses && attempt->snapshot->needs == NEED_SAMPLES &&
                       !has_earlier_samples(attempt) && learn_records(attempt);
    if (attempt->pauses && attempt->uses_cache)
        page_cache_clear(&attempt->session->cache);
    copy_dry_run(attempt);
    bool is_taken = retry(attempt, error);
    forget_records(attempt);
    /* The copy of large tables would add to the memory of all that follows. */
    if (has_learned)
        session_rest(attempt->session);
    return is_taken;
}
