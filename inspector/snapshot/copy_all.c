#include "snapshot/copy_all.h"

#include <math.h>

#include "base/available_memory.h"
#include "base/clock.h"
#include "base/ranges.h"
#include "base/text.h"
#include "snapshot/copy_pages.h"
#include "target/ptrace.h"

enum {
    MAX_COPIES = 5,
    DRY_RUNS = 3,
    BELOW_STACK_POINTER = 4096,
    MAX_STACK_BYTES = 64 << 20,
    SPARE_BYTES = 8 << 20
};
#define MAX_PLANNING_SECONDS 120.0
#define MARGIN 1.25

/* The pages that the capture needs. */
static bool plan(struct session *session, unsigned wants, double deadline)
{
    AUTO_VEC range_vec wanted = {0};
    struct range rest = {0, wants & WANT_CENSUS ? ADDRESS_LIMIT : 0};
    for (struct range part; ranges_next_outside(&session->foreign, &rest, &part);)
        vec_push(&wanted, part);
    vec_each (thread, &session->target->threads) {
        const struct mapping *stack = mappings_find(&session->target->mappings, thread->in_stack);
        if (stack)
            vec_push(&wanted, {MAX(thread->in_stack - BELOW_STACK_POINTER, stack->range.start),
                               MIN(thread->in_stack + MAX_STACK_BYTES, stack->range.end)});
    }
    ranges_merge(&wanted);
    session->memory_copy.is_open = !(wants & WANT_CENSUS) || session->options.hold == HOLD_NEVER;
    return memory_copy_plan(&session->memory_copy, &wanted, deadline);
}

static bool look_ahead(struct session *session, unsigned wants, struct error *error)
{
    if (!session_refresh_modules(session, error))
        return false;
    process_peek_at_threads(&session->process);
    if (wants & WANT_OBJECTS) {
        descriptors_list(&session->descriptors, &session->process);
        descriptors_read_pointers(&session->descriptors, &session->process);
        shared_files_open(&session->memory_copy.shared, &session->process, &session->descriptors);
    }
    return plan(session, wants, clock_seconds() + MAX_PLANNING_SECONDS) ||
           fail(error,
                "the process maps so much that its pages could not be listed in %s; take a core "
                "with gcore, and give that",
                human_seconds(MAX_PLANNING_SECONDS).text);
}

static uint64_t room_needed(const struct memory_copy *memory_copy)
{
    return memory_copy->size + memory_copy->size / 16 + SPARE_BYTES;
}

static bool prepare_stop(struct session *session, unsigned wants, struct error *error)
{
    struct memory_copy *memory_copy = &session->memory_copy;
    double start = clock_seconds();
    if (!look_ahead(session, wants, error))
        return false;
    double fixed = clock_seconds() - start +
                   (double)session->target->threads.len * SECONDS_FOR_A_THREAD,
           copy = INFINITY;
    uint64_t room = available_memory();
    if (room_needed(memory_copy) > room)
        return fail(error,
                    "a copy of the process needs %s of memory, and only %s is available, so it was "
                    "not stopped; use --no-stop, which can do without a copy, or give a core",
                    human_bytes((double)room_needed(memory_copy)).text,
                    human_bytes((double)room).text);
    for (int i = 0; i < DRY_RUNS; i++)
        copy = fmin(copy, memory_copy_dry_run(memory_copy));
    double estimate = MARGIN * (fixed + copy);
    if (estimate > session->options.max_pause)
        return fail_as(error, ERROR_TIMEOUT,
                       "copying %s would pause the process for about %s, which is above "
                       "--max-pause (%s), so it was not stopped; allow that with --max-pause %.0f, "
                       "or use --no-stop for an approximate result, or give a core",
                       human_bytes((double)memory_copy->size).text, human_seconds(estimate).text,
                       human_seconds(session->options.max_pause).text, ceil(estimate * 20) * 100);
    return memory_copy_reserve(memory_copy, room_needed(memory_copy), true) ||
           fail(error, "there is no memory for a copy of %s; use --no-stop, or give a core",
                human_bytes((double)memory_copy->size).text);
}

struct attempt {
    struct session *session;
    unsigned wants;
    bool has_ended, is_copied;
    struct error *error;
};

/* Threads and mappings come and go, so they are listed again while nothing moves. */
static void copy_stopped(void *context, double deadline)
{
    struct attempt *attempt = context;
    struct session *session = attempt->session;
    attempt->has_ended = !session_refresh_modules(session, attempt->error);
    if (attempt->has_ended)
        return;
    vec_each (thread, &session->target->threads)
        thread_read_all_registers(thread, session->target->machine);
    if (attempt->wants & WANT_OBJECTS)
        descriptors_read_pointers(&session->descriptors, &session->process);
    attempt->is_copied = plan(session, attempt->wants, deadline) &&
                         memory_copy_fill(&session->memory_copy, deadline, NULL);
}

static bool read_paused(struct session *session, struct capture *capture, struct error *error)
{
    uint64_t image = session->process.image;
    if (!prepare_stop(session, capture->wants, error))
        return false;
    for (uint64_t last_faults = 0;; sleep_seconds(2e-3)) {
        struct attempt attempt = {.session = session, .wants = capture->wants, .error = error};
        struct pause pause = {.limit = session->options.max_pause - capture->pause,
                              .work = copy_stopped,
                              .context = &attempt};
        if (!pause_process(&session->process, &pause, error) || attempt.has_ended)
            return false;
        capture->stops++;
        capture->pause += pause.seconds;
        if (!attempt.is_copied)
            return stopped_explain_timeout(session, &pause, error);
        if (session->process.image != image)
            return fail(error, "process %d called exec while it was being read; try again",
                        session->target->pid);
        uint64_t faults = !copy_read_samples(session, capture);
        copy_take_inventory(session, capture->memory, capture);
        faults += 2 * (capture->wants & WANT_OBJECTS ? capture->inventory.faults
                                                     : copy_census_faults(session, capture));
        /* A copy that runs out of time would cost us this one too. */
        if (!faults || (faults > 1 && faults == last_faults) || capture->stops == MAX_COPIES ||
            pause.limit < 4 * pause.seconds)
            return true;
        last_faults = faults;
    }
}

/* The inventory comes last, so that it has every object that the copy points to. */
static bool read_unpaused(struct session *session, struct capture *capture, struct error *error)
{
    struct memory_copy *memory_copy = &session->memory_copy;
    if (!look_ahead(session, capture->wants, error))
        return false;
    if (!session->options.never_copies &&
        room_needed(memory_copy) <= memory_copy->room + available_memory() / 2)
        memory_copy_fill(memory_copy, INFINITY, session->options.progress);
    copy_take_running_inventory(session, capture);
    if (capture->wants & WANT_SAMPLES)
        copy_read_running(session, capture);
    else
        copy_read_samples(session, capture);
    return true;
}

bool read_whole(struct session *session, struct capture *capture, struct error *error)
{
    capture->memory = &session->memory_copy.memory;
    return (session->options.hold == HOLD_NEVER ? read_unpaused : read_paused)(session, capture,
                                                                               error);
}
