#include "report/conclusions.h"

#include <math.h>

#include "base/text.h"
#include "report/census_findings.h"
#include "report/damage_findings.h"
#include "report/death_findings.h"
#include "report/phrases.h"
#include "report/pools.h"
#include "report/suspect_findings.h"
#include "view/sites.h"

/* A person on call reads three sentences. The tables have the rest. */
enum { MAX_FINDINGS = 3 };
/* A finding is dropped if it is about less than this share of the weightiest one's bytes. */
#define MIN_SHARE_OF_WEIGHTIEST 0.1
/* Nearly every program loses a few bytes. A leak is a finding from this share of the memory on. */
#define MIN_SHARE_OF_LEAK 0.01

/* After a crash with a cause of its own, less memory than this is not worth a sentence. */
enum { MIN_BYTES_AFTER_CRASH = 16 << 20 };

static uint64_t bytes_with_indirect(const struct leak_group *group)
{
    return group->bytes + group->indirect_bytes;
}

/* Returns the directly lost group that accounts for the most bytes, or null. */
static const struct leak_group *worst_group(const struct leak_set *set)
{
    const struct leak_group *worst = NULL;
    vec_each (group, &set->groups)
        if (group->is_direct && (!worst || bytes_with_indirect(group) > bytes_with_indirect(worst)))
            worst = group;
    return worst;
}

static bool is_mostly_cycles(const struct leak_group *group)
{
    return 2 * group->cycles > group->objects;
}

/* Returns a new sentence on a set of lost objects. `claim` says how sure it is that they are lost.
 */
static char *describe_leak(const struct leak_set *set, const struct leak_group *worst,
                           const struct suspects *suspects, const char *claim)
{
    uint64_t part = bytes_with_indirect(worst);
    uint64_t count = is_mostly_cycles(worst) ? worst->cycles : worst->objects;
    AUTO_FREE char *amount = phrase_amount(suspects, set->bytes);
    char *sentence = text_format("%s, %s", amount, claim);
    text_append(&sentence, "; ", "%s of that is %s",
                part == set->bytes ? "all" : human_bytes((double)part).text,
                worst->indirect_bytes ? "in or behind" : "in");
    text_append(&sentence, " ", "%s %s%s of %s%s", human_count((double)count).text,
                is_mostly_cycles(worst) ? "cycle" : "object", plural(count), worst->type,
                evidence_mark(worst->evidence));
    if (worst->site < worst->stack.len)
        text_append(&sentence, ", ", "allocated in %s", worst->stack.at[worst->site]);
    else if (worst->likely_site)
        text_append(&sentence, ", ", "likely allocated in %s", worst->likely_site);
    text_append(&sentence, "", ".");
    return sentence;
}

/* A proved leak is a bug, so it is kept even beside a far larger finding. */
static void add_leak(finding_vec *findings, const struct leaks *leaks,
                     const struct suspects *suspects)
{
    const struct leak_group *worst = worst_group(&leaks->lost);
    if (!worst || (double)leaks->lost.bytes < MIN_SHARE_OF_LEAK * (double)suspects->process_bytes)
        return;
    struct finding finding = {.code = "leak",
                              .bytes = (double)leaks->lost.bytes,
                              .sentence = describe_leak(&leaks->lost, worst, suspects,
                                                        "is lost, since nothing points to it"),
                              .command = text_copy("heapinspect leaks"),
                              .link.part = "leaks",
                              .rank = FINDING_ALWAYS};
    if (worst->advice)
        finding.advice = text_copy(worst->advice);
    else if (is_mostly_cycles(worst))
        finding.advice = text_copy(
            "If these objects count their references, make one pointer of each cycle weak.");
    findings_add(findings, finding);
}

static void add_possible_leak(finding_vec *findings, const struct leaks *leaks,
                              const struct suspects *suspects)
{
    const struct leak_group *worst = worst_group(&leaks->doubtful);
    if (!worst || (worst->advice && worst->objects < MIN_OBJECTS_OF_LEAK &&
                   bytes_with_indirect(worst) < MIN_BYTES_OF_LEAK))
        return;
    AUTO_FREE char *claim =
        text_format("is possibly lost: no pointer to it was found, but %s", leaks->doubt);
    findings_add(findings, (struct finding){
                               .code = "possible_leak",
                               .bytes = (double)leaks->doubtful.bytes,
                               .sentence = describe_leak(&leaks->doubtful, worst, suspects, claim),
                               .command = text_copy("heapinspect leaks"),
                               .link.part = "leaks"});
}

static void add_site(finding_vec *findings, const struct profile *stacks, const struct view *view)
{
    CLEANUP(sites_close) struct sites sites;
    sites_open(&sites, stacks, view);
    const struct site *top = sites.list.len ? sites.list.at : NULL;
    if (!top || top->flat.value <= 0)
        return;
    AUTO_FREE char *label = site_label(top);
    char *sentence = text_format("%.1f%% of the profile (%s) was allocated in %s",
                                 100 * (double)top->flat.value / (double)MAX(sites.total.value, 1),
                                 human_bytes((double)top->flat.value).text, label);
    if (stacks->period != 1)
        text_append(&sentence, ", ", "by an estimate from %s sample%s",
                    human_count(top->flat.samples).text, plural(top->flat.samples < 1.5));
    text_append(&sentence, "", ".");
    findings_add(findings, (struct finding){.code = "site",
                                            .bytes = (double)top->flat.value,
                                            .sentence = sentence,
                                            .command = text_copy("heapinspect"),
                                            .link.part = "profile"});
}

/* The suspects say more of the live objects and of the mappings than the census can. */
static bool is_told_better(const struct finding *finding, const struct report_data *data)
{
    if (!strcmp(finding->code, FINDING_POOL))
        return true;
    if (!strcmp(finding->code, FINDING_LIVE_OBJECTS) || finding->rank == FINDING_FIRST)
        return data->has_graph || data->summary.unread_allocator;
    return !strcmp(finding->code, FINDING_OUTSIDE_HEAPS) ||
           !strcmp(finding->code, FINDING_MAPPED_FILES);
}

static void add_census(finding_vec *findings, const struct report_data *data)
{
    const struct suspects *suspects = &data->suspects;
    uint64_t live = data->holders.live_bytes -
                    MIN(suspects->untouched_bytes, data->holders.live_bytes),
             unused = suspects->heap_bytes - MIN(live, suspects->heap_bytes);
    vec_each (finding, &data->summary.findings) {
        /* The profiler pads each sampled object, and those pages are the tool's own doing. */
        if (is_told_better(finding, data) ||
            (data->has_stacks && !strcmp(finding->code, "padding")))
            continue;
        findings_copy(findings, &(finding_vec){finding, 1, 1});
        struct finding *added = vec_last(findings);
        /* An allocator counts free pages whether they were ever touched or not. */
        if (data->has_graph)
            added->bytes = MIN(added->bytes, (double)unused);
        added->link.part = "arenas";
        if (!added->command)
            added->command = text_copy("heapinspect arenas");
    }
}

/* Damage has a finding of its own, which says more than that something is missing. */
static bool lacks_more_than_damage(const struct report_data *data)
{
    vec_each (note, &data->notes)
        if (note->level == LEVEL_PARTIAL && note->code != NOTE_LEAKS_IN_DOUBT &&
            (!data->check.damage.len || note->code != NOTE_CHUNKS_DAMAGED))
            return true;
    return false;
}

/* What the reaper has left is as a rule a fair sample of the heap, so the findings on it lead. */
static void add_partial(finding_vec *findings, const note_vec *notes)
{
    char *sentence =
        text_copy("Part of the memory could not be read, so each figure is of the rest "
                  "alone; see the warnings.");
    findings_add(findings,
                 (struct finding){.code = "partial",
                                  .sentence = sentence,
                                  .rank = notes_find(notes, NOTE_MEMORY_REAPED) ? FINDING_LAST
                                                                                : FINDING_FIRST});
}

/* After a crash, the findings on the memory from `first` on compete by their bytes alone, and
 * small ones drop out. */
static void rank_by_bytes_alone(finding_vec *findings, size_t first)
{
    for (size_t i = first; i < findings->len; i++) {
        struct finding *finding = &findings->at[i];
        if (finding->rank == FINDING_LAST || finding->bytes < MIN_BYTES_AFTER_CRASH)
            finding->bytes = -1;
        finding->rank = FINDING_BY_BYTES;
    }
}

/* A sentence on the largest holder, right after one on a crash, would read as its cause. */
static void set_apart_from_death(finding_vec *findings, const struct death *death)
{
    vec_each (finding, findings) {
        if (death_may_be_of_memory(death) || death->kind == DEATH_ABORT ||
            finding->rank != FINDING_BY_BYTES)
            continue;
        AUTO_FREE char *sentence = finding->sentence;
        finding->sentence = text_format("As for its memory: %s", sentence);
        return;
    }
}

void conclusions_draw_all(struct report_data *data, const struct view *view)
{
    finding_vec *findings = &data->findings;
    death_findings_add(findings, &data->death);
    damage_findings_add(findings, &data->check, &data->death);
    /* For an allocator that cannot be read, the census has a finding that says more. */
    if (lacks_more_than_damage(data) && !data->summary.unread_allocator)
        add_partial(findings, &data->notes);
    size_t on_crash = findings->len;
    if (data->has_graph) {
        suspect_findings_add(findings, &data->suspects);
        add_leak(findings, &data->leaks, &data->suspects);
        add_possible_leak(findings, &data->leaks, &data->suspects);
    }
    vec_each (heap, &data->summary.heaps)
        pools_add_findings(findings, heap, &data->suspects, data->shows_contents);
    mapping_findings_add(findings, &data->suspects);
    if (data->has_stacks)
        add_site(findings, &data->stacks, view);
    if (data->has_census)
        add_census(findings, data);
    size_t count = MAX_FINDINGS + (data->death.kind != DEATH_NONE);
    /* Many programs abort when they are short of memory, and say so only in their log. */
    if (!death_may_be_of_memory(&data->death) && data->death.kind != DEATH_ABORT) {
        count = data->death.kind == DEATH_ABSURD_REQUEST ? 1 : MAX_FINDINGS - 1;
        rank_by_bytes_alone(findings, on_crash);
    }
    findings_rank(findings, count, MIN_SHARE_OF_WEIGHTIEST);
    set_apart_from_death(findings, &data->death);
}
