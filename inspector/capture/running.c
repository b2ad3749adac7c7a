/* Reads a process that is never stopped. The tables only serve to discover records; each record is
 * then read twice, and kept if both readings name the same stack. */
#include "capture/capture.h"
#include "jemalloc/gather.h"
#include "jemalloc/prof.h"

enum { MOST_ROUNDS = 4 };

static void walk_fresh_copy(struct session *session, const struct jemalloc *jemalloc,
                            const u64_vec *records, struct snapshot *snapshot)
{
    struct reader reader = {&session->cache.memory, &jemalloc->layout};
    page_cache_clear(&session->cache);
    prof_gather(reader, false);
    vec_each (record, records)
        memory_want(reader.memory, *record, layout_offset(reader.layout, TCTX_SIZE));
    page_cache_fetch(&session->cache, false);
    prof_walk(reader, records, snapshot);
}

static bool is_partial(const struct note *note, const void *context)
{
    (void)context;
    return note->kind == NOTE_PARTIAL;
}

/* A record that is freed and made anew between the readings of its counters and of its stack. */
static void drop_stackless(struct snapshot *snapshot)
{
    size_t kept = 0;
    vec_each (record, &snapshot->records)
        if (record->stack != NONE)
            snapshot->records.at[kept++] = *record;
    snapshot->records.len = kept;
}

static bool read_round(struct session *session, const struct jemalloc *jemalloc,
                       struct snapshot *snapshot)
{
    AUTO_VEC u64_vec records = {0};
    CLEANUP(snapshot_free) struct snapshot first;
    bool listed =
        prof_list_running((struct reader){&session->target->memory, &jemalloc->layout}, &records);
    walk_fresh_copy(session, jemalloc, &records, &first);
    vec_each (record, &first.records)
        vec_push(&records, record->tctx);
    walk_fresh_copy(session, jemalloc, &records, snapshot);
    snapshot_keep_confirmed(snapshot, &first);

    /* Races make the walks disagree with themselves in passing; true damage stays the same. */
    bool is_damaged = snapshot->damage && snapshot->damage == first.damage;
    bool is_scaled = snapshot->period || snapshot->has_unbiased || !snapshot->records.len;
    if (listed && !is_damaged && is_scaled && process_has_same_image(&session->process)) {
        notes_drop(&snapshot->notes, is_partial, NULL);
        drop_stackless(snapshot);
        return snapshot->complete = true;
    }
    snapshot->complete &= first.complete;
    if (!snapshot->complete && !notes_have(&snapshot->notes, NOTE_PARTIAL))
        notes_add(&snapshot->notes, NOTE_PARTIAL,
                  "the tables never held still while they were read, so stacks may be missing; try "
                  "again, or without --no-stop");
    return snapshot->complete;
}

bool capture_running(struct session *session, unsigned wants, struct capture *capture)
{
    bool complete = false;
    AUTO_VEC VEC(struct snapshot) snapshots = {0};
    bool profiles_complete = true;
    vec_each (jemalloc, &session->jemallocs) {
        struct snapshot snapshot = {.complete = true};
        for (int round = 0;
             (wants & WANT_PROFILER) && jemalloc_has_tables(jemalloc) && round < MOST_ROUNDS;
             round++) {
            snapshot_free(&snapshot);
            if (read_round(session, jemalloc, &snapshot))
                break;
        }
        profiles_complete &= snapshot.complete;
        vec_push(&snapshots, snapshot);
    }
    for (int round = 0; !complete && round < MOST_ROUNDS; round++) {
        /* Otherwise the last copy of the profiler's pages stays, for its flags and its size. */
        if (wants & WANT_EXTENTS) {
            page_cache_clear(&session->cache);
            capture_copy(session, wants, false);
        }
        complete = capture_walk(session, wants & WANT_EXTENTS, capture);
    }
    capture->snapshots.len = 0;
    vec_append(&capture->snapshots, snapshots.at, snapshots.len);
    return complete && profiles_complete;
}
