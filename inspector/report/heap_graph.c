#include "report/heap_graph.h"

#include "base/clock.h"
#include "graph/owners.h"
#include "graph/path_profile.h"
#include "graph/typing/type_guess.h"
#include "heap/unsupported.h"
#include "report/assemble.h"
#include "suspects/mapping_groups.h"
#include "suspects/suspects.h"

/* Suspects are watched until this many looks in a row have cleared none, or for this long. */
enum { QUIET_LOOKS = 12 };
#define SECONDS_BETWEEN_LOOKS 0.01
#define MAX_WATCHING_SECONDS 3.0

/* Takes a snapshot and builds its graph, in place of those of an earlier pass. */
static bool take_pass(struct heap_graph *heap_graph, struct session *session,
                      const struct heap_graph_request *request, bool is_last,
                      const suspect_vec *earlier, struct error *error)
{
    struct snapshot_request wanted = request->snapshot;
    wanted.needs = NEED_OBJECTS | (is_last ? wanted.needs : 0);
    wanted.needs |= is_last && !request->is_quick ? NEED_SAMPLES : 0;
    wanted.samples_are_optional = true;
    wanted.hold = request->is_quick ? HOLD_NEVER : wanted.hold;
    snapshot_free(&heap_graph->snapshot);
    graph_free(&heap_graph->graph);
    if (!snapshot_take(session, &wanted, &heap_graph->snapshot, error))
        return false;
    struct graph_source source = {&session->scope,
                                  &session->heaps,
                                  heap_graph->snapshot.memory,
                                  &heap_graph->snapshot.inventory,
                                  earlier,
                                  wanted.progress,
                                  request->given_types};
    bool is_built = graph_build(&heap_graph->graph, &source, error);
    inventory_free(&heap_graph->snapshot.inventory);
    return is_built;
}

/* An object on its way into or out of a thread's cache looks lost, and a busy one may be so in both
 * passes. But it will be seen free at some time. Returns whether any was. */
static bool clear_freed(struct heap_graph *heap_graph, struct session *session,
                        suspect_vec *suspects)
{
    CLEANUP(index_close) struct object_index index;
    size_t count = suspects->len;
    snapshot_renew_inventory(session, &heap_graph->snapshot);
    if (!index_open(&index, &heap_graph->snapshot.inventory, &(struct error){0}))
        return false;
    suspects->len = 0;
    for (size_t i = 0; i < count; i++)
        if (index_find(&index, suspects->at[i].address).object != NONE)
            suspects->at[suspects->len++] = suspects->at[i];
    return suspects->len < count;
}

static void watch_suspects(struct heap_graph *heap_graph, struct session *session,
                           suspect_vec *suspects)
{
    double deadline = clock_seconds() + MAX_WATCHING_SECONDS;
    for (int quiet = 0; suspects->len && quiet < QUIET_LOOKS && clock_seconds() < deadline;) {
        sleep_seconds(SECONDS_BETWEEN_LOOKS);
        quiet = clear_freed(heap_graph, session, suspects) ? 0 : quiet + 1;
    }
}

static bool take_graph(struct heap_graph *heap_graph, struct session *session,
                       const struct heap_graph_request *request, struct error *error)
{
    bool is_live = session->target->is_live && !session->is_dying;
    if (is_live && request->is_quick)
        notes_add(&heap_graph->notes, NOTE_APPROXIMATE,
                  "this is approximate, since the process ran on while it was read: what it was "
                  "just then allocating or moving may be under " ROOT_POSSIBLY_LOST);
    if (!is_live || request->is_quick || request->snapshot.hold != HOLD_NEVER)
        return take_pass(heap_graph, session, request, true, NULL, error);

    if (!take_pass(heap_graph, session, request, false, NULL, error))
        return false;
    AUTO_VEC suspect_vec suspects = owners_list_suspects(&heap_graph->graph);
    watch_suspects(heap_graph, session, &suspects);
    notes_add(&heap_graph->notes, NOTE_APPROXIMATE,
              "this is approximate, since the process ran on while it was read: no leak can be "
              "proved, and what two passes agree on counts as possibly lost; leave out --no-stop "
              "for an exact result");
    return take_pass(heap_graph, session, request, true, &suspects, error);
}

static void find_origins(struct heap_graph *heap_graph, struct session *session,
                         const struct view *view)
{
    AUTO_VEC object_vec objects = {0};
    if (heap_graph->snapshot.has_samples) {
        assemble_objects(&heap_graph->snapshot, &objects);
        /* That costs an object its origin, and the graph nothing. */
        if (notes_find(&heap_graph->snapshot.notes, NOTE_OBJECTS_DISAGREE))
            notes_add(&heap_graph->graph.notes, NOTE_SITES_UNKNOWN,
                      "where a few objects were allocated is missing or out of date, since a "
                      "thread was in malloc or free");
        notes_drop_code(&heap_graph->snapshot.notes, NOTE_OBJECTS_DISAGREE);
        assemble_profile(session, &heap_graph->snapshot, &heap_graph->allocations);
    } else {
        profile_init_heap(&heap_graph->allocations, false, 0);
    }
    origins_open(&heap_graph->origins, &heap_graph->graph, &heap_graph->allocations, &objects,
                 view);
}

static void complete(struct heap_graph *heap_graph, struct session *session,
                     const struct heap_graph_request *request)
{
    find_origins(heap_graph, session, request->view);
    type_guess_all(&heap_graph->graph, &heap_graph->origins, request->guesses_only_the_lost);
    session_describe(session, &heap_graph->notes);
    notes_copy(&heap_graph->notes, &heap_graph->snapshot.notes);
    notes_copy(&heap_graph->notes, &heap_graph->graph.notes);
    unsupported_note_bundled(&session->scope, &session->heaps, &heap_graph->notes);
    /* A record of the profiler's that was not found passes for an object of the program's. */
    vec_each (note, &heap_graph->allocations.notes)
        if (note->level == LEVEL_SYMBOLS ||
            (note->level == LEVEL_PARTIAL && note->code != NOTE_PERIOD_UNKNOWN))
            notes_add_about(&heap_graph->notes, note->code, note->module, "%s", note->text);
    bool is_partial = notes_are_partial(&heap_graph->notes);
    if (is_partial)
        notes_add(&heap_graph->notes, NOTE_LEAKS_IN_DOUBT,
                  "every leak here is in doubt, since a pointer to it may be in what is missing");
    graph_finish(&heap_graph->graph, is_partial ? "one may be in the memory that is missing"
                                     : target_is_approximate(session->target)
                                         ? "the process ran on while it was read"
                                         : NULL);
    notes_copy(&heap_graph->notes, &heap_graph->graph.notes);
}

static void find_suspects(struct heap_graph *heap_graph, const struct heap_graph_request *request)
{
    struct graph *graph = &heap_graph->graph;
    if (request->suspects) {
        AUTO_VEC range_vec pages = censuses_pages(&heap_graph->snapshot.censuses);
        mapping_groups_find(
            &(struct mapping_source){graph_image(graph), &pages, graph, request->shows_contents,
                                     notes_find(&heap_graph->notes, NOTE_HEAP_UNREADABLE)},
            request->suspects);
    }
    suspects_find(graph, &(struct suspects_request){&heap_graph->origins, request->shows_contents},
                  request->suspects);
}

bool heap_graph_build(struct heap_graph *heap_graph, struct session *session,
                      const struct heap_graph_request *request, struct error *error)
{
    *heap_graph = (struct heap_graph){0};
    if (!take_graph(heap_graph, session, request, error))
        return false;
    complete(heap_graph, session, request);
    if (!request->guesses_only_the_lost)
        find_suspects(heap_graph, request);
    return true;
}

void heap_graph_holders(struct heap_graph *heap_graph, const struct paths *paths,
                        const regex_t *focus, struct profile *profile)
{
    profile_init_heap(profile, false, 0);
    heap_graph_describe(heap_graph, profile);
    notes_add_fact(&profile->notes, NOTE_HOLDERS, "holders",
                   "each stack is a path from a root; a size stands for an unknown type");
    path_profile_fill(profile, paths, &heap_graph->origins, focus);
}

void heap_graph_free(struct heap_graph *heap_graph)
{
    origins_close(&heap_graph->origins);
    profile_free(&heap_graph->allocations);
    graph_free(&heap_graph->graph);
    snapshot_free(&heap_graph->snapshot);
    notes_free(&heap_graph->notes);
}

void heap_graph_describe(const struct heap_graph *heap_graph, struct profile *profile)
{
    notes_free(&profile->notes);
    notes_copy(&profile->notes, &heap_graph->notes);
    profile->time_nanos = heap_graph->graph.scope->target->time_nanos;
    profile->run = heap_graph->graph.scope->target->run;
}
