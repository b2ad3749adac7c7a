/* The page of one profile. */
#include "output/escape.h"
#include "output/flame.h"
#include "output/page.h"
#include "output/summary.h"
#include "output/text.h"

enum { SITES_TOLD = 3, CALLERS_TOLD = 4, MAX_NAME = 160 };

static void tell_top_sites(const struct sites *sites, const struct view *view, text_vec *answer)
{
    const struct profile *profile = sites->names.profile;
    const char *verb = view->by == BY_THREAD                 ? "belongs to"
                       : profile->kind == PROFILE_OF_HOLDERS ? "is held by"
                       : profile->kind == PROFILE_OF_THREADS ? "of the threads were in"
                       : profile_is_of_allocations(profile)  ? "comes from"
                                                             : "is";
    for (size_t i = 0; i < MIN(sites->list.len, SITES_TOLD) && sites->total.value > 0; i++) {
        const struct site *site = &sites->list.at[i];
        AUTO_FREE char *label = site_label(site), *name = text_shortened(label, MAX_NAME, false);
        if (!i || site->flat.value >= sites->total.value / 10)
            vec_push(answer,
                     text_format("%.1f%% (%s) %s %s.",
                                 100 * (double)site->flat.value / (double)sites->total.value,
                                 profile_amount(profile, (double)site->flat.value).text, verb,
                                 name));
    }
}

static void tell_changes(struct sites *sites, text_vec *answer)
{
    const struct profile *profile = sites->names.profile;
    CLEANUP(stacks_free) struct stacks stacks;
    stacks_group(&stacks, &sites->names, &sites->wrappers);
    vec_push(answer, text_format("The total changed by %s%s.",
                                 summary_change(profile, (double)sites->total.value).text,
                                 tally_is_noise(&sites->total) ? ", within sampling noise" : ""));
    for (int sign = 1; sign >= -1; sign -= 2) {
        const struct tally *most = NULL;
        vec_each (tally, &stacks.tallies)
            if (!tally_is_noise(tally) && sign * tally->value > (most ? sign * most->value : 0))
                most = tally;
        if (!most)
            continue;
        struct stack stack = stacks_get(&stacks, (size_t)(most - stacks.tallies.at));
        AUTO_FREE char *path = profile->kind == PROFILE_OF_HOLDERS
                                   ? names_join_path(&sites->names, stack)
                                   : names_join(&sites->names, stack, CALLERS_TOLD);
        AUTO_FREE char *shown = text_shortened(path, MAX_NAME, false);
        vec_push(answer, text_format("The largest %s is %s, in %s.", sign > 0 ? "growth" : "fall",
                                     summary_change(profile, (double)most->value).text, shown));
    }
}

void html_write(const struct report *report, FILE *out)
{
    const struct profile *profile = report->profile;
    CLEANUP(sites_close) struct sites sites;
    CLEANUP(texts_free) text_vec answer = {0};
    AUTO_FREE char *title = summary_title(profile);
    struct report on_page = {profile, report->view, {.is_html = true}};
    sites_open(&sites, profile, report->view);
    vec_each (note, &profile->notes)
        if (note->code == NOTE_CONCLUSION && starts_with(note->text, CONCLUSION_KEY))
            vec_push(&answer, text_copy(note->text + strlen(CONCLUSION_KEY)));
    if (profile->is_difference)
        tell_changes(&sites, &answer);
    else if (!answer.len)
        tell_top_sites(&sites, report->view, &answer);

    page_begin(title, &profile->notes, out);
    page_answer(&answer, out);
    page_warnings(&profile->notes, out);
    fputs("<section>\n", out);
    text_write_facts(&on_page, &sites, out);
    flame_write(report, "graph", out);
    text_write_tables(&on_page, &sites, out);
    fputs("</section>\n", out);
    page_end(out);
}
