/* Copies all the pages of a running process, with as short a pause as will do.
 *
 * The pages are first copied while the process runs, and then hashed again. That shows how long a
 * pause would be that reads them all. If it is short enough, the copy is exact. Otherwise the pause
 * takes the roots and the pages that change most, and a pass after it finds what it missed. */
#include <math.h>

#include "base/available_memory.h"
#include "base/clock.h"
#include "base/ranges.h"
#include "base/sort.h"
#include "base/text.h"
#include "snapshot/attempt.h"
#include "snapshot/root_pages.h"
#include "target/pause.h"
#include "target/ptrace.h"

enum {
    /* A copy of up to this size needs no file. */
    SMALL_COPY_BYTES = 32 << 20,
    /* For the pages that change before the pause. Copying the larger figure takes the whole pause.
     */
    MIN_BUFFER_BYTES = 4 << 20,
    MAX_BUFFER_BYTES = 192 << 20,
    /* We take no more than one part in this many of the memory that is available. */
    MEMORY_SHARE = 4,
    /* The passes that measure the time and find the busy pages, and those that then catch up. */
    LEARNING_PASSES = 2,
    CATCH_UP_PASSES = 2,
    /* A pause that finds a thread inside an allocator is given up at once, up to this many times.
     */
    MAX_SKIPPED_STOPS = 40,
    MAX_RECENT_TARGETS = 1 << 23,
};
#define MAX_LISTING_SECONDS 120.0
/* How much longer than its estimate a pause may turn out to be. */
#define PAUSE_MARGIN 1.1
/* How long a pause copies if it cannot be exact. */
#define SHORT_PAUSE_SECONDS 0.06
/* The end of a pause takes a moment, so its work ends at this share of the time that it has. */
#define WORKING_SHARE 0.95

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

static void choose_ranges(struct attempt *attempt)
{
    struct memory_copy *copy = &attempt->session->memory_copy;
    bool needs_all = attempt_needs(attempt, NEED_CENSUS | NEED_OBJECTS);
    copy->is_open = !needs_all || !attempt->pauses;
    copy->only.len = 0;
    if (needs_all && !attempt->cached.len)
        return;
    /* No page lies in the first range, which keeps the list from being empty. */
    vec_push(&copy->only, {0, 1});
    struct range rest = {0, needs_all ? ADDRESS_LIMIT : 0};
    for (struct range part; ranges_next_outside(&attempt->cached, &rest, &part);)
        vec_push(&copy->only, part);
    root_pages_of_threads(attempt->session->target, &copy->only);
    ranges_merge(&copy->only);
}

static bool find_pages(struct attempt *attempt, struct error *error)
{
    struct session *session = attempt->session;
    if (!session_refresh_modules(session, error))
        return false;
    process_peek_at_threads(&session->process);
    choose_ranges(attempt);
    return memory_copy_discover(&session->memory_copy, false,
                                clock_seconds() + MAX_LISTING_SECONDS) ||
           fail(error,
                "the process maps so much that its pages could not be listed in %s; take a core "
                "with gcore, and give that",
                human_seconds(MAX_LISTING_SECONDS).text);
}

/* The copy goes to a file. Only what that cannot take goes to memory, and only if that is plenty.
 */
static bool make_room(struct page_store *store, uint64_t size, struct error *error)
{
    uint64_t needed = size + size / 16 + MIN_BUFFER_BYTES,
             memory = available_memory() / MEMORY_SHARE;
    uint64_t disk = size > MIN(SMALL_COPY_BYTES, memory / 2)
                        ? page_store_open_file(store, -1, needed)
                        : 0,
             rest = needed - MIN(needed, disk);
    store->spares_cache = size > 2 * memory;
    if (rest <= memory && page_store_reserve(store, rest, 0, false))
        return true;
    const char *folder = getenv("TMPDIR");
    return fail(
        error,
        "a copy of the process needs %s on a disk, and %s %s, so the process was not stopped; "
        "set TMPDIR to a folder with room, or use --no-stop, which can do without a copy",
        human_bytes((double)needed).text, folder && *folder ? folder : "/var/tmp",
        disk ? "has too little free" : "is full, in memory or not writable");
}

static double time_for_exact_copy(const struct attempt *attempt)
{
    const struct pause_budget *budget = attempt->request->budget;
    if (!attempt->pauses)
        return 0;
    return (budget->exact_limit > 0 ? fmin(budget->exact_limit, budget->limit) : budget->limit) -
           budget->spent;
}

bool whole_copy_can_be_exact(const struct attempt *attempt)
{
    return attempt->exact_seconds <= time_for_exact_copy(attempt);
}

static bool copy_ahead(struct attempt *attempt, struct error *error)
{
    struct session *session = attempt->session;
    double stopping = (double)session->target->threads.len * SECONDS_FOR_A_THREAD;
    uint64_t changed = 0;
    attempt->exact_seconds = INFINITY;
    for (int pass = 0; pass <= LEARNING_PASSES; pass++) {
        if (pass && !find_pages(attempt, error))
            return false;
        double start = clock_seconds();
        struct pass_result result = memory_copy_pass(
            &session->memory_copy, (struct copy_pass){.progress = attempt->request->progress});
        changed = pass ? result.changed : 0;
        attempt->exact_seconds =
            fmin(attempt->exact_seconds, PAUSE_MARGIN * (clock_seconds() - start + stopping));
        /* The first pass also writes, so it takes longer than any pause would. */
        if (attempt->exact_seconds <= time_for_exact_copy(attempt) / (pass ? 1 : 8))
            break;
    }
    uint64_t ready = MIN(MIN(2 * changed + MIN_BUFFER_BYTES, MAX_BUFFER_BYTES),
                         available_memory() / MEMORY_SHARE);
    page_store_reserve(&session->memory_copy.store,
                       session->memory_copy.store.fd < 0 ? SMALL_COPY_BYTES : 0, ready, false);
    /* A full pass takes long enough for much to be new. All else gets older meanwhile. */
    for (int pass = 0; pass < CATCH_UP_PASSES && changed; pass++) {
        if (!find_pages(attempt, error))
            return false;
        memory_copy_pass(&session->memory_copy, (struct copy_pass){.wanted = PAGES_NEW});
    }
    return true;
}

bool whole_copy_prepare(struct attempt *attempt, struct error *error)
{
    struct session *session = attempt->session;
    struct memory_copy *copy = &session->memory_copy;
    if (!attempt->copies_all)
        return true;
    memory_copy_free(copy);
    if (attempt->uses_cache && !attempt_needs(attempt, NEED_OBJECTS))
        list_cached_pages(attempt);
    if (attempt_needs(attempt, NEED_OBJECTS)) {
        descriptors_list(&session->descriptors, &session->process);
        descriptors_read_pointers(&session->descriptors, &session->process);
        shared_files_open(&copy->shared, &session->process, &session->descriptors);
    }
    if (!find_pages(attempt, error))
        return false;
    uint64_t size = memory_copy_list(copy, false);
    attempt->has_room = !attempt->request->is_frugal && make_room(&copy->store, size, error);
    return attempt->has_room ? copy_ahead(attempt, error) : !attempt->pauses;
}

/* A copy that catches a thread in malloc may not add up, and a large one cannot be made twice. */
static bool should_try_later(const struct attempt *attempt)
{
    const struct target *target = attempt->session->target;
    double time_left = time_for_exact_copy(attempt), spare = time_left - attempt->exact_seconds;
    if (attempt->stops >= MAX_SKIPPED_STOPS || spare < 2 * attempt->last_pause + time_left / 10 ||
        4 * attempt->exact_seconds < time_left)
        return false;
    vec_each (part, &attempt->snapshot->parts) {
        const struct module *module =
            modules_find(&attempt->session->modules, part->heap->module.start);
        vec_each (thread, &target->threads)
            if (module && !module->is_main && heap_is_in_use(part->heap) &&
                range_has(module->range, thread_instruction(thread, target->machine)) &&
                !thread_is_in_system_call(thread, target->machine))
                return true;
    }
    return false;
}

static void take_roots(struct attempt *attempt, double deadline)
{
    AUTO_VEC range_vec roots = {0};
    root_pages_list(attempt->session, &roots);
    memory_copy_pass(&attempt->session->memory_copy,
                     (struct copy_pass){.kind = PASS_HELD, .within = &roots, .deadline = deadline});
}

static void take_instant(struct attempt *attempt, bool is_exact, double deadline)
{
    struct memory_copy *copy = &attempt->session->memory_copy;
    choose_ranges(attempt);
    memory_copy_begin_instant(copy);
    attempt->is_whole = memory_copy_discover(copy, true, deadline);
    take_roots(attempt, deadline);
    /* Without a pause, the roots may by now point into a mapping that is newer than our list. */
    if (!attempt->pauses)
        find_pages(attempt, &(struct error){0});
    struct copy_pass pass = {.kind = PASS_HELD, .deadline = deadline};
    for (pass.wanted = PAGES_BUSIEST; pass.wanted <= (is_exact ? PAGES_BUSY : PAGES_NEAR_BUSY);
         pass.wanted++)
        memory_copy_pass(copy, pass);
    pass.wanted = PAGES_ALL;
    attempt->is_exact = is_exact && !memory_copy_pass(copy, pass).is_cut;
}

/* Threads and mappings come and go, so they are listed again while nothing moves. */
enum copy_result whole_copy_take_held(struct attempt *attempt, double deadline, struct error *error)
{
    struct session *session = attempt->session;
    bool is_exact = whole_copy_can_be_exact(attempt);
    double start = clock_seconds(), stopped_for = attempt_time_left(attempt) - (deadline - start),
           allowed = is_exact ? time_for_exact_copy(attempt) - stopped_for : SHORT_PAUSE_SECONDS;
    deadline = start + WORKING_SHARE * fmin(allowed, deadline - start);
    if (!session_refresh_modules(session, error))
        return COPY_FAILED;
    vec_each (thread, &session->target->threads)
        thread_read_all_registers(thread, session->target->machine);
    if (should_try_later(attempt))
        return COPY_SKIPPED;
    if (attempt_needs(attempt, NEED_OBJECTS))
        descriptors_read_pointers(&session->descriptors, &session->process);
    take_instant(attempt, is_exact, deadline);
    return COPY_DONE;
}

static void note_approximate(struct attempt *attempt, struct copy_tally tally)
{
    notes_add(&attempt->snapshot->notes, NOTE_APPROXIMATE,
              "this is approximate, since the process was stopped only briefly: %s of its %s pages "
              "are uncertain, as they changed around that time; for an exact result, allow a "
              "longer stop with --max-pause %.0f",
              human_count((double)tally.uncertain / PAGE).text,
              human_count((double)tally.listed / PAGE).text,
              ceil(fmax(attempt->exact_seconds, attempt->request->budget->spent) * 15) * 100);
}

static bool add_recent_target(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct session *session = context;
    u64_vec *targets = &session->target->recent_targets;
    if (memory_copy_is_changing(&session->memory_copy, words[0]))
        vec_push(targets, words[0]);
    return targets->len < MAX_RECENT_TARGETS;
}

/* An object that was allocated after its page was last read looks free. Any pointer to it is newer
 * still, and so lies on a page that changed in the pause, or is among the later words. */
static void list_recent_targets(struct session *session)
{
    struct target *target = session->target;
    AUTO_VEC range_vec pages = {0};
    memory_copy_list_changing(&session->memory_copy, true, &pages);
    vec_each (word, &target->later_words)
        add_recent_target(session, word->address, &word->value);
    vec_each (range, &pages)
        memory_scan(&session->memory_copy.memory, *range, add_recent_target, session);
    sort_unique(&target->recent_targets);
}

void whole_copy_check(struct attempt *attempt)
{
    struct session *session = attempt->session;
    struct memory_copy *copy = &session->memory_copy;
    struct target *target = session->target;
    size_t groups = copy->store.groups.len;
    if (!attempt->is_whole)
        memory_copy_discover(copy, false, clock_seconds() + MAX_LISTING_SECONDS);
    notes_drop_code(&attempt->snapshot->notes, NOTE_APPROXIMATE);
    target->changing.len = target->later_words.len = target->recent_targets.len = 0;
    target->is_torn = false;
    if (attempt->is_exact && copy->store.groups.len == groups)
        return;
    struct copy_pass pass = {.kind = PASS_CHECK,
                             .progress = attempt->request->progress,
                             .later_words = &target->later_words};
    memory_copy_pass(copy, pass);
    memory_copy_list_changing(copy, false, &target->changing);
    list_recent_targets(session);
    page_store_empty_buffer(&copy->store);
    struct copy_tally tally = memory_copy_tally(copy);
    /* A page can change and change back unseen, but hardly in a process where nothing else does. */
    target->is_torn = tally.has_changed || tally.uncertain;
    if (attempt->pauses)
        note_approximate(attempt, tally);
}

/* Without room, only the roots are copied. The rest is read from the process when it is needed, so
 * the roots point at nothing that is newer than it. */
void whole_copy_take_running(struct attempt *attempt)
{
    struct memory_copy *copy = &attempt->session->memory_copy;
    if (attempt->has_room) {
        take_instant(attempt, false, clock_seconds() + SHORT_PAUSE_SECONDS);
        whole_copy_check(attempt);
        return;
    }
    page_store_reserve(&copy->store, MIN(SMALL_COPY_BYTES, available_memory() / MEMORY_SHARE), 0,
                       false);
    take_roots(attempt, 0);
    find_pages(attempt, &(struct error){0});
    memory_copy_list(copy, true);
}
