#include "snapshot/samples.h"

#include "target/touched.h"

/* A search of a process's whole memory for lost records ends after this long. */
#define MAX_SALVAGE_SECONDS 10.0
/* Beyond this, even the page map of a live process is not cheap to read. */
#define MAX_MEASURED_BYTES (128ULL << 30)
/* After the allocator's own bytes are subtracted, an estimate counts only if what is left is this
 * many times its error. */
enum { MIN_BYTES_PER_ERROR = 20 };

/* A process that lives on can be asked again, so there only lasting damage is worth a search. */
static bool needs_salvage(const struct session *session, const struct heap_snapshot *part)
{
    bool lives_on = session->target->is_live && !session->is_dying;
    if (!part->samples)
        return part->heap->profiling == PROFILING_LOST;
    return !part->samples->complete && (part->samples->damage || !lives_on);
}

bool samples_salvage(struct session *session, const struct snapshot *snapshot)
{
    bool found = false;
    vec_each (part, &snapshot->parts) {
        if (!needs_salvage(session, part) || !part->profiler->salvage)
            continue;
        CLEANUP(touched_close) struct touched touched = {.pagemap = -1};
        if (session->target->is_live)
            touched_open(&touched, &session->process, MAX_SALVAGE_SECONDS);
        found |= part->heap->allocator->profiler->salvage(
            part->heap, session->target->is_live ? &touched.memory : snapshot->memory);
    }
    return found;
}

bool samples_exist(struct session *session, const struct snapshot *snapshot, struct error *error)
{
    /* Tables of which nothing is left must not pass for an empty profile. */
    vec_each (part, &snapshot->parts) {
        if (part->samples && !part->samples->complete && !part->samples->record_count) {
            part->heap->profiling = PROFILING_LOST;
            part->heap->is_proved = false;
        }
    }
    if (session_is_profiling(session))
        return true;
    if (notes_find(&snapshot->notes, NOTE_MEMORY_REAPED))
        return fail(error, "the kernel took its memory back before it could be read; a shorter "
                           "--interval leaves a later snapshot");
    return session_explain_no_profile(session, error);
}

/* Sets the snapshot's `live`, and returns whether that is known. */
static bool measure_live(struct session *session, struct snapshot *snapshot)
{
    CLEANUP(page_cache_free) struct page_cache scratch;
    page_cache_init(&scratch, &session->process);
    snapshot->live = (struct live_total){.is_exact = true};
    vec_each (part, &snapshot->parts) {
        const struct profiler *profiler = part->heap->allocator->profiler;
        if (!profiler || !heap_is_in_use(part->heap))
            continue;
        if (!part->size.is_known)
            part->size = profiler->measure(part->heap, session->target->is_live ? &scratch.memory
                                                                                : snapshot->memory);
        struct heap_size size = part->size;
        double bytes =
            size.bytes - (double)MAX(size.own_bytes, part->samples ? part->samples->own_bytes : 0);
        if (!size.is_known || (!size.is_exact && bytes < MIN_BYTES_PER_ERROR * size.error))
            return false;
        snapshot->live.bytes += bytes;
        snapshot->live.is_exact &= size.is_exact;
    }
    return snapshot->live.bytes > 0;
}

void samples_complete(struct session *session, struct snapshot *snapshot)
{
    /* The other threads of a dying process are gone, so the names that were noted earlier stay. */
    if (!session->is_dying)
        thread_table_clear(&session->thread_table);
    thread_table_add_heaps(&session->thread_table, &session->heaps);
    vec_each (part, &snapshot->parts)
        if (part->samples && part->profiler->correct)
            part->profiler->correct(part->heap, part->samples);
    snapshot->knows_live = session->target->resident < MAX_MEASURED_BYTES &&
                           measure_live(session, snapshot) &&
                           !(session->is_dying && session_was_reaped(session));
}
