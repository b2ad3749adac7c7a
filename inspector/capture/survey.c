#include "capture/survey.h"

#include "base/clock.h"
#include "capture/assemble.h"
#include "graph/owners.h"
#include "graph/path_profile.h"
#include "graph/types/likeness.h"
#include "heap/unsupported.h"

/* Suspects are watched until this many looks in a row have cleared none, or for this long. */
enum { QUIET_LOOKS = 12 };
#define SECONDS_BETWEEN_LOOKS 0.01
#define MOST_WATCHING_SECONDS 3.0

static bool take_pass(struct survey *survey, struct session *session, unsigned wants,
                      const suspect_vec *earlier, struct error *error)
{
    capture_free(&survey->capture);
    graph_free(&survey->graph);
    session->foreign.len = 0;
    session_choose(session, HEAPS_ALL);
    if (!capture_take(session, wants | WANT_CENSUS | WANT_THREADS | WANT_OBJECTS, &survey->capture,
                      error))
        return false;
    struct graph_source source = {&session->scope,
                                  &session->heaps,
                                  survey->capture.memory,
                                  &survey->capture.inventory,
                                  earlier,
                                  session->options.progress,
                                  session->options.given_types};
    bool is_built = graph_build(&survey->graph, &source, error);
    inventory_free(&survey->capture.inventory);
    return is_built;
}

/* An object on its way into or out of a thread's cache looks lost, and a busy one may be so in both
 * passes. But it will be seen free at some time. Returns whether any was. */
static bool clear_freed(struct survey *survey, struct session *session, suspect_vec *suspects)
{
    CLEANUP(index_close) struct object_index index;
    size_t count = suspects->len;
    copy_take_running_inventory(session, &survey->capture);
    if (!index_open(&index, &survey->capture.inventory, &(struct error){0}))
        return false;
    suspects->len = 0;
    for (size_t i = 0; i < count; i++)
        if (index_find(&index, suspects->at[i].address).object != NONE)
            suspects->at[suspects->len++] = suspects->at[i];
    return suspects->len < count;
}

static void watch_suspects(struct survey *survey, struct session *session, suspect_vec *suspects)
{
    double deadline = clock_seconds() + MOST_WATCHING_SECONDS;
    for (int quiet = 0; suspects->len && quiet < QUIET_LOOKS && clock_seconds() < deadline;) {
        sleep_seconds(SECONDS_BETWEEN_LOOKS);
        quiet = clear_freed(survey, session, suspects) ? 0 : quiet + 1;
    }
}

static bool take_graph(struct survey *survey, struct session *session, struct error *error)
{
    unsigned wants = capture_may_have_samples(session) ? WANT_SAMPLES : 0;
    if (!session->target->is_live || session->options.hold != HOLD_NEVER)
        return take_pass(survey, session, wants, NULL, error);
    if (!take_pass(survey, session, 0, NULL, error))
        return false;
    AUTO_VEC suspect_vec suspects = owners_list_suspects(&survey->graph);
    watch_suspects(survey, session, &suspects);
    notes_add(&survey->notes, NOTE_APPROXIMATE,
              "this is approximate, since the process ran on while it was read: no leak can be "
              "proved, and what two passes agree on counts as possibly lost; leave out --no-stop "
              "for an exact result");
    return take_pass(survey, session, wants, &suspects, error);
}

static void find_origins(struct survey *survey, struct session *session, const struct view *view)
{
    AUTO_VEC object_vec objects = {0};
    if (survey->capture.wants & WANT_SAMPLES) {
        assemble_objects(session, &survey->capture, &objects);
        /* That costs an object its origin, and the graph nothing. */
        if (notes_find(&survey->capture.notes, NOTE_OBJECTS_DISAGREE))
            notes_add(&survey->graph.notes, NOTE_SITES_UNKNOWN,
                      "where a few objects were allocated is missing or out of date, since a "
                      "thread was in malloc or free");
        notes_drop_code(&survey->capture.notes, NOTE_OBJECTS_DISAGREE);
        assemble_profile(session, &survey->capture, &survey->allocations);
    } else {
        profile_init_heap(&survey->allocations, false, 0);
    }
    origins_open(&survey->origins, &survey->graph, &survey->allocations, &objects, view);
}

static void complete(struct survey *survey, struct session *session, const struct view *view)
{
    find_origins(survey, session, view);
    likeness_guess(&survey->graph, &survey->origins, session->options.types_only_the_lost);
    session_describe(session, &survey->notes);
    notes_copy(&survey->notes, &survey->capture.notes);
    notes_copy(&survey->notes, &survey->graph.notes);
    unsupported_note_bundled(&session->scope, &survey->notes);
    /* A record of the profiler's that was not found passes for an object of the program's. */
    vec_each (note, &survey->allocations.notes)
        if (note->level == LEVEL_SYMBOLS ||
            (note->level == LEVEL_PARTIAL && note->code != NOTE_PERIOD_UNKNOWN))
            notes_add_about(&survey->notes, note->code, note->module, "%s", note->text);
    bool is_partial = notes_are_partial(&survey->notes);
    if (is_partial)
        notes_add(&survey->notes, NOTE_LEAKS_IN_DOUBT,
                  "every leak here is in doubt, since a pointer to it may be in what is missing");
    graph_finish(&survey->graph, is_partial ? "one may be in the memory that is missing"
                                 : session->target->runs_on ? "the process ran on while it was read"
                                                            : NULL);
    notes_copy(&survey->notes, &survey->graph.notes);
}

bool survey_take(struct survey *survey, struct session *session, const struct view *view,
                 struct error *error)
{
    *survey = (struct survey){0};
    if (!take_graph(survey, session, error))
        return false;
    complete(survey, session, view);
    return true;
}

bool survey_glance(struct survey *survey, struct session *session, const struct view *view,
                   struct error *error)
{
    *survey = (struct survey){0};
    session->options.hold = HOLD_NEVER;
    if (!take_pass(survey, session, 0, NULL, error))
        return false;
    if (session->target->is_live)
        notes_add(&survey->notes, NOTE_APPROXIMATE,
                  "this is approximate, since the process ran on while it was read: what it was "
                  "just then allocating or moving may be under " ROOT_POSSIBLY_LOST);
    complete(survey, session, view);
    return true;
}

void survey_holders(struct survey *survey, const struct paths *paths, const regex_t *focus,
                    struct profile *profile)
{
    profile_init_heap(profile, false, 0);
    survey_describe(survey, profile);
    notes_add(&profile->notes, NOTE_HOLDERS,
              "holders: each stack is a path from a root; a size stands for an unknown type");
    path_profile_fill(profile, paths, &survey->origins, focus);
}

void survey_free(struct survey *survey)
{
    origins_close(&survey->origins);
    profile_free(&survey->allocations);
    graph_free(&survey->graph);
    capture_free(&survey->capture);
    notes_free(&survey->notes);
}

void survey_describe(const struct survey *survey, struct profile *profile)
{
    notes_free(&profile->notes);
    notes_copy(&profile->notes, &survey->notes);
    profile->time_nanos = survey->graph.scope->target->time_nanos;
    profile->run = survey->graph.scope->target->run;
}
