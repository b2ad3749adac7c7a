#include "snapshot/snapshot.h"

#include "base/text.h"
#include "base/units.h"
#include "snapshot/copy_all.h"
#include "snapshot/copy_pages.h"
#include "snapshot/measure.h"
#include "target/touched.h"

/* A search of a process's whole memory for lost records ends after this long. */
#define MAX_SALVAGE_SECONDS 10.0
/* Beyond this, even the page map of a live process is not cheap to read. */
#define MAX_MEASURED_BYTES (128ULL << 30)

bool capture_may_have_samples(const struct session *session)
{
    vec_each (heap, &session->heaps)
        if ((*heap)->profiling == PROFILING_LOST)
            return true;
    return session_is_profiling(session);
}

/* A core without its end, or without its list of files, can still hold records. */
static void presume_heap(struct session *session)
{
    if (!session->target->is_live && !session->heaps.len &&
        (session->target->is_cut || !session->modules.list.len))
        vec_push(&session->heaps, allocator_with_profiler()->profiler->presume(&session->scope));
}

/* Nearly every stack passes through the main program and libc. */
static void warm_up_symbols(struct session *session)
{
    vec_each (module, &session->modules.list)
        if ((module->is_main || starts_with(path_base(module->path), "libc.so")) &&
            binary_cache_match(session->binaries, &session->modules, module, NULL))
            binary_warm_up(module->binary);
}

/* Once the OOM reaper starts, anonymous pages fail to read, but written pages of a file come back
 * as the file has them. It works in address order, so pages on both sides of the roots are tried.
 */
static bool was_reaped(const struct session *session)
{
    const struct page_cache *cache = &session->cache;
    bool reaped = !process_has_same_image(&session->process);
    for (size_t i = 0; i < cache->pages.len; i += cache->pages.len / 8 + 1) {
        uint64_t word;
        reaped |= cache->readable.at[i] &&
                  !memory_uint(&session->target->memory, cache->pages.at[i] * PAGE, 8, &word);
    }
    return reaped;
}

/* The copy comes before anything that needs new memory, which under an OOM can mean a long wait. */
static void read_held(struct session *session, struct capture *capture)
{
    bool is_first = !capture->heaps.len;
    if (is_first)
        page_cache_clear(&session->cache);
    copy_pages(session, capture->wants, true);
    if (is_first && was_reaped(session))
        notes_add(&capture->notes, NOTE_MEMORY_REAPED,
                  "the kernel began to take the memory back before the copy was done");
    if (is_first)
        session_refresh_modules(session, &(struct error){0});
    copy_read_samples(session, capture);
}

static bool read_heaps(struct session *session, struct capture *capture, struct error *error)
{
    /* A salvage may have changed a layout. */
    capture->sizes.len = 0;
    if (!session->target->is_live && capture->wants == WANT_SAMPLES && !capture->heaps.len) {
        measure_while_reading(session, capture);
        return true;
    }
    if (!session->target->is_live) {
        copy_read_samples(session, capture);
        copy_take_inventory(session, capture->memory, capture);
        return true;
    }
    if ((capture->wants & WANT_THREADS) || session_needs_all_pages(session))
        return read_whole(session, capture, error);
    if (session->options.hold == HOLD_BY_PAUSE)
        return read_stopped(session, capture, error);
    (session->options.hold == HOLD_ALREADY ? read_held : copy_read_running)(session, capture);
    return true;
}

/* A process that runs on can be asked again, so only lasting damage is worth a search. */
static bool needs_salvage(const struct session *session, const struct heap *heap,
                          const struct samples *samples)
{
    bool runs_on = session->target->is_live && session->options.hold != HOLD_ALREADY;
    if (!samples)
        return heap->profiling == PROFILING_LOST;
    return !samples->complete && (samples->damage || !runs_on);
}

/* Returns whether anything was found. */
static bool salvage(struct session *session, const struct capture *capture)
{
    bool found = false;
    for (size_t i = 0; i < session->heaps.len; i++) {
        struct heap *heap = session->heaps.at[i];
        if (!needs_salvage(session, heap, capture->heaps.at[i].samples))
            continue;
        CLEANUP(touched_close) struct touched touched = {.pagemap = -1};
        if (session->target->is_live)
            touched_open(&touched, &session->process, MAX_SALVAGE_SECONDS);
        found |= heap->allocator->profiler->salvage(
            heap, session->target->is_live ? &touched.memory : capture->memory);
    }
    return found;
}

static bool is_complete(const struct capture *capture)
{
    vec_each (part, &capture->heaps)
        if (part->samples && !part->samples->complete)
            return false;
    return true;
}

/* Tables of which nothing is left are no empty profile. */
static bool has_samples(struct session *session, const struct capture *capture, struct error *error)
{
    for (size_t i = 0; i < session->heaps.len; i++) {
        const struct samples *samples = capture->heaps.at[i].samples;
        if (samples && !samples->complete && !samples->record_count) {
            session->heaps.at[i]->profiling = PROFILING_LOST;
            session->heaps.at[i]->is_proved = false;
        }
    }
    if (session_is_profiling(session))
        return true;
    if (notes_find(&capture->notes, NOTE_MEMORY_REAPED))
        return fail(error, "the kernel took its memory back before it could be read; a shorter "
                           "--interval leaves a later snapshot");
    return session_explain_no_profile(session, error);
}

/* What was read of a process that ended or called exec meanwhile describes nothing. */
static bool outlived_the_copy(const struct session *session, const struct capture *capture,
                              struct error *error)
{
    if (!session->target->is_live || session->options.hold == HOLD_ALREADY ||
        (is_complete(capture) && !(capture->wants & WANT_CENSUS)) ||
        process_has_same_image(&session->process))
        return true;
    return fail(error,
                "process %d ended or called exec while it was being read; try again, or use "
                "'heapinspect watch'",
                session->target->pid);
}

/* What needs the target, but not that it holds still. */
static void complete_samples(struct session *session, struct capture *capture)
{
    bool is_held = session->target->is_live && session->options.hold == HOLD_ALREADY;
    if (!is_held)
        roster_clear(&session->roster);
    roster_add_heaps(&session->roster, &session->heaps);
    for (size_t i = 0; i < session->heaps.len; i++)
        if (capture->heaps.at[i].samples)
            capture->heaps.at[i].profiler->correct(session->heaps.at[i],
                                                   capture->heaps.at[i].samples);
    capture->knows_live = session->target->resident < MAX_MEASURED_BYTES &&
                          measure_live(session, capture) && !(is_held && was_reaped(session));
}

/* The process may have mapped more since it was opened, and the copy has that. */
static void measure_mappings(struct session *session, struct capture *capture)
{
    bool kept = session->process.keeps_threads;
    session->process.keeps_threads = true;
    session_refresh_modules(session, &(struct error){0});
    session->process.keeps_threads = kept;
    capture->resident = process_resident_by_mapping(&session->process);
}

/* A graph takes whatever samples there are, and its copy is too dear to make twice. */
static void complete_whole_copy(struct session *session, struct capture *capture)
{
    if (!(capture->wants & WANT_SAMPLES))
        return;
    if (salvage(session, capture)) {
        copy_read_samples(session, capture);
        if (!session->target->runs_on)
            copy_take_inventory(session, capture->memory, capture);
    }
    struct error why;
    if (has_samples(session, capture, &why))
        complete_samples(session, capture);
    else
        capture->wants &= ~(unsigned)WANT_SAMPLES;
}

bool capture_take(struct session *session, unsigned wants, struct capture *capture,
                  struct error *error)
{
    bool is_live = session->target->is_live, wants_samples = wants & WANT_SAMPLES;
    *capture = (struct capture){
        .wants = wants, .memory = is_live ? &session->cache.memory : &session->target->memory};
    session->target->runs_on = is_live && session->options.hold == HOLD_NEVER;
    if (wants_samples)
        presume_heap(session);
    if (wants_samples && !capture_may_have_samples(session))
        return session_explain_no_profile(session, error);
    if ((wants & WANT_CENSUS) && !session_has_census(session))
        return session_explain_no_census(session, error);
    if (wants_samples && !is_live && session_is_profiling(session))
        warm_up_symbols(session);

    if (!read_heaps(session, capture, error) || !outlived_the_copy(session, capture, error))
        return false;
    if (wants & WANT_THREADS) {
        complete_whole_copy(session, capture);
        return true;
    }
    if (wants_samples && salvage(session, capture) && !read_heaps(session, capture, error))
        return false;
    if (wants_samples && !has_samples(session, capture, error))
        return false;
    if (wants_samples)
        complete_samples(session, capture);
    else if (is_live)
        measure_mappings(session, capture);
    return true;
}

bool capture_take_best(struct session *session, struct capture *capture, struct error *error)
{
    struct error why;
    if (capture_may_have_samples(session) || !session_has_census(session)) {
        if (capture_take(session, WANT_SAMPLES, capture, error))
            return true;
        if (session_is_profiling(session) || !session_has_census(session) ||
            notes_find(&capture->notes, NOTE_MEMORY_REAPED))
            return false;
        capture_free(capture);
    }
    if (!capture_take(session, WANT_CENSUS, capture, error))
        return false;
    session_explain_no_profile(session, &why);
    notes_add(&capture->notes, NOTE_CENSUS_INSTEAD,
              "this is a census of the arenas and has no stacks, because %s", why.message);
    return true;
}
