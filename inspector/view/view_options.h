/* How the user wants to look at a profile. */
#pragma once

#include <regex.h>
#include <stdbool.h>

#include "base/alloc.h"

/* Which functions are passed over as wrappers. */
enum reach {
    REACH_BY_HABIT, /* also those that behave like one in this profile */
    REACH_BY_LIST,  /* the same in every profile */
    REACH_USUAL,    /* only the usual ones, for the keys that scripts read */
};

enum grouping { BY_FUNCTION, BY_LINE, BY_LIBRARY, BY_THREAD };

struct view {
    const char *sample_type; /* null for the profile's default */
    regex_t *focus;          /* or null */
    regex_t *skip;           /* or null */
    bool keep_wrappers;
    enum reach reach;
    enum grouping by;
    size_t top; /* 0 for all */
};

/* How many of `count` rows to show. */
static inline size_t view_rows(const struct view *view, size_t count)
{
    return view->top ? MIN(view->top, count) : count;
}

static inline struct view view_with_reach(const struct view *view, enum reach reach)
{
    struct view changed = *view;
    changed.reach = reach;
    return changed;
}
