#include "capture/capture.h"

#include "base/text.h"
#include "jemalloc/arenas.h"
#include "jemalloc/gather.h"
#include "jemalloc/prof.h"
#include "jemalloc/scavenge.h"

static void drop_snapshots(struct capture *capture)
{
    vec_each (snapshot, &capture->snapshots)
        snapshot_free(snapshot);
    capture->snapshots.len = 0;
}

void capture_free(struct capture *capture)
{
    drop_snapshots(capture);
    vec_free(&capture->snapshots);
    notes_free(&capture->notes);
}

void capture_copy(struct session *session, unsigned wants, bool thorough)
{
    vec_each (jemalloc, &session->jemallocs) {
        struct reader reader = {&session->cache.memory, &jemalloc->layout};
        struct heap heap;
        if ((wants & WANT_PROFILER) && jemalloc_has_tables(jemalloc))
            prof_gather(reader, thorough);
        if ((wants & WANT_EXTENTS) && session_heap(session, jemalloc, reader.memory, &heap)) {
            arenas_each(&heap, &(struct arena_visitor){0});
            extents_gather(&heap);
        }
    }
    page_cache_fetch(&session->cache, false);
}

static void ignore_extent(void *context, const struct extent *extent)
{
    (void)context;
    (void)extent;
}

bool capture_walk(struct session *session, unsigned wants, struct capture *capture)
{
    bool complete = true;
    session->cache.frozen = true;
    capture->memory = session->target->is_live ? &session->cache.memory : &session->target->memory;
    drop_snapshots(capture);
    vec_each (jemalloc, &session->jemallocs) {
        struct snapshot snapshot = {.complete = true};
        struct heap heap;
        if ((wants & WANT_PROFILER) && jemalloc_has_tables(jemalloc))
            prof_walk((struct reader){capture->memory, &jemalloc->layout}, NULL, &snapshot);
        vec_push(&capture->snapshots, snapshot);
        complete &= snapshot.complete;
        /* Only a process can be asked again, so only there is it worth a walk to know. */
        if ((wants & WANT_EXTENTS) && session->target->is_live &&
            session_heap(session, jemalloc, capture->memory, &heap))
            complete &= !extents_each(&heap, ignore_extent, NULL).extents;
    }
    return complete;
}

/* The roots lie near the end of a core, so a cut loses them first, and keeps the records. */
static void scavenge(struct session *session, struct jemalloc *jemalloc, struct snapshot *snapshot)
{
    const struct memory *memory = &session->target->memory;
    struct layout layout = jemalloc->layout;
    AUTO_VEC u64_vec found = {0};
    bool is_sure = jemalloc_has_tables(jemalloc) || (jemalloc->module.end && !layout.release);
    prof_scavenge(memory, &layout, is_sure, jemalloc->module, &found);
    if (!found.len)
        return;
    jemalloc->layout = layout;
    jemalloc->state = JEMALLOC_PROFILING;
    snapshot_free(snapshot);
    prof_walk((struct reader){memory, &jemalloc->layout}, &found, snapshot);
}

/* Nearly every stack passes through the main program and libc. */
static void warm_up_symbols(struct session *session)
{
    vec_each (module, &session->modules.list)
        if ((module->is_main || starts_with(path_base(module->path), "libc.so")) &&
            binary_cache_match(session->binaries, &session->modules, module, NULL))
            binary_warm_up(module->binary);
}

static bool capture_core(struct session *session, unsigned wants, struct capture *capture,
                         struct error *error)
{
    bool is_blind =
        !session->jemallocs.len && (session->target->is_cut || !session->modules.list.len);
    if (is_blind && (wants & WANT_PROFILER))
        vec_push(&session->jemallocs, {.state = JEMALLOC_ROOTS_LOST,
                                       .layout.assumed_period = session->options.assumed_period});
    if ((wants & WANT_PROFILER) && session->jemallocs.len &&
        session->jemallocs.at->state == JEMALLOC_PROFILING)
        warm_up_symbols(session);
    capture_walk(session, wants, capture);
    if (!(wants & WANT_PROFILER))
        return true;
    bool any = false;
    for (size_t i = 0; i < session->jemallocs.len; i++) {
        struct jemalloc *jemalloc = &session->jemallocs.at[i];
        struct snapshot *snapshot = &capture->snapshots.at[i];
        if (!snapshot->complete || jemalloc->state == JEMALLOC_ROOTS_LOST)
            scavenge(session, jemalloc, snapshot);
        if (!snapshot->complete && !snapshot->records.len)
            jemalloc->state = JEMALLOC_ROOTS_LOST;
        any |= jemalloc->state == JEMALLOC_PROFILING;
    }
    return any || session_has_profiler(session, error);
}

bool capture_take(struct session *session, unsigned wants, struct capture *capture,
                  struct error *error)
{
    *capture = (struct capture){0};
    if (!session->target->is_live)
        return capture_core(session, wants, capture, error) &&
               (!(wants & WANT_EXTENTS) || session_has_page_map(session, error));
    if (((wants & WANT_PROFILER) && !session_has_profiler(session, error)) ||
        ((wants & WANT_EXTENTS) && !session_has_page_map(session, error)))
        return false;
    bool complete = session->options.no_stop && capture_running(session, wants, capture);
    if (!session->options.no_stop && !capture_stopped(session, wants, capture, error))
        return false;
    /* What was read of a process that ended or called exec meanwhile describes nothing. */
    if (!complete && !process_has_same_image(&session->process)) {
        vec_each (snapshot, &capture->snapshots)
            if (!snapshot->complete || (wants & WANT_EXTENTS))
                return fail(error,
                            "process %d ended or called exec while it was being read; try again, "
                            "or use 'heapinspect watch'",
                            session->target->pid);
    }
    capture_name_threads(session, capture);
    return true;
}
