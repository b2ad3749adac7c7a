#include "report/coverage.h"

#include <math.h>

#include "base/text.h"
#include "heap/unsupported.h"

#define NEGLIGIBLE_BYTES 0x1p20
/* Less than this outside the profile is what any process has: stacks, metadata and slack. */
#define NOTABLE_RESIDENT_BYTES 0x1p25

/* False only if its binary shows that it keeps to its own module, under a prefix. */
static bool may_serve_malloc(const struct heap *heap)
{
    const struct module *module = modules_find(heap->scope->modules, heap->module.start);
    return !module || !module->binary || binary_defines(module->binary, "malloc");
}

/* A new string. */
static char *likely_cause(const struct session *session)
{
    const struct heap *heap = session_profiler_heap(session);
    const char *other = unsupported_allocator(&session->scope);
    bool is_bundled = true;
    vec_each (each, &session->heaps)
        is_bundled &= !(*each)->allocator->profiler || !may_serve_malloc(*each);
    if (is_bundled)
        return text_format("the %s in %s serves only its own callers, and malloc is %s's",
                           heap->allocator->name, path_base(heap_module_path(heap)), other);
    vec_each (module, &session->modules.list)
        if (path_is_python(module->path))
            return text_copy("Python keeps small objects in pools of its own, which "
                             "PYTHONMALLOC=malloc turns off");
    if ((strcmp(other, "tcmalloc") == 0 || strcmp(other, "mimalloc") == 0) &&
        strcmp(other, heap->allocator->name) != 0)
        return text_format("%s is loaded too", other);
    return text_copy("the rest is free or fragmented pages, or is mapped directly, as by another "
                     "allocator or a garbage collector");
}

/* A new string, or "". */
static char *share_of_heap(const struct snapshot *snapshot, double covered)
{
    double held = snapshot->live.bytes;
    if (!snapshot->knows_live)
        return text_copy("");
    return text_format("%s%.0f%% of the allocated heap (%s)",
                       snapshot->live.is_exact ? "" : "about ", fmin(100 * covered / held, 100),
                       human_bytes(held).text);
}

/* Four standard deviations of an estimate of this many bytes. */
static double max_noise(double bytes, const struct profile *profile)
{
    return 4 * sqrt(bytes * (double)profile->period) + NEGLIGIBLE_BYTES;
}

void coverage_add(const struct session *session, const struct snapshot *snapshot,
                  struct profile *profile)
{
    double covered = (double)profile_total(profile, INUSE_SPACE), held = snapshot->live.bytes;
    double resident = (double)session->target->resident,
           anonymous = (double)session->target->resident_anonymous;
    const struct profiler *profiler = session_profiler_heap(session)->allocator->profiler;
    AUTO_FREE char *of_heap = share_of_heap(snapshot, covered);
    if (resident > 0)
        notes_add_fact(
            &profile->notes, NOTE_COVERAGE, "coverage", "%s%s%.0f%% of resident memory (%s)%s",
            of_heap, snapshot->knows_live ? ", and " : "", 100 * covered / resident,
            human_bytes(resident).text,
            covered > 1.005 * resident ? "; above 100%, since memory that was never written "
                                         "or is swapped out is not resident"
                                       : "");
    else if (snapshot->knows_live)
        notes_add_fact(&profile->notes, NOTE_COVERAGE, "coverage", "%s", of_heap);

    if (snapshot->knows_live && covered > 2 * held + NEGLIGIBLE_BYTES)
        notes_add(&profile->notes, NOTE_OVERCOUNT,
                  "the estimate is far above the allocated heap (%s), since it rests on too few "
                  "samples; %s",
                  human_bytes(held).text, profiler->how_to_sample_more);
    if (snapshot->knows_live &&
        covered + max_noise(held, profile) < held * (snapshot->live.is_exact ? 0.9 : 0.7)) {
        notes_add(&profile->notes, NOTE_LOW_COVERAGE,
                  "the profile covers only %s: the rest was allocated %s; 'heapinspect arenas' "
                  "shows all of it",
                  of_heap, profiler->why_unsampled);
        return;
    }
    double heap = snapshot->knows_live ? held : covered + max_noise(covered, profile);
    if (heap < anonymous / 4 && anonymous - heap > NOTABLE_RESIDENT_BYTES) {
        AUTO_FREE char *cause = likely_cause(session);
        notes_add(&profile->notes, NOTE_MOSTLY_ELSEWHERE,
                  "the profile explains only %.0f%% of resident memory, likely because %s; "
                  "'heapinspect arenas' shows where it sits",
                  100 * covered / resident, cause);
    }
}
