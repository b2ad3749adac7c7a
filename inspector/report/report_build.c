#include "report/report_build.h"

#include "base/parallel.h"
#include "base/text.h"
#include "death/diagnosis.h"
#include "graph/annotate.h"
#include "graph/excerpt.h"
#include "graph/holders.h"
#include "graph/leaks.h"
#include "graph/type_groups.h"
#include "heap/unsupported.h"
#include "report/advice.h"
#include "report/assemble.h"
#include "report/conclusions.h"
#include "report/heap_graph.h"
#include "report/memory_summary.h"
#include "suspects/mapping_groups.h"
#include "target/touched.h"

struct work {
    const struct report_request *request;
    struct session *session;
    struct report_data *data;
    struct examination examination;
    note_vec omissions; /* They make the report partial, though no memory is missing. */
};

static void add_unknown(struct work *work, const char *what, const struct error *why)
{
    vec_push(&work->data->unknowns, text_format("%s: %s.", what, why->message));
}

static void take_threads(struct work *work, const struct snapshot *snapshot)
{
    struct error why;
    work->data->has_threads = assemble_threads(work->session, snapshot, work->data->death.tid,
                                               &work->data->threads, &why);
    if (!work->data->has_threads)
        add_unknown(work, "Where the threads were", &why);
}

/* Lists the addresses that a page shows, with those that a reader meets first at the start. */
static u64_vec list_examples(const struct report_data *data)
{
    enum { ROWS = 500, MIN_PER_MILLE = 1 };
    u64_vec examples = {0};
    vec_each (suspect, &data->suspects.list) {
        vec_push(&examples, suspect->address);
        vec_each (step, &suspect->steps)
            vec_push(&examples, step->example);
    }
    const struct holders *holders = &data->holders;
    vec_each (node, &holders->tree.nodes)
        if (1000 * node->bytes >= MIN_PER_MILLE * holders->live_bytes && examples.len < ROWS)
            vec_push(&examples, node->example);
    for (size_t i = 0; i < ROWS; i++) {
        if (i < holders->list.len)
            vec_push(&examples, holders->list.at[i].example);
        if (i < data->types.list.len)
            vec_push(&examples, data->types.list.at[i].examples.addresses[0]);
        if (i < data->leaks.lost.groups.len)
            vec_push(&examples, data->leaks.lost.groups.at[i].examples.addresses[0]);
        if (i < data->leaks.doubtful.groups.len)
            vec_push(&examples, data->leaks.doubtful.groups.at[i].examples.addresses[0]);
    }
    vec_each (node, &holders->tree.nodes)
        vec_push(&examples, node->example);
    return examples;
}

/* These passes only read the graph, so they run side by side. Only the first uses the origins. */
struct ranking {
    struct report_data *data;
    struct heap_graph *heap_graph;
    const regex_t *focus;
    const struct paths *paths;
    const struct dominators *dominators;
};

static void rank_holders_or_types(void *context, size_t part, size_t worker)
{
    (void)worker;
    const struct ranking *self = context;
    if (part) {
        type_groups_rank(&self->data->types, self->paths, self->dominators, NULL);
        return;
    }
    heap_graph_holders(self->heap_graph, self->paths, self->focus, &self->data->paths);
    holders_rank(&self->data->holders, self->paths, self->dominators, &self->heap_graph->origins,
                 self->focus);
}

static void rank(struct work *work, struct heap_graph *heap_graph)
{
    struct report_data *data = work->data;
    const struct view *view = work->request->graph.view;
    CLEANUP(paths_close) struct paths paths;
    paths_open(&paths, &heap_graph->graph);
    CLEANUP(dominators_close) struct dominators dominators;
    dominators_open(&dominators, &paths);
    parallel_for(2, rank_holders_or_types,
                 &(struct ranking){data, heap_graph, view->focus, &paths, &dominators});
    vec_each (suspect, &data->suspects.list) {
        uint32_t root = suspect->root_name == NONE ? NONE : paths.of_root_name[suspect->root_name];
        suspect->anchor_retains = root != NONE && 2 * dominators.released[root] >= suspect->bytes;
    }
    leaks_group(&data->leaks, &heap_graph->graph, &heap_graph->origins, NULL);
    death_diagnose(&data->death, &work->examination, &paths, &heap_graph->origins,
                   &work->session->heaps, &data->check);
    death_set_in_use(&data->death, MAX(data->holders.live_bytes, data->suspects.process_bytes));
    vec_each (heap, &data->summary.heaps)
        census_add_types(heap, &heap_graph->graph);
    if (work->request->shows_contents) {
        type_groups_add_contents(&data->types, &heap_graph->graph, view);
        leaks_add_contents(&data->leaks, &heap_graph->graph, view);
    }
    if (work->request->is_for_page) {
        AUTO_VEC u64_vec examples = list_examples(data);
        excerpt_take(&data->excerpt, &paths, &examples);
    }
}

static void leave_out_graph(struct work *work, const char *why)
{
    static const char what[] = "What holds the memory, what it is and what is lost";
    vec_push(&work->data->unknowns, text_format("%s: %s.", what, why));
    notes_add(&work->omissions, NOTE_GRAPH_LEFT_OUT,
              "the report lacks the holders, the types and the leaks, because %s", why);
}

static void take_graph(struct work *work)
{
    struct report_data *data = work->data;
    CLEANUP(heap_graph_free) struct heap_graph heap_graph;
    struct error why;
    struct heap_graph_request request = work->request->graph;
    request.snapshot.needs = NEED_CENSUS;
    request.suspects = &data->suspects;
    request.shows_contents = work->request->shows_contents;
    data->has_graph = heap_graph_build(&heap_graph, work->session, &request, &why);
    if (!data->has_graph) {
        if (why.kind != ERROR_NO_ALLOCATOR)
            leave_out_graph(work, why.message);
        return;
    }
    memory_summary_of_snapshot(&data->summary, work->session, &heap_graph.snapshot);
    unsupported_note_bundled(&work->session->scope, &work->session->heaps, &data->summary.notes);
    data->has_census = true;
    rank(work, &heap_graph);
    char *untyped = advice_on_types(data, &heap_graph.graph, request.given_types);
    if (untyped)
        vec_push(&data->unknowns, untyped);
    take_threads(work, &heap_graph.snapshot);
    data->has_stacks = heap_graph.snapshot.has_samples;
    data->stacks = heap_graph.allocations;
    heap_graph.allocations = (struct profile){0};
}

/* A running process is read where it is, and only in the pages that it has touched. */
static void take_mappings(struct work *work)
{
    enum { MAX_SECONDS = 5 };
    struct session *session = work->session;
    struct touched touched;
    struct image image = {&session->scope, &session->target->memory};
    if (session->target->is_live) {
        touched_open(&touched, &session->process, MAX_SECONDS);
        touched.includes_files = true;
        image.memory = &touched.memory;
    }
    AUTO_VEC range_vec pages = censuses_pages(&work->data->summary.heaps);
    mapping_groups_find(&(struct mapping_source){image, &pages, NULL, work->request->shows_contents,
                                                 notes_are_partial(&work->data->summary.notes)},
                        &work->data->suspects);
    if (session->target->is_live)
        touched_close(&touched);
}

/* Takes the parts that the graph's snapshot would have brought along. */
static void take_without_graph(struct work *work, struct error *error)
{
    struct report_data *data = work->data;
    struct snapshot_request request = work->request->graph.snapshot;
    data->has_census = memory_summary_take(&data->summary, work->session, request, error);
    if (!data->has_census)
        add_unknown(work, "Where the memory sits", error);
    else
        take_mappings(work);

    struct error why;
    if (session_is_profiling(work->session)) {
        CLEANUP(snapshot_free) struct snapshot samples;
        request.needs = NEED_SAMPLES;
        data->has_stacks = snapshot_take(work->session, &request, &samples, &why);
        if (data->has_stacks)
            assemble_profile(work->session, &samples, &data->stacks);
        else
            add_unknown(work, "Who allocated the memory", &why);
    }
    CLEANUP(snapshot_free) struct snapshot threads;
    request.needs = NEED_THREADS;
    if (snapshot_take(work->session, &request, &threads, &why))
        take_threads(work, &threads);
    else
        add_unknown(work, "Where the threads were", &why);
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

static void gather_notes(const struct session *session, struct report_data *data)
{
    const note_vec *parts[] = {&data->summary.notes, &data->stacks.notes, &data->paths.notes,
                               &data->threads.notes};
    session_describe(session, &data->notes);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        vec_each (note, parts[i])
            if (note->level != LEVEL_FACT && !is_told(&data->notes, note))
                notes_add_about(&data->notes, note->code, note->module, "%s", note->text);
}

bool report_build(const struct report_request *request, struct session *session,
                  struct report_data *data, struct error *error)
{
    struct work work = {.request = request, .session = session, .data = data};
    struct error why;
    *data = (struct report_data){.shows_contents = request->shows_contents,
                                 .input = text_copy(request->input ? request->input : "CORE")};
    struct death_source source =
        death_source_of(&session->scope, &session->heaps, session->target, request->shows_contents);
    death_examine(&source, &data->death, &work.examination);
    if (request->why_no_graph)
        leave_out_graph(&work, request->why_no_graph);
    else
        take_graph(&work);
    if (!data->has_graph)
        take_without_graph(&work, error);
    if (data->summary.unread_allocator && advice_needs_stacks(data))
        vec_push(&data->unknowns,
                 text_format(
                     "What holds the memory: the allocator is %s, and its objects cannot be read.",
                     data->summary.unread_allocator));
    if (advice_needs_stacks(data) && !session_is_profiling(session) &&
        !session_explain_no_stacks(session, &why))
        add_unknown(&work, "Who allocated the memory", &why);
    gather_notes(session, data);
    conclusions_draw_all(data, request->graph.view);
    if (request->input)
        findings_complete_commands(&data->findings, request->input);
    notes_copy(&data->notes, &work.omissions);
    notes_free(&work.omissions);
    examination_close(&work.examination);
    return data->has_census || data->has_stacks || data->has_graph || data->death.kind;
}
