#include "capture/coverage.h"

#include <math.h>

#include "base/text.h"
#include "jemalloc/allocated.h"
#include "jemalloc/arenas.h"

/* Beyond this, even the page map of a live process is not cheap to read. */
#define MOST_RESIDENT_BYTES (128ULL << 30)
#define NEGLIGIBLE_BYTES 0x1p20

struct overhead {
    uint64_t cached, internal;
};

static void add_internal(void *context, unsigned index, uint64_t metadata, uint64_t internal)
{
    (void)index;
    (void)metadata;
    ((struct overhead *)context)->internal += internal;
}

static void add_cached(void *context, uint64_t size, uint64_t address)
{
    (void)address;
    ((struct overhead *)context)->cached += size;
}

/* What the program itself holds, in all its jemallocs. */
static bool measure(struct session *session, const struct capture *capture, double *held,
                    bool *is_exact)
{
    const struct memory *memory = &session->target->memory;
    *held = 0;
    *is_exact = true;
    for (size_t i = 0; i < capture->snapshots.len; i++) {
        const struct jemalloc *jemalloc = &session->jemallocs.at[i];
        struct heap heap;
        struct overhead overhead = {0};
        double allocated;
        bool exact;
        if (jemalloc->state == JEMALLOC_NOT_STARTED)
            continue;
        if (!session_heap(session, jemalloc, memory, &heap) ||
            !allocated_estimate(&heap, &allocated, &exact))
            return false;
        /* The caches are many small reads of a few pages. */
        page_cache_clear(&session->cache);
        heap.reader.memory = session->target->is_live ? &session->cache.memory : memory;
        exact &= arenas_each(&heap, &(struct arena_visitor){.arena = add_internal,
                                                            .cached = add_cached,
                                                            .context = &overhead});
        *held += allocated - (double)(overhead.cached +
                                      MAX(overhead.internal, capture->snapshots.at[i].table_bytes));
        *is_exact &= exact;
        /* The error of an estimate would swamp what is left after so large a subtraction. */
        if (!exact && *held < allocated / 4)
            return false;
    }
    return *held > 0;
}

void coverage_add(struct session *session, const struct capture *capture, bool still_there,
                  struct profile *profile)
{
    double covered = (double)profile_total(profile, INUSE_SPACE),
           resident = (double)session->target->resident, held;
    bool is_exact = false;
    bool knows_heap = still_there && session->target->resident < MOST_RESIDENT_BYTES &&
                      measure(session, capture, &held, &is_exact);
    AUTO_FREE char *of_heap =
        knows_heap ? text_format("%s%.0f%% of the allocated heap (%s)", is_exact ? "" : "about ",
                                 fmin(100 * covered / held, 100), human_bytes(held).text)
                   : text_copy("");
    if (resident > 0)
        notes_add(&profile->notes, NOTE_FACT, "coverage: %s%s%.0f%% of resident memory (%s)",
                  of_heap, knows_heap ? ", and " : "", 100 * covered / resident,
                  human_bytes(resident).text);
    else if (knows_heap)
        notes_add(&profile->notes, NOTE_FACT, "coverage: %s", of_heap);

    if (knows_heap && covered + 4 * sqrt(held * (double)profile->period) + NEGLIGIBLE_BYTES <
                          held * (is_exact ? 0.9 : 0.7))
        notes_add(&profile->notes, NOTE_WARNING,
                  "the profile covers only %s: the rest was allocated while sampling was off, or "
                  "before a prof.reset; "
                  "'heapinspect arenas' shows all of it",
                  of_heap);
}
