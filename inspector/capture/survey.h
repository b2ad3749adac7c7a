/* A target's graph of objects, with all that the reports on it need. */
#pragma once

#include "capture/capture.h"
#include "graph/origins.h"
#include "graph/paths.h"

struct survey {
    struct capture capture;
    struct graph graph;
    struct profile allocations; /* without samples unless profiling was on */
    struct origins origins;
    note_vec notes;
};

/* It needs freeing even on failure, and must not move. */
bool survey_take(struct survey *survey, struct session *session, const struct view *view,
                 struct error *error);
/* The same in one pass, without allocation stacks. It never stops a process. */
bool survey_glance(struct survey *survey, struct session *session, const struct view *view,
                   struct error *error);
void survey_free(struct survey *survey);

/* Gives a profile the survey's notes in place of its own, and its time and run. */
void survey_describe(const struct survey *survey, struct profile *profile);

/* Makes the profile whose stacks are paths. */
void survey_holders(struct survey *survey, const struct paths *paths, const regex_t *focus,
                    struct profile *profile);
