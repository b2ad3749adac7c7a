#include "format/format.h"
#include "format/summary.h"

enum { STACKS_SHOWN = 10, CALLERS_SHOWN = 6 };

static void print_section(const struct report *report, const char *title, struct table *table,
                          size_t left_out, FILE *out)
{
    table_print_section(table, title, left_out, report->width, out);
    table_close(table);
}

struct ranked {
    const struct tally *tally;
    size_t index;
};

static int by_change(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    int order = COMPARE(llabs(b->tally->value), llabs(a->tally->value));
    return order ? order : COMPARE(a->index, b->index);
}

/* Growth from one caller and shrinkage from another cancel out in their common site. */
static void print_changed_stacks(const struct report *report, struct sites *sites, FILE *out)
{
    CLEANUP(stacks_free) struct stacks stacks;
    CLEANUP(map_free) struct map leaves = {0};
    AUTO_VEC VEC(struct ranked) changed = {0};
    stacks_group(&stacks, &sites->names, &sites->wrappers);
    for (size_t i = 0; i < stacks.tallies.len; i++) {
        if (!tally_has_changed(&stacks.tallies.at[i]))
            continue;
        vec_push(&changed, {&stacks.tallies.at[i], i});
        map_add(&leaves, stacks_get(&stacks, i).at[0]);
    }
    bool are_paths = report->profile->kind == PROFILE_OF_HOLDERS;
    if (leaves.len == changed.len && !are_paths)
        return;
    vec_sort(&changed, by_change);
    struct table table;
    table_open(&table, "rln", are_paths ? "change||path" : "change||stack, innermost first");
    for (size_t i = 0; i < view_rows(report->view, MIN(changed.len, STACKS_SHOWN)); i++) {
        struct stack stack = stacks_get(&stacks, changed.at[i].index);
        AUTO_FREE char *callers = are_paths ? names_join_path(&sites->names, stack)
                                            : names_join(&sites->names, stack, CALLERS_SHOWN);
        table_add(&table, "%s",
                  summary_change(report->profile, (double)changed.at[i].tally->value).text);
        table_add(&table, "%s", tally_is_noise(changed.at[i].tally) ? "~noise" : "");
        table_add(&table, "%s", callers);
    }
    print_section(report, are_paths ? "Largest changes by path:\n" : "Largest changes by stack:\n",
                  &table, 0, out);
}

void text_write(const struct report *report, FILE *out)
{
    CLEANUP(sites_close) struct sites sites;
    CLEANUP(notes_free) note_vec facts = {0};
    sites_open(&sites, report->profile, report->view);
    summary_facts(report->profile, &sites.total, &facts);
    facts_print(&facts, report->width, out);

    struct table table;
    if (!report->profile->is_difference) {
        print_section(report, "", &table, summary_top_sites(&table, &sites, report->view), out);
        return;
    }
    print_section(report, "Grew:\n", &table, summary_changes(&table, &sites, report->view, 1), out);
    print_section(report, "Shrank:\n", &table, summary_changes(&table, &sites, report->view, -1),
                  out);
    if (report->view->by == BY_FUNCTION)
        print_changed_stacks(report, &sites, out);
}
