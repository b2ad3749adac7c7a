#include "report/threads.h"

#include "output/summary.h"
#include "report/death_document.h"
#include "report/death_findings.h"

enum { THREADS_NAMED = 8 };
/* A recursion is folded if a cycle of up to 8 frames comes again at least 3 times. */
enum { MAX_CYCLE_LEN = 8, MIN_REPEATS = 3 };

struct thread_labels {
    long long tid;
    const char *name; /* or null */
    bool has_crashed;
};

static struct thread_labels labels_of(const struct profile *profile, const struct sample *sample)
{
    const struct label *tid = profile_find_label(profile, sample, LABEL_TID),
                       *name = profile_find_label(profile, sample, LABEL_THREAD);
    return (struct thread_labels){tid ? tid->number : 0,
                                  name ? profile_text(profile, name->text) : NULL,
                                  profile_find_label(profile, sample, LABEL_CRASHED)};
}

static void add_frame(struct document_table *table, struct value number, struct value function,
                      struct value file)
{
    struct document *row = table_add_row(table);
    document_add(row, NULL, "#", number);
    document_add(row, NULL, "function", function);
    document_add(row, NULL, "file", file);
}

/* Adds a row for each function at the location. `number` counts the rows of the stack. */
static void add_location(struct document_table *table, const struct names *names, uint32_t index,
                         int64_t *number)
{
    const struct profile *profile = names->profile;
    const struct location *location = &profile->locations.at[index];
    for (uint32_t line = 0; line < MAX(location->line_count, 1); line++) {
        bool is_inlined = line + 1 < location->line_count;
        AUTO_FREE char *function =
            text_format("%s%s", names_text(names, names_at(names, index, line)),
                        is_inlined ? " (inlined)" : "");
        add_frame(table, value_integer((*number)++), value_name(function),
                  summary_source_line(profile, location, line));
    }
}

/* Returns how many frames from `at` on only repeat the few before them, as a recursion's do. */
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

static void add_stack(struct document_table *table, const struct names *names,
                      const struct sample *sample)
{
    const uint32_t *stack = profile_stack(names->profile, sample);
    int64_t number = 0;
    for (uint32_t at = 0; at < sample->depth;) {
        uint32_t repeats = count_repeats(stack, sample->depth, at);
        if (!repeats) {
            add_location(table, names, stack[at++], &number);
            continue;
        }
        AUTO_FREE char *text =
            text_format("(%s more frames like those above)", human_count(repeats).text);
        add_frame(table, value_if(false, value_integer(0)), value_name(text), value_path(NULL));
        at += repeats;
    }
}

/* Returns a new string that names the threads, which `members` gives as indexes of samples. */
static char *describe_group(const struct profile *profile, const u32_vec *members)
{
    char *title = text_format("Thread%s", plural(members->len));
    for (size_t i = 0; i < MIN(members->len, THREADS_NAMED); i++) {
        struct thread_labels thread = labels_of(profile, &profile->samples.at[members->at[i]]);
        text_append(&title, i ? ", " : " ", "%lld", thread.tid);
        if (thread.name && *thread.name)
            text_append(&title, " ", "(%s)", thread.name);
        if (thread.has_crashed)
            text_append(&title, ", ", "which crashed");
    }
    if (members->len > THREADS_NAMED)
        text_append(&title, " ", "and %zu more", members->len - THREADS_NAMED);
    return title;
}

/* The workers of a pool wait alike, so people see their stack once. */
static void add_distinct_stacks(struct document *document, const struct profile *profile,
                                const struct view *view)
{
    CLEANUP(intern_free) struct intern stacks = {0};
    AUTO_FREE u32_vec *groups = alloc_zeroed(profile->samples.len, sizeof *groups);
    for (uint32_t i = 0; i < profile->samples.len; i++) {
        const struct sample *sample = &profile->samples.at[i];
        /* The thread that crashed gets the empty key, and so a group of its own. */
        size_t size = labels_of(profile, sample).has_crashed ? 0 : sample->depth * sizeof(uint32_t);
        uint32_t group = intern_bytes(&stacks, profile_stack(profile, sample), size);
        vec_push(&groups[group], i);
    }
    CLEANUP(names_close) struct names names;
    names_open(&names, profile, BY_FUNCTION);
    size_t count = stacks.entries.len, shown = view_rows(view, count);
    for (size_t i = 0; i < shown; i++) {
        AUTO_FREE char *title = describe_group(profile, &groups[i]);
        add_stack(document_add_table(document, NULL, title), &names,
                  &profile->samples.at[vec_at(&groups[i], 0)]);
    }
    if (shown < count)
        document_add_paragraph(document, "(%zu more stacks; --top 0 shows all)", count - shown);
    for (size_t i = 0; i < count; i++)
        vec_free(&groups[i]);
}

static void add_each_thread(struct document *document, const struct profile *profile,
                            const struct view *view)
{
    CLEANUP(names_close) struct names names;
    AUTO_VEC u32_vec ids = {0};
    names_open(&names, profile, view->by == BY_THREAD ? BY_FUNCTION : view->by);
    struct document_table *table = document_add_table(document, "threads", NULL);
    for (size_t i = 0; i < view_rows(view, profile->samples.len); i++) {
        struct thread_labels thread = labels_of(profile, &profile->samples.at[i]);
        struct document *row = table_add_row(table);
        document_add(row, "tid", NULL, value_integer(thread.tid));
        document_add(row, "name", NULL, value_name(thread.name));
        document_add(row, "crashed", NULL, value_bool(thread.has_crashed));
        names_of_stack(&names, &profile->samples.at[i], (struct stack_start){0}, &ids);
        document_add(row, "stack", NULL, summary_stack(&names, (struct stack){ids.at, ids.len}));
    }
}

void threads_document(struct document *document, const struct profile *threads,
                      const struct view *view)
{
    document_add(document, "process", NULL, value_text(profile_process(threads)));
    document_add_notes(document, &threads->notes);
    document_add_facts(document, &threads->notes);
    document_add(document, NULL, "threads", value_count(threads->samples.len));
    add_distinct_stacks(document, threads, view);
    add_each_thread(document, threads, view);
}

void threads_add_death(struct document *document, const struct death *death, const char *input)
{
    death_add_record(document, death);
    if (!death->kind)
        return;
    CLEANUP(finding_vec_free) finding_vec findings = {0};
    findings_add(&findings,
                 (struct finding){.code = "death",
                                  .sentence = death_sentence(death),
                                  .advice = text_copy(
                                      "The report may tell more, since it also checks the heap."),
                                  .command = text_format("heapinspect report %s", input)});
    document_add_findings(document_only_for(document, READERS_PEOPLE), &findings,
                          FINDINGS_AS_BULLETS);
}
