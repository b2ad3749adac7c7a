#include "output/profile_document.h"

#include "output/escape.h"
#include "output/format.h"
#include "output/growth.h"
#include "output/opening.h"
#include "output/summary.h"
#include "profile/sampling.h"
#include "view/call_paths.h"

/* These keep the tables below the main one to about a screen. */
enum { SITES_TRACED = 3, PATHS_OF_A_SITE = 3, CHANGED_STACKS_SHOWN = 10, CALLERS_SHOWN = 6 };
enum { WRAPPERS_NAMED = 5, MAX_WRAPPER_COLUMNS = 60 };

struct builder {
    struct document *document;
    const struct profile *profile;
    const struct view *view;
    struct sites sites;
    u32_vec shown;        /* the ranks of the sites that have a row, in order */
    size_t left_out[2];   /* how many sites --top leaves out; see side_of */
    call_path_vec *paths; /* by rank, for each site up to the last that is shown */
    size_t path_count;
};

/* A difference has a table for each side, and --top applies to each. A profile has only GREW. */
enum side { GREW, SHRANK };

static enum side side_of(const struct builder *self, const struct site *site)
{
    return self->profile->is_difference && site->flat.value < 0 ? SHRANK : GREW;
}

static void choose_sites(struct builder *self)
{
    size_t counts[2] = {0};
    for (uint32_t rank = 0; rank < self->sites.list.len; rank++) {
        const struct site *site = &self->sites.list.at[rank];
        if (!site->flat.value || (self->profile->is_difference && !tally_has_changed(&site->flat)))
            continue;
        enum side side = side_of(self, site);
        if (counts[side]++ < view_rows(self->view, SIZE_MAX))
            vec_push(&self->shown, rank);
        else
            self->left_out[side]++;
    }
}

static void builder_init(struct builder *self, struct document *document,
                         const struct profile *profile, const struct view *view)
{
    *self = (struct builder){.document = document, .profile = profile, .view = view};
    sites_open(&self->sites, profile, view);
    choose_sites(self);
    self->path_count = self->shown.len ? *vec_last(&self->shown) + 1 : 0;
    self->paths = alloc_zeroed(self->path_count, sizeof *self->paths);
    if (profile_is_of_allocations(profile) && view_is_of_code(view))
        call_paths_find(&self->sites, self->path_count, self->paths);
}

static void builder_free(struct builder *self)
{
    for (size_t i = 0; i < self->path_count; i++)
        vec_free(&self->paths[i]);
    alloc_free(self->paths);
    vec_free(&self->shown);
    sites_close(&self->sites);
}

static struct value noise_mark(const struct tally *tally)
{
    return value_shown_as(value_bool(tally_is_noise(tally)), "%s",
                          tally_is_noise(tally) ? "~noise" : "");
}

/* Gives scripts a sum under `key`, and the figures that go with it. */
static void add_tally(struct document *record, const char *key, const struct tally *tally,
                      bool is_difference)
{
    document_add(record, key, NULL, value_integer(tally->value));
    document_add(record, "objects", NULL, value_integer(tally->objects));
    document_add(record, "samples", NULL, value_number(tally->samples));
    document_add(record, "noise", NULL, value_number(round(sampling_noise(tally->variance))));
    if (!is_difference)
        return;
    document_add(record, "before", NULL, value_integer(tally->before));
    document_add(record, "after", NULL, value_integer(tally->before + tally->value));
    document_add(record, "within_noise", NULL, value_bool(tally_is_noise(tally)));
}

static void add_totals(const struct builder *self)
{
    struct document *document = self->document;
    const struct profile *profile = self->profile;
    const char *unit = profile_text(profile, profile->types.at[profile->default_type].unit);
    document_add(document, "process", NULL, value_text(profile_process(profile)));
    document_add(document, "sample_type", NULL, value_text(profile_type_name(profile)));
    document_add(document, "unit", NULL, value_text(unit));
    document_add(document, "period", NULL, value_integer(profile->period));
    add_tally(document, "total", &self->sites.total, profile->is_difference);
    struct document *totals = document_add_record(document, "totals");
    for (uint32_t i = 0; i < profile->types.len; i++)
        document_add(totals, profile_text(profile, profile->types.at[i].type), NULL,
                     value_integer(profile_total(profile, i)));
}

void profile_add_facts(struct document *document, const struct profile *profile,
                       const struct tally *total)
{
    CLEANUP(notes_free) note_vec facts = {0};
    summary_facts(profile, total, &facts);
    vec_each (fact, &facts) {
        /* The page opens with the conclusions, and need not repeat them. */
        bool is_conclusion = fact->code == NOTE_CONCLUSION;
        document_add_note_as_fact(
            is_conclusion ? document_only_for(document, READERS_OF_TEXT) : document, fact);
    }
}

static void add_wrappers(const struct builder *self)
{
    const text_vec *names = &self->sites.wrappers.names;
    struct value list = value_list();
    AUTO_FREE char *first_few = text_copy("");
    for (size_t i = 0; i < names->len; i++) {
        value_append(&list, value_name(names->at[i]));
        AUTO_FREE char *name = text_shortened(names->at[i], MAX_WRAPPER_COLUMNS, false);
        if (i < WRAPPERS_NAMED)
            text_append(&first_few, ", ", "%s", name);
    }
    list = value_shown_as(list, "callers are charged for %s%s; --keep-wrappers undoes that",
                          first_few, names->len > WRAPPERS_NAMED ? " and others" : "");
    document_add(self->document, "wrappers", "wrappers", value_shown_if(names->len, list));
}

static void add_paths_of_site(const struct builder *self, struct document *row, size_t rank)
{
    const call_path_vec *paths = &self->paths[rank];
    struct document_table *table = document_add_table(row, "paths", NULL);
    for (size_t i = 0; i < MIN(paths->len, PATHS_OF_A_SITE); i++) {
        const struct call_path *path = &paths->at[i];
        struct document *record = table_add_row(table);
        document_add(record, "value", NULL, value_integer(path->value));
        document_add(record, "callers", NULL,
                     summary_stack(&self->sites.names, (struct stack){path->callers, path->count}));
    }
}

static void add_figures_of_site(const struct builder *self, struct document *row,
                                const struct site *site)
{
    const struct tally *total = &self->sites.total;
    bool is_sampled = self->profile->period > 0 && total->samples > 0;
    document_add(row, NULL, "flat", summary_amount(self->profile, site->flat.value));
    document_add(row, "share", "share",
                 value_share(total->value ? (double)site->flat.value / (double)total->value : 0));
    document_add(row, "cumulative", "cumulative", summary_amount(self->profile, site->cumulative));
    document_add(row, NULL, "samples", value_if(is_sampled, value_number(site->flat.samples)));
}

static void add_change_of_site(const struct builder *self, struct document *row,
                               const struct site *site)
{
    const struct tally *flat = &site->flat;
    document_add(row, NULL, "change", summary_change_value(self->profile, flat->value));
    document_add(row, NULL, "", noise_mark(flat));
    document_add(row, NULL, "before", summary_amount(self->profile, flat->before));
    document_add(row, NULL, "after", summary_amount(self->profile, flat->before + flat->value));
    document_add(row, "cumulative", NULL, value_integer(site->cumulative));
}

static void add_site(const struct builder *self, struct document_table *table, size_t rank)
{
    const struct site *site = &self->sites.list.at[rank];
    struct document *row = table_add_row(table);
    AUTO_FREE char *label = site_label(site);
    document_add(row, "name", NULL, value_name(site->name));
    document_add(row, "named_caller", NULL, value_name(site->named_caller));
    add_tally(row, "flat", &site->flat, self->profile->is_difference);
    if (self->profile->is_difference)
        add_change_of_site(self, row, site);
    else
        add_figures_of_site(self, row, site);
    document_add(row, NULL, summary_group_name(self->profile, self->view), value_name(label));
    document_add(row, "file", "file", value_source_line(site->file, site->line));
    document_add(row, "line", NULL, value_integer(site->line));
    add_paths_of_site(self, row, rank);
    row_link_to_frames(row, site->name);
}

/* Adds a table of the sites on the sides from `first` to `last`. */
static void add_sites(const struct builder *self, const char *key, const char *title,
                      enum side first, enum side last)
{
    struct document_table *table = document_add_table(self->document, key, title);
    vec_each (rank, &self->shown) {
        enum side side = side_of(self, &self->sites.list.at[*rank]);
        if (side >= first && side <= last)
            add_site(self, table, *rank);
    }
    table_set_left_out(table, self->left_out[first]);
}

static void add_main_call_paths(const struct builder *self)
{
    struct document_table *table =
        document_add_table(self->document, NULL, "The main call paths of the top sites");
    for (size_t rank = 0; rank < MIN(self->path_count, SITES_TRACED); rank++) {
        const struct site *site = &self->sites.list.at[rank];
        for (size_t i = 0; i < MIN(self->paths[rank].len, PATHS_OF_A_SITE); i++) {
            const struct call_path *path = &self->paths[rank].at[i];
            bool is_first = !rank && !i, is_minor = path->value < self->sites.total.value / 100;
            if (!path->count || (is_minor && !is_first))
                continue;
            AUTO_FREE char *callers = names_join(
                &self->sites.names, (struct stack){path->callers, path->count}, path->count);
            AUTO_FREE char *whole = text_format("%s < %s", site->name, callers);
            struct document *row = table_add_row(table);
            document_add(row, NULL, "part", summary_amount(self->profile, path->value));
            document_add(row, NULL, "site < its callers", value_name(whole));
            AUTO_FREE char *link = summary_link(&self->sites.names, site->name,
                                                (struct stack){path->callers, path->count});
            row_link_to_stack(row, link);
        }
    }
}

struct changed_stack {
    const struct tally *tally;
    size_t index;
};

static int by_change(const void *left, const void *right)
{
    const struct changed_stack *a = left, *b = right;
    int order = COMPARE(llabs(b->tally->value), llabs(a->tally->value));
    return order ? order : COMPARE(a->index, b->index);
}

/* How many of its innermost frames tell a stack from all the others that have a row. */
static size_t frames_to_tell_apart(const struct stacks *stacks, const struct changed_stack *rows,
                                   size_t count, size_t row)
{
    struct stack own = stacks_get(stacks, rows[row].index);
    size_t frames = CALLERS_SHOWN;
    for (size_t i = 0; i < count; i++) {
        struct stack other = stacks_get(stacks, rows[i].index);
        size_t alike = 0;
        while (i != row && alike < MIN(own.len, other.len) && own.at[alike] == other.at[alike])
            alike++;
        frames = MAX(frames, alike + 1);
    }
    return frames;
}

/* Growth from one caller and shrinkage from another cancel out in their common site, so people also
 * get the changes by stack, unless each site has only one stack that changed. */
static void add_changed_stacks(struct builder *self)
{
    CLEANUP(stacks_free) struct stacks stacks;
    CLEANUP(map_free) struct map changed_sites = {0};
    AUTO_VEC VEC(struct changed_stack) changed = {0};
    stacks_group(&stacks, &self->sites.names, &self->sites.wrappers);
    for (size_t i = 0; i < stacks.tallies.len; i++) {
        if (!tally_has_changed(&stacks.tallies.at[i]))
            continue;
        vec_push(&changed, {&stacks.tallies.at[i], i});
        map_add(&changed_sites, stacks_get(&stacks, i).at[0]);
    }
    bool are_paths = self->profile->kind == PROFILE_OF_HOLDERS;
    if (changed_sites.len == changed.len && !are_paths)
        return;
    vec_sort(&changed, by_change);
    struct document_table *table = document_add_table(
        self->document, NULL, are_paths ? "Largest changes by path" : "Largest changes by stack");
    size_t rows = view_rows(self->view, MIN(changed.len, CHANGED_STACKS_SHOWN));
    for (size_t i = 0; i < rows; i++) {
        struct stack stack = stacks_get(&stacks, changed.at[i].index);
        AUTO_FREE char *text = summary_stack_text(
            &self->sites.names, stack, frames_to_tell_apart(&stacks, changed.at, rows, i));
        struct document *row = table_add_row(table);
        document_add(row, NULL, "change",
                     summary_change_value(self->profile, changed.at[i].tally->value));
        document_add(row, NULL, "", noise_mark(changed.at[i].tally));
        document_add(row, NULL, are_paths ? "path" : "stack, innermost first", value_name(text));
        AUTO_FREE char *link = summary_link(&self->sites.names, NULL, stack);
        row_link_to_stack(row, link);
    }
}

/* Every distinct stack, for scripts. The stacks are grouped when the first row is asked for. */
struct stack_rows {
    const struct profile *profile;
    enum grouping by;
    bool is_grouped;
    struct names names;
    struct stacks stacks;
};

static bool fill_stack_row(void *context, size_t index, struct document *row)
{
    struct stack_rows *rows = context;
    if (!rows->is_grouped) {
        names_open(&rows->names, rows->profile, rows->by);
        stacks_group(&rows->stacks, &rows->names, NULL);
        rows->is_grouped = true;
    }
    if (index == rows->stacks.tallies.len)
        return false;
    add_tally(row, "value", &vec_at(&rows->stacks.tallies, index), rows->profile->is_difference);
    document_add(row, "stack", NULL, summary_stack(&rows->names, stacks_get(&rows->stacks, index)));
    return true;
}

static void free_stack_rows(void *context)
{
    struct stack_rows *rows = context;
    stacks_free(&rows->stacks);
    names_close(&rows->names);
    alloc_free(rows);
}

static void add_all_stacks(const struct builder *self)
{
    struct stack_rows *rows = alloc_zeroed(1, sizeof *rows);
    *rows = (struct stack_rows){.profile = self->profile, .by = self->view->by};
    document_add_streamed_table(self->document, "stacks",
                                (struct row_source){fill_stack_row, free_stack_rows, rows});
}

static bool is_growth_of_holders(const struct builder *self)
{
    return self->profile->is_difference && self->profile->kind == PROFILE_OF_HOLDERS &&
           self->view->by == BY_FUNCTION;
}

static void add_report(struct builder *self, const char *graph_key)
{
    if (is_growth_of_holders(self)) {
        CLEANUP(finding_vec_free) finding_vec findings = {0};
        growth_tell(&findings, &self->sites);
        document_add_findings(self->document, &findings, FINDINGS_AS_BULLETS);
    }
    add_totals(self);
    document_add_notes(self->document, &self->profile->notes);
    profile_add_facts(self->document, self->profile, &self->sites.total);
    add_wrappers(self);
    document_add_flame_graph(self->document, graph_key, self->profile, self->view);
    if (self->profile->is_difference) {
        add_sites(self, "sites", NULL, GREW, SHRANK);
        add_sites(self, NULL, "Grew", GREW, GREW);
        add_sites(self, NULL, "Shrank", SHRANK, SHRANK);
        if (self->view->by == BY_FUNCTION)
            add_changed_stacks(self);
        if (is_growth_of_holders(self))
            growth_add_types(self->document, self->profile, self->view);
    } else {
        add_sites(self, "sites", "", GREW, GREW);
        document_add_paragraph(document_only_for(self->document, READERS_OF_PAGE),
                               "Flat is what a row has itself. Cumulative adds all that lies below "
                               "it in the graph, such as the functions that it calls. Choose a row "
                               "to see its frames.");
        add_main_call_paths(self);
    }
    add_all_stacks(self);
}

void profile_document(struct document *document, const struct profile *profile,
                      const struct view *view, const char *graph_key)
{
    CLEANUP(builder_free) struct builder self;
    builder_init(&self, document, profile, view);
    add_report(&self, graph_key);
}

void html_write(const struct profile_output *output, FILE *out)
{
    AUTO_DOCUMENT struct document *document = document_new();
    CLEANUP(builder_free) struct builder self;
    struct view view = document_widen_for_page(document, output->view);
    builder_init(&self, document, output->profile, &view);
    AUTO_FREE char *title = summary_title(output->profile);
    document_set_title(document, "%s", title);
    if (!is_growth_of_holders(&self))
        opening_add(document, &self.sites, &view);
    add_report(&self, "graph");
    document_write_html(document, out);
}

void text_write(const struct profile_output *output, FILE *out)
{
    AUTO_DOCUMENT struct document *document = document_new();
    profile_document(document, output->profile, output->view, "graph");
    document_write_text(document, output->width, out);
}

void json_write(const struct profile_output *output, FILE *out)
{
    AUTO_DOCUMENT struct document *document = document_new();
    profile_document(document, output->profile, output->view, "graph");
    document_write_json(document, out);
}
