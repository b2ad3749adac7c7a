#include "report/report.h"

#include "output/profile_document.h"
#include "report/arenas.h"
#include "report/death_document.h"
#include "report/holders.h"
#include "report/leaks.h"
#include "report/suspects_document.h"
#include "report/threads.h"
#include "report/types.h"

static void add_profile(struct document *section, const struct report_data *data,
                        const struct view *view)
{
    profile_document(section, &data->stacks, view, "profile");
}

static void add_holders(struct document *section, const struct report_data *data,
                        const struct view *view)
{
    holders_document(section, &data->holders, &data->paths, view);
}

/* The profile of paths has the notes of the graph, and a few of its own. */
static void copy_notes_of_graph(note_vec *notes, const struct report_data *data)
{
    notes_copy(notes, &data->paths.notes);
    notes_drop_code(notes, NOTE_HOLDERS);
    notes_drop_code(notes, NOTE_FOCUS);
}

static void add_types(struct document *section, const struct report_data *data,
                      const struct view *view)
{
    CLEANUP(notes_free) note_vec notes = {0};
    copy_notes_of_graph(&notes, data);
    types_add_facts(&data->types, &notes);
    types_document(section, &data->types, &notes, view);
}

static void add_leaks(struct document *section, const struct report_data *data,
                      const struct view *view)
{
    CLEANUP(notes_free) note_vec notes = {0};
    copy_notes_of_graph(&notes, data);
    leaks_add_caveats(&notes);
    leaks_document(section, &data->leaks, &notes, view);
}

static void add_arenas(struct document *section, const struct report_data *data,
                       const struct view *view)
{
    arenas_document(section, &data->summary, view);
}

static void add_threads(struct document *section, const struct report_data *data,
                        const struct view *view)
{
    threads_document(section, &data->threads, view);
}

static void add_parts(struct document *document, const struct report_data *data,
                      const struct view *view)
{
    const struct {
        const char *key, *title;
        bool is_there;
        void (*add)(struct document *section, const struct report_data *data,
                    const struct view *view);
    } parts[] = {
        {"profile", "Who allocated it", data->has_stacks, add_profile},
        {"holders", "What holds it (holders)", data->has_graph, add_holders},
        {"types", "What it is (types)", data->has_graph, add_types},
        {"leaks", "What is lost (leaks)", data->has_graph, add_leaks},
        {"arenas", "Where it sits (arenas)", data->has_census, add_arenas},
        {"threads", "Where the threads were (threads)", data->has_threads, add_threads},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].is_there)
            parts[i].add(document_add_section(document, parts[i].key, parts[i].title), data, view);
        else
            document_add(document, parts[i].key, NULL, value_null());
    }
}

/* Draws the largest roots that have at least 1% each, and the rest as one part. */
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
    document_add_bar(document, "Live objects, by holder", "holders", bar, count);
}

static void add_bars(struct document *page, const struct report_data *data)
{
    struct document *section = document_add_section(page, NULL, "Where the memory went");
    if (data->has_census)
        arenas_add_bars(section, &data->summary);
    if (data->has_graph)
        add_holders_bar(section, &data->holders);
}

void report_document(struct document *document, const struct report_data *data,
                     const struct view *view)
{
    static const char unknowns_title[] = "What could not be learned";
    const char *process = notes_process(&data->notes);
    document_set_title(document, "Heap report: %s", process ? process : "a process");
    document_add_findings(document, &data->findings, FINDINGS_AS_BULLETS);
    document_add_sentences(document_only_for(document, READERS_OF_TEXT | READERS_OF_JSON),
                           "unknown", unknowns_title, &data->unknowns);
    death_add_record(document, &data->death);
    document_add_notes(document, &data->notes);
    document_add_facts(document, &data->notes);
    document_omit_facts_like(document, &data->notes);

    /* On the page, the bars belong on the first screen, so the unknowns come after them. */
    struct document *page = document_only_for(document, READERS_OF_PAGE);
    add_bars(page, data);
    if (data->unknowns.len)
        document_add_sentences(document_add_section(page, NULL, unknowns_title), NULL, "",
                               &data->unknowns);
    heap_check_add_tables(document, &data->check, true);
    suspects_add_paths(document, &data->suspects, SIZE_MAX);
    suspects_add_memory(document, &data->suspects, view->top);
    add_parts(document, data, view);
    if (data->excerpt.objects.len)
        document_add_excerpt(document, &data->excerpt, data->input);
}
