#include "output/text.h"
#include "output/format.h"
#include "output/summary.h"
#include "view/call_paths.h"

enum { STACKS_SHOWN = 10, CALLERS_SHOWN = 6, SITES_TRACED = 3, PATHS_SHOWN = 3 };

static void print_section(const struct report *report, const char *title, struct table *table,
                          size_t left_out, FILE *out)
{
    table_print_section(table, title, left_out, report->style, out);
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
        table_link(&table, names_text(&sites->names, stack.at[!are_paths && stack.len > 1]));
    }
    print_section(report, are_paths ? "Largest changes by path:\n" : "Largest changes by stack:\n",
                  &table, 0, out);
}

static void print_call_paths(const struct report *report, const struct sites *sites, FILE *out)
{
    call_path_vec paths[SITES_TRACED] = {0};
    size_t count = view_rows(report->view, MIN(sites->list.len, SITES_TRACED));
    struct table table;
    table_open(&table, "rn", "part|site < its callers");
    call_paths_find(sites, count, paths);
    for (size_t rank = 0; rank < count; rank++) {
        const struct site *site = &sites->list.at[rank];
        for (size_t i = 0; i < MIN(paths[rank].len, PATHS_SHOWN); i++) {
            const struct call_path *path = &paths[rank].at[i];
            if (!path->count || (rank + i && path->value < sites->total.value / 100))
                continue;
            AUTO_FREE char *callers =
                names_join(&sites->names, (struct stack){path->callers, path->count}, path->count);
            table_add(&table, "%s", profile_amount(report->profile, (double)path->value).text);
            table_add(&table, "%s < %s", site->name, callers);
            table_link(&table, site->name);
        }
        vec_free(&paths[rank]);
    }
    print_section(report, "The main call paths of the top sites:\n", &table, 0, out);
}

void text_write_facts(const struct report *report, const struct sites *sites, FILE *out)
{
    CLEANUP(notes_free) note_vec facts = {0};
    summary_facts(report->profile, &sites->total, &facts);
    summary_add_wrappers(sites, &facts);
    if (report->style.is_html)
        notes_drop_code(&facts, NOTE_CONCLUSION);
    facts_print(&facts, report->style, out);
}

void text_write_tables(const struct report *report, struct sites *sites, FILE *out)
{
    const struct view *view = report->view;
    struct table table;
    if (report->profile->is_difference) {
        print_section(report, "Grew:\n", &table, summary_changes(&table, sites, view, 1), out);
        print_section(report, "Shrank:\n", &table, summary_changes(&table, sites, view, -1), out);
        if (view->by == BY_FUNCTION)
            print_changed_stacks(report, sites, out);
        return;
    }
    print_section(report, "", &table, summary_top_sites(&table, sites, view), out);
    if (report->style.is_html)
        paragraph_print("Flat is what a row has itself. Cumulative adds all that lies below it in "
                        "the graph, such as the functions that it calls. Choose a row to see its "
                        "frames.",
                        0, report->style, out);
    if (profile_is_of_allocations(report->profile) && view->by <= BY_LINE)
        print_call_paths(report, sites, out);
}

void text_write(const struct report *report, FILE *out)
{
    CLEANUP(sites_close) struct sites sites;
    sites_open(&sites, report->profile, report->view);
    text_write_facts(report, &sites, out);
    text_write_tables(report, &sites, out);
}
