#include "output/opening.h"

#include "output/escape.h"
#include "output/summary.h"
#include "profile/sampling.h"

/* These keep the opening to a few lines. */
enum { SITES_TOLD = 3, CALLERS_TOLD = 4, MAX_TOLD_COLUMNS = 160 };

struct opening {
    const struct profile *profile;
    const struct view *view;
    struct sites *sites;
};

static void tell(finding_vec *findings, const char *code, int64_t bytes, char *sentence,
                 char *stack)
{
    findings_add(findings, (struct finding){.code = code,
                                            .bytes = fabs((double)bytes),
                                            .sentence = sentence,
                                            .link = {.stack = stack, .part = "sites"}});
}

static const char *verb_for_site(const struct opening *self)
{
    if (self->view->by == BY_THREAD)
        return "belongs to";
    if (self->profile->kind == PROFILE_OF_HOLDERS)
        return "is held by";
    if (self->profile->kind == PROFILE_OF_THREADS)
        return "of the threads were in";
    return profile_is_of_allocations(self->profile) ? "comes from" : "is";
}

/* The leaks of a function are told from those of a type, for which no stack is known. */
static const char *verb_for_leak(const struct opening *self, const struct site *site)
{
    vec_each (sample, &self->profile->samples) {
        const uint32_t *frames = profile_stack(self->profile, sample);
        if (sample->depth == 2 && names_at(&self->sites->names, frames[0], 0) == site->id &&
            !strcmp(names_text(&self->sites->names, names_at(&self->sites->names, frames[1], 0)),
                    FRAME_NOT_SAMPLED))
            return "of the lost memory is in objects of";
    }
    return "of the lost memory comes from";
}

/* Tells of the top site, and of the next ones if each has a tenth of the total. */
static void tell_top_sites(const struct opening *self, finding_vec *findings)
{
    int64_t total = self->sites->total.value;
    bool is_of_leaks = self->profile->kind == PROFILE_OF_LEAKS && self->view->by != BY_THREAD;
    for (size_t i = 0; i < MIN(self->sites->list.len, SITES_TOLD) && total > 0; i++) {
        const struct site *site = &self->sites->list.at[i];
        if (i && site->flat.value <= (total - 1) / 10)
            continue;
        AUTO_FREE char *label = site_label(site);
        AUTO_FREE char *name = text_shortened(label, MAX_TOLD_COLUMNS, false);
        tell(findings, "site", site->flat.value,
             text_format("%.1f%% (%s) %s %s.", 100 * (double)site->flat.value / (double)total,
                         profile_amount(self->profile, (double)site->flat.value).text,
                         is_of_leaks ? verb_for_leak(self, site) : verb_for_site(self), name),
             text_printable(site->name));
    }
}

/* The change of a stack's frame in the graph, which includes all that the frame calls. */
static int64_t change_with_callees(const struct stacks *stacks, struct stack stack)
{
    int64_t change = 0;
    for (size_t i = 0; i < stacks->tallies.len; i++) {
        struct stack other = stacks_get(stacks, i);
        if (other.len >= stack.len &&
            !memcmp(other.at + other.len - stack.len, stack.at, stack.len * sizeof *stack.at))
            change += stacks->tallies.at[i].value;
    }
    return change;
}

/* `sign` is 1 for the stack that grew most, and -1 for the one that shrank most. */
static void tell_largest_change(const struct opening *self, const struct stacks *stacks, int sign,
                                finding_vec *findings)
{
    const struct tally *most = NULL;
    vec_each (tally, &stacks->tallies)
        if (!tally_is_noise(tally) && sign * tally->value > (most ? sign * most->value : 0))
            most = tally;
    if (!most)
        return;
    struct stack stack = stacks_get(stacks, (size_t)(most - stacks->tallies.at));
    AUTO_FREE char *path = summary_stack_text(&self->sites->names, stack, CALLERS_TOLD);
    AUTO_FREE char *shown = text_shortened(path, MAX_TOLD_COLUMNS, false);
    const char *what = sign > 0 ? "growth" : "fall";
    char *sentence = text_format("The largest %s is %s, in %s.", what,
                                 summary_change(self->profile, (double)most->value).text, shown);
    int64_t in_graph = change_with_callees(stacks, stack);
    if (in_graph != most->value)
        text_append(&sentence, " ",
                    "Together with all that lies below it, that frame changed by %s.",
                    summary_change(self->profile, (double)in_graph).text);
    tell(findings, what, most->value, sentence, summary_link(&self->sites->names, NULL, stack));
}

static void tell_changes(struct opening *self, finding_vec *findings)
{
    const struct tally *total = &self->sites->total;
    CLEANUP(stacks_free) struct stacks stacks;
    stacks_group(&stacks, &self->sites->names, &self->sites->wrappers);
    tell(findings, "change", total->value,
         text_format("The total changed by %s%s.",
                     summary_change(self->profile, (double)total->value).text,
                     tally_is_noise(total) ? ", within sampling noise" : ""),
         NULL);
    tell_largest_change(self, &stacks, 1, findings);
    tell_largest_change(self, &stacks, -1, findings);
}

void opening_add(struct document *document, struct sites *sites, const struct view *view)
{
    struct opening self = {sites->names.profile, view, sites};
    CLEANUP(finding_vec_free) finding_vec findings = {0};
    /* A stored census brings its own conclusions, which were ranked before it was stored. */
    vec_each (note, &self.profile->notes)
        if (note->code == NOTE_CONCLUSION)
            tell(&findings, "census", 0, text_copy(note->value), NULL);
    if (self.profile->is_difference)
        tell_changes(&self, &findings);
    else if (!findings.len)
        tell_top_sites(&self, &findings);
    document_add_findings(document, &findings, FINDINGS_AS_BULLETS);
}
