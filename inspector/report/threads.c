#include "report/threads.h"

#include "output/json_writer.h"
#include "output/summary.h"

enum { THREADS_NAMED = 8, MAX_CYCLE_LEN = 8, MIN_REPEATS = 3 };

struct identity {
    long long tid;
    const char *name; /* or null */
    bool has_crashed;
};

static struct identity identify(const struct profile *profile, const struct sample *sample)
{
    const struct label *tid = profile_find_label(profile, sample, LABEL_TID),
                       *name = profile_find_label(profile, sample, LABEL_THREAD);
    return (struct identity){tid ? tid->number : 0, name ? profile_text(profile, name->text) : NULL,
                             profile_find_label(profile, sample, LABEL_CRASHED)};
}

static void add_location(struct table *table, const struct names *names, uint32_t index,
                         size_t *number)
{
    const struct profile *profile = names->profile;
    const struct location *location = &profile->locations.at[index];
    for (uint32_t line = 0; line < MAX(location->line_count, 1); line++) {
        table_add(table, "%zu", (*number)++);
        table_add(table, "%s%s", names_text(names, names_at(names, index, line)),
                  line + 1 < location->line_count ? " (inlined)" : "");
        summary_add_line(table, profile, location, line);
    }
}

/* How many frames from `at` on only repeat the few before them, as a recursion's do. */
static uint32_t count_repeats(const uint32_t *stack, uint32_t depth, uint32_t at)
{
    for (uint32_t cycle = 1; cycle <= MIN(at, MAX_CYCLE_LEN); cycle++) {
        uint32_t end = at;
        while (end < depth && stack[end] == stack[end - cycle])
            end++;
        if (end - at >= MIN_REPEATS * cycle)
            return end - at;
    }
    return 0;
}

static void print_stack(const struct names *names, const struct sample *sample, const char *title,
                        struct output_style style, FILE *out)
{
    const uint32_t *stack = profile_stack(names->profile, sample);
    CLEANUP(table_close) struct table table;
    table_open(&table, "rnp", "#|function|file");
    size_t number = 0;
    for (uint32_t at = 0, repeats; at < sample->depth; at += MAX(repeats, 1)) {
        if (!(repeats = count_repeats(stack, sample->depth, at))) {
            add_location(&table, names, stack[at], &number);
            continue;
        }
        table_add(&table, "%s", "");
        table_add(&table, "(%s more frames like those above)", human_count(repeats).text);
        table_add(&table, "%s", "");
    }
    table_print_section(&table, title, 0, style, out);
}

/* A new string. */
static char *describe_group(const struct profile *profile, const u32_vec *members)
{
    char *title = text_format("Thread%s", plural(members->len));
    for (size_t i = 0; i < MIN(members->len, THREADS_NAMED); i++) {
        struct identity thread = identify(profile, &profile->samples.at[members->at[i]]);
        AUTO_FREE char *name = text_printable(thread.name ? thread.name : "");
        text_append(&title, i ? ", " : " ", "%lld%s%s%s%s", thread.tid, *name ? " (" : "", name,
                    *name ? ")" : "", thread.has_crashed ? ", which crashed" : "");
    }
    if (members->len > THREADS_NAMED)
        text_append(&title, " ", "and %zu more", members->len - THREADS_NAMED);
    text_append(&title, "", ":\n");
    return title;
}

/* The workers of a pool wait alike, and are shown once. */
void threads_write_text(const struct report *report, FILE *out)
{
    const struct profile *profile = report->profile;
    CLEANUP(notes_free) note_vec facts = {0};
    CLEANUP(intern_free) struct intern stacks = {0};
    CLEANUP(names_close) struct names names;
    AUTO_FREE u32_vec *groups = alloc_zeroed(profile->samples.len, sizeof *groups);
    notes_copy(&facts, &profile->notes);
    notes_add(&facts, NOTE_DETAIL, "threads: %s", human_count((double)profile->samples.len).text);
    facts_print(&facts, report->style, out);
    names_open(&names, profile, BY_FUNCTION);
    for (uint32_t i = 0; i < profile->samples.len; i++) {
        const struct sample *sample = &profile->samples.at[i];
        size_t size = identify(profile, sample).has_crashed ? 0 : sample->depth * sizeof(uint32_t);
        uint32_t group = intern_bytes(&stacks, profile_stack(profile, sample), size);
        vec_push(&groups[group], i);
    }
    size_t shown = view_rows(report->view, stacks.entries.len);
    for (size_t i = 0; i < stacks.entries.len; i++) {
        AUTO_FREE char *title = describe_group(profile, &groups[i]);
        if (i < shown)
            print_stack(&names, &profile->samples.at[vec_at(&groups[i], 0)], title, report->style,
                        out);
        vec_free(&groups[i]);
    }
    if (shown < stacks.entries.len) {
        AUTO_FREE char *rest =
            text_format("(%zu more stacks; --top 0 shows all)", stacks.entries.len - shown);
        gap_print(report->style, out);
        paragraph_print(rest, 0, report->style, out);
    }
}

void threads_write_json(const struct report *report, FILE *out)
{
    const struct profile *profile = report->profile;
    CLEANUP(names_close) struct names names;
    AUTO_VEC u32_vec stack = {0};
    struct json json = {.out = out};
    names_open(&names, profile, report->view->by == BY_THREAD ? BY_FUNCTION : report->view->by);
    json_open(&json, NULL, '{');
    json_string(&json, "process", profile_process(profile));
    json_notes(&json, &profile->notes);
    json_open(&json, "threads", '[');
    for (size_t i = 0; i < view_rows(report->view, profile->samples.len); i++) {
        struct identity thread = identify(profile, &profile->samples.at[i]);
        json_open(&json, NULL, '{');
        json_integer(&json, "tid", thread.tid);
        json_string(&json, "name", thread.name);
        json_bool(&json, "crashed", thread.has_crashed);
        json_open(&json, "stack", '[');
        names_of_stack(&names, &profile->samples.at[i], (struct stack_start){0}, &stack);
        vec_each (id, &stack)
            json_string(&json, NULL, names_text(&names, *id));
        json_close(&json, ']');
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}
