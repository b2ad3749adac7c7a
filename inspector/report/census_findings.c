#include "report/census_findings.h"

#include <math.h>

#include "base/text.h"
#include "report/memory_summary.h"
#include "report/pools.h"

/* A census opens with this many sentences at most, each about at least a fifth of the first. */
enum { MAX_FINDINGS = 4 };
#define MIN_SHARE 0.2

static struct short_text size(uint64_t bytes)
{
    return human_bytes((double)bytes);
}

static void add(finding_vec *findings, const char *code, uint64_t bytes, char *sentence)
{
    findings_add(findings,
                 (struct finding){.code = code, .bytes = (double)bytes, .sentence = sentence});
}

static void add_live_objects(finding_vec *findings, const struct census *heap, uint64_t own_bytes)
{
    const struct census_cell *largest = census_largest_class(heap, STATE_LIVE);
    uint64_t all = heap->total.bytes[STATE_LIVE], part = largest->usage.bytes[STATE_LIVE];
    add(findings, FINDING_LIVE_OBJECTS, own_bytes,
        text_format("Live objects take %s; %s%.0f%% of that is %s object%s of the %s size class.",
                    size(all).text, 2 * part < all ? "no size dominates, and at most " : "",
                    100.0 * (double)part / (double)MAX(all, 1),
                    human_count((double)largest->usage.live_objects).text,
                    plural(largest->usage.live_objects), size(largest->size).text));
}

/* A state that the allocator has no finding of its own for is still worth naming if it is large. */
static void add_overhead(finding_vec *findings, const struct census *heap)
{
    for (size_t i = 0; i < census_state_count(heap->terms); i++) {
        const struct census_state *state = &heap->terms->states[i];
        bool is_told = false;
        vec_each (finding, &heap->findings)
            is_told |= !strcmp(finding->code, state->key);
        if (state->class == MEMORY_OVERHEAD && !is_told)
            add(findings, state->key, heap->total.bytes[i],
                text_format("%s spends %s on %s: %s.", heap->allocator,
                            size(heap->total.bytes[i]).text, state->name, state->meaning));
    }
}

static void add_heap(struct memory_summary *summary, size_t index)
{
    const struct census *heap = &summary->heaps.at[index];
    size_t first = summary->findings.len;
    if (!heap->pools.len)
        add_live_objects(&summary->findings, heap,
                         memory_summary_own_usage(summary, index).bytes[STATE_LIVE]);
    findings_copy(&summary->findings, &heap->findings);
    add_overhead(&summary->findings, heap);
    AUTO_FREE char *name = memory_summary_heap_name(summary, index);
    for (size_t i = first; summary->heaps.len > 1 && i < summary->findings.len; i++) {
        if (starts_with(summary->findings.at[i].sentence, name))
            continue;
        AUTO_FREE char *sentence = summary->findings.at[i].sentence;
        summary->findings.at[i].sentence = text_format("%s: %s", name, sentence);
    }
    pools_add_findings(&summary->findings, heap, NULL, false);
}

static void add_other_memory(struct memory_summary *summary)
{
    const struct footprint *areas = summary->of_areas;
    AUTO_FREE char *heaps = text_copy("");
    for (size_t i = 0; i < summary->heaps.len; i++)
        if (!i || summary->heaps.at[i].allocator != summary->heaps.at[i - 1].allocator)
            text_append(&heaps, " and ", "%s", summary->heaps.at[i].allocator);
    if (!summary->knows_resident) {
        uint64_t mapped = areas[AREA_ANONYMOUS].mapped,
                 written = MIN(areas[AREA_ANONYMOUS].written, mapped);
        add(&summary->findings, FINDING_OUTSIDE_HEAPS, written,
            text_format("Anonymous memory outside %s maps %s, of which about %s holds data: direct "
                        "mmap calls or another allocator, which a heap profile does not see.",
                        heaps, size(mapped).text, size(written).text));
        return;
    }
    uint64_t resident = areas[AREA_ANONYMOUS].resident + areas[AREA_STACKS].resident;
    add(&summary->findings, FINDING_MAPPED_FILES, areas[AREA_FILES].resident,
        text_format("Mapped files keep %s resident.", size(areas[AREA_FILES].resident).text));
    add(&summary->findings, FINDING_OUTSIDE_HEAPS, resident,
        text_format("Memory outside %s keeps %s resident: thread stacks, direct mmap calls or "
                    "another allocator, none of which a heap profile sees.",
                    heaps, size(resident).text));
}

/* How many bytes may be missing or misplaced. A heap that may lack any amount is taken to lack as
 * much as it has, unless it is the largest, which then leaves everything open. */
static double measure_doubt(const struct memory_summary *summary)
{
    double doubt = 0, largest = 0;
    vec_each (heap, &summary->heaps)
        largest = fmax(largest, (double)usage_backed(heap->terms, &heap->total));
    vec_each (heap, &summary->heaps) {
        double own = (double)usage_backed(heap->terms, &heap->total);
        doubt += (double)heap->shortfall.bytes;
        if (heap->shortfall.is_unbounded)
            doubt += own < largest ? own : INFINITY;
    }
    return doubt;
}

static void say_only(finding_vec *findings, const char *code, char *sentence)
{
    finding_vec_free(findings);
    findings_add(findings,
                 (struct finding){.code = code, .sentence = sentence, .rank = FINDING_FIRST});
}

void census_findings_add(struct memory_summary *summary, bool lacks_a_heap)
{
    finding_vec *findings = &summary->findings;
    if (summary->unread_allocator) {
        say_only(findings, "allocator_unread",
                 text_format("The allocator is %s, and none of its memory can be told apart; the "
                             "largest mappings are below.",
                             summary->unread_allocator));
        return;
    }
    for (size_t i = 0; i < summary->heaps.len; i++)
        add_heap(summary, i);
    add_other_memory(summary);
    findings_rank(findings, SIZE_MAX, 0);

    /* What is missing may belong to the second finding, and may have been charged to the first. */
    double doubt = lacks_a_heap ? INFINITY : measure_doubt(summary),
           first = vec_at(findings, 0).bytes, second = vec_at(findings, 1).bytes;
    if (doubt > 0 && first - second <= 2 * doubt)
        say_only(findings, "census_partial",
                 text_format("This census is partial, and what it lacks (%s) could change what "
                             "dominates; see the warnings.",
                             isinf(doubt) ? "an unknown amount" : human_bytes(doubt).text));
    else
        findings_rank(findings, MAX_FINDINGS, fmax(MIN_SHARE, 2 * doubt / fmax(first, 1)));
}
