#include "report/report.h"

#include "base/text.h"
#include "output/flame.h"
#include "output/json_writer.h"
#include "output/page.h"
#include "output/profile_document.h"
#include "output/table.h"
#include "report/arenas.h"
#include "report/holders.h"
#include "report/leaks.h"
#include "report/threads.h"
#include "report/types.h"

enum part { PART_STACKS, PART_HOLDERS, PART_TYPES, PART_LEAKS, PART_ARENAS, PART_THREADS, PARTS };

static const struct {
    const char *key, *title;
} parts[PARTS] = {
    {"profile", "Who allocated it"},      {"holders", "What holds it (holders)"},
    {"types", "What it is (types)"},      {"leaks", "What is lost (leaks)"},
    {"arenas", "Where it sits (arenas)"}, {"threads", "Where the threads were (threads)"}};

static bool has_part(const struct findings *findings, enum part part)
{
    return part == PART_STACKS    ? findings->has_stacks
           : part == PART_ARENAS  ? findings->has_census
           : part == PART_THREADS ? findings->has_threads
                                  : findings->has_graph;
}

static void print_list(const text_vec *sentences, struct output_style style, FILE *out)
{
    vec_each (sentence, sentences) {
        AUTO_FREE char *item = text_format("%s%s", style.is_html ? "" : "- ", *sentence);
        paragraph_print(item, 2, style, out);
    }
}

static void drop_facts_of_head(struct findings *findings)
{
    note_vec *own[] = {&findings->stacks.notes, &findings->paths.notes, &findings->summary.notes,
                       &findings->threads.notes};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        vec_each (note, &findings->notes)
            if (note->level == LEVEL_FACT)
                notes_drop_code(own[i], note->code);
}

static void add_part(struct document *document, const struct findings *findings, enum part part,
                     const struct view *view)
{
    CLEANUP(notes_free) note_vec notes = {0};
    notes_copy(&notes, &findings->paths.notes);
    notes_drop_code(&notes, NOTE_HOLDERS);
    if (part == PART_STACKS) {
        profile_document(document, &findings->stacks, view, parts[part].key);
    } else if (part == PART_HOLDERS) {
        holders_document(document, &findings->holders, &findings->paths, view);
    } else if (part == PART_TYPES) {
        types_add_facts(&findings->types, &notes);
        types_document(document, &findings->types, &notes, view);
    } else if (part == PART_LEAKS) {
        leaks_add_caveats(&notes);
        leaks_document(document, &findings->leaks, &notes, view);
    } else if (part == PART_ARENAS) {
        arenas_document(document, &findings->summary, view);
    } else {
        threads_document(document, &findings->threads, view);
    }
}

static void print_part(const struct findings *findings, enum part part, const struct view *view,
                       struct output_style style, FILE *out)
{
    AUTO_DOCUMENT struct document *document = document_new();
    add_part(document, findings, part, view);
    if (style.is_html)
        document_write_html_parts(document, out);
    else
        document_write_text(document, style.width, out);
}

void findings_write_text(struct findings *findings, const struct view *view,
                         struct output_style style, FILE *out)
{
    drop_facts_of_head(findings);
    print_list(&findings->conclusions, style, out);
    if (findings->gaps.len)
        fputs("\nWhat could not be learned:\n", out);
    print_list(&findings->gaps, style, out);
    fputc('\n', out);
    facts_print(&findings->notes, style, out);
    for (enum part part = 0; part < PARTS; part++) {
        if (!has_part(findings, part))
            continue;
        fprintf(out, "\n== %s ==\n", parts[part].title);
        print_part(findings, part, view, style, out);
    }
}

static void add_holders_bar(struct document *document, const struct holders *holders)
{
    enum { HOLDERS_DRAWN = 5 };
    struct bar_part bar[HOLDERS_DRAWN + 1];
    size_t count = 0;
    uint64_t rest = holders->live_bytes;
    vec_each (holder, &holders->list) {
        if (holder->inner || count == HOLDERS_DRAWN || holder->bytes < holders->live_bytes / 100)
            continue;
        bar[count++] = (struct bar_part){holder->name, holder->bytes};
        rest -= MIN(rest, holder->bytes);
    }
    bar[count++] = (struct bar_part){"smaller holders", rest};
    document_add_bar(document, "Live objects, by holder", bar, count);
}

void findings_write_html(struct findings *findings, const struct view *view, FILE *out)
{
    struct output_style style = {.is_html = true};
    const char *process = notes_process(&findings->notes);
    AUTO_FREE char *title = text_format("Heap report: %s", process ? process : "a process");
    drop_facts_of_head(findings);
    page_begin(title, &findings->notes, out);
    page_answer(&findings->conclusions, out);
    page_warnings(&findings->notes, out);
    facts_print(&findings->notes, style, out);
    fputs("<nav>", out);
    for (enum part part = 0; part < PARTS; part++)
        if (has_part(findings, part))
            fprintf(out, "<a href=\"#%s\">%s</a> ", parts[part].key, parts[part].key);
    fputs("</nav>\n<h2>Where the memory went</h2>\n", out);
    AUTO_DOCUMENT struct document *bars = document_new();
    if (findings->has_census)
        arenas_add_bars(bars, &findings->summary);
    if (findings->has_graph)
        add_holders_bar(bars, &findings->holders);
    document_write_html_parts(bars, out);
    if (findings->gaps.len)
        fputs("<h2>What could not be learned</h2>\n", out);
    print_list(&findings->gaps, style, out);
    for (enum part part = 0; part < PARTS; part++) {
        if (!has_part(findings, part))
            continue;
        fprintf(out, "<section id=\"%s\"><h2>%s</h2>\n", parts[part].key, parts[part].title);
        print_part(findings, part, view, style, out);
        fputs("</section>\n", out);
    }
    page_end(out);
}

static void write_sentences(struct json *json, const char *key, const text_vec *sentences)
{
    json_open(json, key, '[');
    vec_each (sentence, sentences)
        json_string(json, NULL, *sentence);
    json_close(json, ']');
}

/* Returns whether the caller is to write the value. */
static bool begin_value(struct json *json, const char *key, bool is_there)
{
    if (is_there)
        json_begin_value(json, key);
    else
        json_string(json, key, NULL);
    return is_there;
}

void findings_write_json(const struct findings *findings, const struct view *view, FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    write_sentences(&json, "conclusions", &findings->conclusions);
    write_sentences(&json, "unknown", &findings->gaps);
    json_notes(&json, &findings->notes);
    for (enum part part = 0; part < PARTS; part++) {
        if (!begin_value(&json, parts[part].key, has_part(findings, part)))
            continue;
        AUTO_DOCUMENT struct document *document = document_new();
        add_part(document, findings, part, view);
        document_write_json(document, out);
    }
    json_close(&json, '}');
}
