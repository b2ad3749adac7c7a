/* How the user wants to look at a profile. */
#pragma once

#include <regex.h>
#include <stdbool.h>

#include "base/alloc.h"

/* How a table recognizes the wrappers whose memory it charges to their callers. */
enum wrapper_policy {
    WRAPPERS_BY_NAME_OR_BEHAVIOUR, /* also the functions that act like one in this profile */
    WRAPPERS_BY_NAME,              /* only the listed ones, which are the same in every profile */
};

/* What a row of a table, or a frame of a flame graph, stands for. */
enum grouping { BY_FUNCTION, BY_LINE, BY_LIBRARY, BY_THREAD, GROUPINGS };

/* Returns the word that --by takes, which is also the heading of a table's column. */
static inline const char *grouping_name(enum grouping by)
{
    static const char *const names[GROUPINGS] = {[BY_FUNCTION] = "function",
                                                 [BY_LINE] = "line",
                                                 [BY_LIBRARY] = "library",
                                                 [BY_THREAD] = "thread"};
    return names[by];
}

/* All zeros is a valid view, which shows everything by function. */
struct view {
    const char *sample_type; /* null for the profile's default */
    regex_t *focus;          /* only stacks with a function that matches; or null */
    regex_t *skip;           /* the user's own wrappers, or null */
    bool keep_wrappers;      /* no wrappers are passed over, except the user's own */
    enum wrapper_policy wrapper_policy;
    enum grouping by;
    size_t top; /* the most rows in a table, or 0 for all */
};

/* Returns how many of `count` rows --top leaves. */
static inline size_t view_rows(const struct view *view, size_t count)
{
    return view->top ? MIN(view->top, count) : count;
}

/* Whether each row is a place in the code, which has a file and callers. */
static inline bool view_is_of_code(const struct view *view)
{
    return view->by == BY_FUNCTION || view->by == BY_LINE;
}
