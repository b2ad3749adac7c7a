#include "report/conclusions.h"

#include <math.h>

#include "base/text.h"
#include "graph/paths.h"
#include "report/census_findings.h"
#include "view/sites.h"

enum { MAX_SENTENCES = 6, MAX_ROOTS = 3 };
/* Of the heap, for a second holder or a type; of the weightiest sentence, for any other. */
#define MIN_SHARE 0.15
#define MIN_WEIGHT 0.05

struct sentence {
    double bytes;
    size_t order;
    bool is_always_said;
    char *text;
};

typedef VEC(struct sentence) sentence_vec;

static void add(sentence_vec *sentences, double bytes, bool is_always_said, char *text)
{
    struct sentence sentence = {bytes, sentences->len, is_always_said, text};
    vec_push(sentences, sentence);
}

/* Rounded down, so that only all is called 100%. */
static double percent(uint64_t part, uint64_t whole)
{
    return floor(100.0 * (double)part / (double)MAX(whole, 1));
}

/* The innermost container that has nearly all of the root's memory, or else most of it. */
static const struct holder *sharpen(const struct holders *holders, const struct holder *root)
{
    const struct holder *best = root, *end = holders->list.at + holders->list.len;
    for (const struct holder *inner = root + 1; inner < end && inner->inner; inner++)
        if (inner->bytes >= root->bytes - root->bytes / 10 ||
            (best == root && inner->bytes > root->bytes / 2))
            best = inner;
    return best;
}

static void speak_of_holder(sentence_vec *sentences, const struct holders *holders,
                            const struct holder *root)
{
    const struct holder *holder = sharpen(holders, root), *first = root + 1;
    uint64_t live = holders->live_bytes;
    AUTO_FREE char *within =
        holder == root && first < holders->list.at + holders->list.len && first->inner
            ? text_format(", with %s in %s", human_bytes((double)first->bytes).text, first->inner)
            : text_copy("");
    const struct share *site = &holder->sites[0];
    bool has_site = site->name && site->bytes > holder->bytes / 2;
    add(sentences, (double)holder->bytes, false,
        text_format("%.0f%% of the heap (%s) is held by %s%s; the largest part is %s x %s%s%s.",
                    percent(holder->bytes, live), human_bytes((double)holder->bytes).text,
                    holder->name, within, human_count((double)holder->main_objects).text,
                    holder->main_type, has_site ? ", and most was allocated in " : "",
                    has_site ? site->name : ""));
}

static void speak_of_holders(sentence_vec *sentences, const struct holders *holders)
{
    size_t said = 0;
    vec_each (root, &holders->list) {
        if (root->inner || !strcmp(root->name, ROOT_UNREACHABLE) ||
            !strcmp(root->name, ROOT_POSSIBLY_LOST))
            continue;
        bool is_minor = (double)root->bytes < MIN_SHARE * (double)holders->live_bytes;
        if (is_minor && !said)
            add(sentences, (double)root->bytes, false,
                text_format("No single holder has much of the heap: the largest, %s, has %s of %s.",
                            root->name, human_bytes((double)root->bytes).text,
                            human_bytes((double)holders->live_bytes).text));
        if (is_minor || said++ == MAX_ROOTS)
            return;
        speak_of_holder(sentences, holders, root);
    }
}

static void speak_of_leaks(sentence_vec *sentences, const struct leaks *all, bool is_proved)
{
    const struct leak_set *leaks = is_proved ? &all->lost : &all->doubtful;
    const struct leak_group *worst = NULL;
    vec_each (group, &leaks->groups)
        if (group->is_direct &&
            (!worst || group->bytes + group->indirect_bytes > worst->bytes + worst->indirect_bytes))
            worst = group;
    if (!worst)
        return;
    const char *site =
        worst->site < worst->stack.len ? worst->stack.at[worst->site] : worst->likely_site;
    bool are_cycles = 2 * worst->cycles > worst->objects;
    uint64_t count = are_cycles ? worst->cycles : worst->objects;
    AUTO_FREE char *claim =
        is_proved ? text_copy("is lost, since nothing points to it")
                  : text_format("is possibly lost: no pointer to it was found, but %s", all->doubt);
    add(sentences, (double)leaks->bytes, is_proved,
        text_format("%s (%.1f%% of the heap) %s; %s of that is in%s %s %s%s of %s%s%s%s.",
                    human_bytes((double)leaks->bytes).text,
                    100.0 * (double)leaks->bytes / (double)MAX(all->live_bytes, 1), claim,
                    worst->bytes + worst->indirect_bytes == leaks->bytes
                        ? "all"
                        : human_bytes((double)(worst->bytes + worst->indirect_bytes)).text,
                    worst->indirect_bytes ? " or behind" : "", human_count((double)count).text,
                    are_cycles ? "cycle" : "object", plural(count), worst->type,
                    evidence_mark(worst->evidence),
                    !site                ? ""
                    : worst->likely_site ? ", likely allocated in "
                                         : ", allocated in ",
                    site ? site : ""));
}

/* Where many holders share a type, only this names it. */
static void speak_of_type(sentence_vec *sentences, const struct findings *findings)
{
    const struct type_groups *types = &findings->types;
    const struct type_group *top = types->list.len ? types->list.at : NULL;
    if (!top || top->of_evidence[EVIDENCE_NONE] ||
        2 * top->of_evidence[EVIDENCE_LIKENESS] > top->objects ||
        (double)top->bytes < MIN_SHARE * (double)types->live_bytes)
        return;
    vec_each (holder, &findings->holders.list)
        if (!strcmp(holder->main_type, top->name) && 2 * holder->main_objects > top->objects)
            return;
    add(sentences, (double)top->bytes, false,
        text_format("%.0f%% of the heap (%s) is %s x %s.", percent(top->bytes, types->live_bytes),
                    human_bytes((double)top->bytes).text, human_count((double)top->objects).text,
                    top->name));
}

static void speak_of_site(sentence_vec *sentences, const struct profile *stacks,
                          const struct view *view)
{
    CLEANUP(sites_close) struct sites sites;
    sites_open(&sites, stacks, view);
    const struct site *top = sites.list.len ? sites.list.at : NULL;
    if (!top || top->flat.value <= 0)
        return;
    AUTO_FREE char *basis = stacks->period == 1 ? text_copy("")
                                                : text_format(", by an estimate from %s sample%s",
                                                              human_count(top->flat.samples).text,
                                                              plural(top->flat.samples < 1.5));
    AUTO_FREE char *label = site_label(top);
    add(sentences, (double)top->flat.value, false,
        text_format("%.0f%% of the profile (%s) was allocated in %s%s.",
                    percent((uint64_t)top->flat.value, (uint64_t)sites.total.value),
                    human_bytes((double)top->flat.value).text, label, basis));
}

static void speak_of_census(sentence_vec *sentences, const struct findings *findings)
{
    vec_each (finding, &findings->summary.findings) {
        bool is_first = finding->rank == FINDING_FIRST;
        /* The graph says more of the live objects. */
        if (!findings->has_graph || strcmp(finding->code, FINDING_LIVE_OBJECTS) != 0)
            add(sentences, is_first ? INFINITY : finding->bytes, is_first, finding_text(finding));
    }
}

static int by_weight(const void *left, const void *right)
{
    const struct sentence *a = left, *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->order, b->order);
}

void conclusions_draw_all(struct findings *findings, const struct view *view)
{
    AUTO_VEC sentence_vec sentences = {0};
    bool is_partial = notes_are_partial(&findings->notes);
    if (is_partial && !findings->summary.unread_allocator)
        add(&sentences, INFINITY, true,
            text_copy("Part of the memory could not be read, so each figure is of the rest alone; "
                      "see the warnings."));
    if (findings->has_graph) {
        speak_of_holders(&sentences, &findings->holders);
        speak_of_leaks(&sentences, &findings->leaks, true);
        speak_of_leaks(&sentences, &findings->leaks, false);
        speak_of_type(&sentences, findings);
    }
    if (findings->has_stacks)
        speak_of_site(&sentences, &findings->stacks, view);
    if (findings->has_census)
        speak_of_census(&sentences, findings);
    vec_sort(&sentences, by_weight);
    double weightiest = 0;
    vec_each (sentence, &sentences) {
        weightiest = MAX(weightiest, isinf(sentence->bytes) ? 0 : sentence->bytes);
        if (sentence->is_always_said || (findings->conclusions.len < MAX_SENTENCES &&
                                         sentence->bytes >= MIN_WEIGHT * weightiest))
            vec_push(&findings->conclusions, sentence->text);
        else
            free(sentence->text);
    }
}
