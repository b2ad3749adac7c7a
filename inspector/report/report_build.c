#include "report/report_build.h"

#include "base/text.h"
#include "graph/annotate.h"
#include "graph/holders.h"
#include "graph/leaks.h"
#include "graph/type_groups.h"
#include "report/assemble.h"
#include "report/conclusions.h"
#include "report/heap_graph.h"
#include "report/memory_summary.h"

struct work {
    struct report_request *report_request;
    struct session *session;
    struct findings *findings;
    double max_pause; /* for all the parts together */
    note_vec omissions;
};

static void count_pause(struct work *work, const struct capture *capture)
{
    work->report_request->pauses.pause += capture->pause;
    work->report_request->pauses.stops += capture->stops;
    work->session->options.max_pause = MAX(work->max_pause - work->report_request->pauses.pause, 0);
}

static void add_gap(struct work *work, const char *what, const struct error *why)
{
    vec_push(&work->findings->gaps, text_format("%s: %s.", what, why->message));
}

static void take_threads(struct work *work, const struct capture *capture)
{
    struct error why;
    work->findings->has_threads =
        assemble_threads(work->session, capture, &work->findings->threads, &why);
    if (!work->findings->has_threads)
        add_gap(work, "Where the threads were", &why);
}

static void rank(struct work *work, struct heap_graph *heap_graph)
{
    struct findings *findings = work->findings;
    const struct view *view = work->report_request->view;
    CLEANUP(paths_close) struct paths paths;
    paths_open(&paths, &heap_graph->graph);
    heap_graph_holders(heap_graph, &paths, NULL, &findings->paths);
    CLEANUP(dominators_close) struct dominators dominators;
    dominators_open(&dominators, &paths);
    holders_rank(&findings->holders, &paths, &dominators, &heap_graph->origins);
    type_groups_rank(&findings->types, &paths, &dominators, NULL);
    leaks_group(&findings->leaks, &heap_graph->graph, &heap_graph->origins, NULL);
    for (struct census *each = &findings->census; each; each = each->next)
        census_add_types(each, &heap_graph->graph);
    if (work->report_request->shows_contents) {
        type_groups_add_contents(&findings->types, &heap_graph->graph, view);
        leaks_add_contents(&findings->leaks, &heap_graph->graph, view);
    }
}

/* The census keeps names that belong to the graph. */
static void keep_type_names(struct census *census)
{
    for (; census; census = census->next)
        vec_each (cell, &census->by_class)
            cell->main_type =
                cell->main_type ? intern_copy(&census->strings, cell->main_type) : NULL;
}

static char *gap_in_types(const struct type_groups *types)
{
    const char *advice = type_groups_advice(types);
    if (advice)
        return text_format("What most objects are: %s.", advice);
    const char *field = types->hiding.at[0].name;
    return text_format("What most objects are: they lie behind the void * %s; say what it points "
                       "to with --type '%s=TYPE'.",
                       field, field);
}

static void leave_out_graph(struct work *work, const char *why)
{
    static const char what[] = "What holds the memory, what it is and what is lost";
    vec_push(&work->findings->gaps, text_format("%s: %s.", what, why));
    notes_add(&work->omissions, NOTE_GRAPH_LEFT_OUT,
              "the report lacks the holders, the types and the leaks, because %s", why);
}

static void take_graph(struct work *work)
{
    struct findings *findings = work->findings;
    CLEANUP(heap_graph_free) struct heap_graph heap_graph;
    struct error why;
    findings->has_graph =
        heap_graph_build(&heap_graph, work->session, work->report_request->view, &why);
    count_pause(work, &heap_graph.capture);
    if (!findings->has_graph) {
        if (why.kind != ERROR_NO_ALLOCATOR)
            leave_out_graph(work, why.message);
        return;
    }
    struct session *session = work->session;
    if (session->target->is_live)
        heap_graph.capture.resident = process_resident_by_mapping(&session->process);
    memory_summary_of_copy(session, &heap_graph.capture, &findings->census);
    findings->has_census = true;
    rank(work, &heap_graph);
    keep_type_names(&findings->census);
    if (type_groups_are_mostly_untyped(&findings->types))
        vec_push(&findings->gaps, gap_in_types(&findings->types));
    take_threads(work, &heap_graph.capture);
    findings->has_stacks = heap_graph.capture.wants & WANT_SAMPLES;
    findings->stacks = heap_graph.allocations;
    heap_graph.allocations = (struct profile){0};
}

static void take_census(struct work *work, struct error *error)
{
    CLEANUP(capture_free) struct capture capture;
    work->session->foreign.len = 0;
    session_choose(work->session, HEAPS_WITH_PROFILER);
    work->findings->has_census =
        memory_summary_take(work->session, NULL, &work->findings->census, &capture, error);
    count_pause(work, &capture);
    if (!work->findings->has_census)
        add_gap(work, "Where the memory sits", error);
    session_choose(work->session, HEAPS_ALL);
}

/* What the graph would have brought along. */
static void take_the_rest(struct work *work)
{
    struct findings *findings = work->findings;
    CLEANUP(capture_free) struct capture samples = {0};
    CLEANUP(capture_free) struct capture threads = {0};
    struct error why;
    if (session_is_profiling(work->session)) {
        findings->has_stacks = capture_take(work->session, WANT_SAMPLES, &samples, &why);
        count_pause(work, &samples);
        if (findings->has_stacks)
            assemble_profile(work->session, &samples, &findings->stacks);
        else
            add_gap(work, "Who allocated the memory", &why);
    }
    bool is_taken = capture_take(work->session, WANT_THREADS, &threads, &why);
    count_pause(work, &threads);
    if (is_taken)
        take_threads(work, &threads);
    else
        add_gap(work, "Where the threads were", &why);
}

/* Each part counts its own addresses without a name, but the cure is one for a module. */
static bool is_told(const note_vec *notes, const struct note *note)
{
    if (note->code != NOTE_ADDRESSES_UNNAMED)
        return false;
    vec_each (told, notes)
        if (told->code == note->code && !strcmp(told->module, note->module))
            return true;
    return false;
}

static void gather_notes(const struct session *session, struct findings *findings)
{
    const note_vec *parts[] = {&findings->census.notes, &findings->stacks.notes,
                               &findings->paths.notes, &findings->threads.notes};
    session_describe(session, &findings->notes);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        vec_each (note, parts[i])
            if (note->level != LEVEL_FACT && !is_told(&findings->notes, note))
                notes_add_about(&findings->notes, note->code, note->module, "%s", note->text);
}

bool report_build(struct report_request *report_request, struct session *session,
                  struct findings *findings, struct error *error)
{
    struct work work = {report_request, session, findings, session->options.max_pause, {0}};
    struct error why;
    *findings = (struct findings){0};
    if (report_request->why_no_graph)
        leave_out_graph(&work, report_request->why_no_graph);
    else
        take_graph(&work);
    if (!findings->has_graph) {
        take_census(&work, error);
        take_the_rest(&work);
    }
    if (!session_is_profiling(session) && !session_explain_no_stacks(session, &why))
        add_gap(&work, "Who allocated the memory", &why);
    gather_notes(session, findings);
    conclusions_draw_all(findings, report_request->view);
    notes_copy(&findings->notes, &work.omissions);
    notes_free(&work.omissions);
    return findings->has_census || findings->has_stacks || findings->has_graph;
}
