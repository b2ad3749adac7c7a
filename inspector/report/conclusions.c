#include "report/conclusions.h"

#include <math.h>

#include "base/text.h"
#include "graph/paths.h"
#include "report/census_findings.h"
#include "view/sites.h"

/* These keep the opening to what a reader takes in at a glance. */
enum { MAX_FINDINGS = 6, MAX_HOLDERS_TOLD = 3 };
/* A holder or a type needs this share of the heap for a finding of its own. */
#define MIN_SHARE_OF_HEAP 0.15
/* A finding is dropped if it is about less than this share of the weightiest one's bytes. */
#define MIN_SHARE_OF_WEIGHTIEST 0.05

/* The share is rounded down, so that only all is called 100%. */
static double percent(uint64_t part, uint64_t whole)
{
    return floor(100.0 * (double)part / (double)MAX(whole, 1));
}

static bool is_minor(uint64_t bytes, uint64_t live_bytes)
{
    return (double)bytes < MIN_SHARE_OF_HEAP * (double)live_bytes;
}

/* Returns the container that follows a holder in the list and has the same root, or null. */
static const struct holder *next_container(const struct holders *holders,
                                           const struct holder *holder)
{
    return holder < vec_last(&holders->list) && holder[1].inner ? holder + 1 : NULL;
}

/* Returns the innermost container that has nine tenths of the root's memory, or else the first that
 * has over half of it, or else the root. */
static const struct holder *main_container(const struct holders *holders, const struct holder *root)
{
    const struct holder *best = root;
    for (const struct holder *inner = root; (inner = next_container(holders, inner));) {
        bool has_nearly_all = inner->bytes >= root->bytes - root->bytes / 10;
        if (has_nearly_all || (best == root && inner->bytes > root->bytes / 2))
            best = inner;
    }
    return best;
}

static void add_holder(finding_vec *findings, const struct holders *holders,
                       const struct holder *root)
{
    const struct holder *holder = main_container(holders, root);
    char *sentence = text_format("%.0f%% of the heap (%s) is held by %s",
                                 percent(holder->bytes, holders->live_bytes),
                                 human_bytes((double)holder->bytes).text, holder->name);
    const struct holder *largest = holder == root ? next_container(holders, root) : NULL;
    if (largest)
        text_append(&sentence, ", ", "with %s in %s", human_bytes((double)largest->bytes).text,
                    largest->inner);
    text_append(&sentence, "; ", "the largest part is %s x %s",
                human_count((double)holder->main_objects).text, holder->main_type);
    const struct share *site = &holder->sites[0];
    if (site->name && site->bytes > holder->bytes / 2)
        text_append(&sentence, ", ", "and most was allocated in %s", site->name);
    text_append(&sentence, "", ".");
    findings_add(findings, (struct finding){.code = "holder",
                                            .bytes = (double)holder->bytes,
                                            .sentence = sentence,
                                            .command = text_copy("heapinspect holders")});
}

static void add_no_main_holder(finding_vec *findings, const struct holders *holders,
                               const struct holder *largest)
{
    char *sentence = text_format(
        "No single holder has much of the heap: the largest, %s, has %s of %s.", largest->name,
        human_bytes((double)largest->bytes).text, human_bytes((double)holders->live_bytes).text);
    findings_add(
        findings,
        (struct finding){.code = "no_main_holder",
                         .bytes = (double)largest->bytes,
                         .sentence = sentence,
                         .advice = text_copy("The types may show what the holders have in common."),
                         .command = text_copy("heapinspect types")});
}

/* Lost memory is listed under two roots of its own, which hold nothing in truth. */
static bool is_real_root(const struct holder *holder)
{
    return !holder->inner && strcmp(holder->name, ROOT_UNREACHABLE) != 0 &&
           strcmp(holder->name, ROOT_POSSIBLY_LOST) != 0;
}

static void add_holders(finding_vec *findings, const struct holders *holders)
{
    size_t told = 0;
    vec_each (root, &holders->list) {
        if (!is_real_root(root))
            continue;
        if (is_minor(root->bytes, holders->live_bytes)) {
            if (!told)
                add_no_main_holder(findings, holders, root);
            return;
        }
        add_holder(findings, holders, root);
        if (++told == MAX_HOLDERS_TOLD)
            return;
    }
}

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
                           uint64_t live_bytes, const char *claim)
{
    uint64_t part = bytes_with_indirect(worst);
    uint64_t count = is_mostly_cycles(worst) ? worst->cycles : worst->objects;
    char *sentence = text_format("%s (%.1f%% of the heap) %s", human_bytes((double)set->bytes).text,
                                 100.0 * (double)set->bytes / (double)MAX(live_bytes, 1), claim);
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

/* A proved leak is a bug however small it is, so it is never dropped. */
static void add_leak(finding_vec *findings, const struct leaks *leaks)
{
    const struct leak_group *worst = worst_group(&leaks->lost);
    if (!worst)
        return;
    struct finding finding = {.code = "leak",
                              .bytes = (double)leaks->lost.bytes,
                              .sentence = describe_leak(&leaks->lost, worst, leaks->live_bytes,
                                                        "is lost, since nothing points to it"),
                              .command = text_copy("heapinspect leaks"),
                              .rank = FINDING_ALWAYS};
    if (is_mostly_cycles(worst))
        finding.advice = text_copy(
            "If these objects count their references, make one pointer of each cycle weak.");
    findings_add(findings, finding);
}

static void add_possible_leak(finding_vec *findings, const struct leaks *leaks)
{
    const struct leak_group *worst = worst_group(&leaks->doubtful);
    if (!worst)
        return;
    AUTO_FREE char *claim =
        text_format("is possibly lost: no pointer to it was found, but %s", leaks->doubt);
    findings_add(findings, (struct finding){.code = "possible_leak",
                                            .bytes = (double)leaks->doubtful.bytes,
                                            .sentence = describe_leak(&leaks->doubtful, worst,
                                                                      leaks->live_bytes, claim),
                                            .command = text_copy("heapinspect leaks")});
}

static bool is_mostly_in_one_holder(const struct type_group *type, const struct holders *holders)
{
    vec_each (holder, &holders->list)
        if (!strcmp(holder->main_type, type->name) && 2 * holder->main_objects > type->objects)
            return true;
    return false;
}

/* If the largest type is spread over many holders, no finding on a holder names it. */
static void add_type(finding_vec *findings, const struct type_groups *types,
                     const struct holders *holders)
{
    if (!types->list.len)
        return;
    const struct type_group *top = &vec_at(&types->list, 0);
    bool is_certain =
        !top->of_evidence[EVIDENCE_NONE] && 2 * top->of_evidence[EVIDENCE_LIKENESS] <= top->objects;
    if (!is_certain || is_minor(top->bytes, types->live_bytes) ||
        is_mostly_in_one_holder(top, holders))
        return;
    char *sentence = text_format(
        "%.0f%% of the heap (%s) is %s x %s.", percent(top->bytes, types->live_bytes),
        human_bytes((double)top->bytes).text, human_count((double)top->objects).text, top->name);
    findings_add(findings, (struct finding){.code = "type",
                                            .bytes = (double)top->bytes,
                                            .sentence = sentence,
                                            .command = text_copy("heapinspect types")});
}

static void add_site(finding_vec *findings, const struct profile *stacks, const struct view *view)
{
    CLEANUP(sites_close) struct sites sites;
    sites_open(&sites, stacks, view);
    const struct site *top = sites.list.len ? sites.list.at : NULL;
    if (!top || top->flat.value <= 0)
        return;
    AUTO_FREE char *label = site_label(top);
    char *sentence = text_format("%.0f%% of the profile (%s) was allocated in %s",
                                 percent((uint64_t)top->flat.value, (uint64_t)sites.total.value),
                                 human_bytes((double)top->flat.value).text, label);
    if (stacks->period != 1)
        text_append(&sentence, ", ", "by an estimate from %s sample%s",
                    human_count(top->flat.samples).text, plural(top->flat.samples < 1.5));
    text_append(&sentence, "", ".");
    findings_add(findings, (struct finding){.code = "site",
                                            .bytes = (double)top->flat.value,
                                            .sentence = sentence,
                                            .command = text_copy("heapinspect")});
}

static void add_census(finding_vec *findings, const struct report_data *data)
{
    vec_each (finding, &data->summary.findings) {
        /* The graph says more of the live objects than the census can. */
        if (data->has_graph && !strcmp(finding->code, FINDING_LIVE_OBJECTS))
            continue;
        findings_copy(findings, &(finding_vec){finding, 1, 1});
        if (!finding->command)
            vec_last(findings)->command = text_copy("heapinspect arenas");
    }
}

static void add_partial(finding_vec *findings)
{
    char *sentence =
        text_copy("Part of the memory could not be read, so each figure is of the rest "
                  "alone; see the warnings.");
    findings_add(findings,
                 (struct finding){.code = "partial", .sentence = sentence, .rank = FINDING_FIRST});
}

void conclusions_draw_all(struct report_data *data, const struct view *view)
{
    finding_vec *findings = &data->findings;
    /* For an allocator that cannot be read, the census has a finding that says more. */
    if (notes_are_partial(&data->notes) && !data->summary.unread_allocator)
        add_partial(findings);
    if (data->has_graph) {
        add_holders(findings, &data->holders);
        add_leak(findings, &data->leaks);
        add_possible_leak(findings, &data->leaks);
        add_type(findings, &data->types, &data->holders);
    }
    if (data->has_stacks)
        add_site(findings, &data->stacks, view);
    if (data->has_census)
        add_census(findings, data);
    findings_rank(findings, MAX_FINDINGS, MIN_SHARE_OF_WEIGHTIEST);
}
