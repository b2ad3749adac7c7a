/* Reports know a frame only by its name. That is what lets stacks match across restarts and
 * rebuilds, and what merges the calls that one function makes from different lines. */
#pragma once

#include "view/view.h"

#define FRAME_UNKNOWN "[unknown]"

struct names {
    const struct profile *profile;
    enum grouping by;
    struct intern table;
    u32_vec ids;   /* the names of each location in turn, innermost first */
    u32_vec first; /* where each location's start, and one more for the end */
    u32_vec of_labels;
};

void names_open(struct names *names, const struct profile *profile, enum grouping by);
void names_close(struct names *names);

/* Replaces `stack` with the sample's names from `start` on, innermost first. It is never empty. */
void names_of_stack(struct names *names, const struct sample *sample, struct stack_start start,
                    u32_vec *stack);

static inline const char *names_text(const struct names *names, uint32_t id)
{
    return intern_get(&names->table, id);
}

/* The name of a location's line, counted from the innermost. */
static inline uint32_t names_at(const struct names *names, uint32_t location, uint32_t line)
{
    return names->ids.at[names->first.at[location] + line];
}

static inline size_t names_count(const struct names *names)
{
    return names->table.entries.len;
}

/* A sum of the default type's values. In a comparison, `value` is the change. */
struct tally {
    int64_t value, before, objects;
    double samples, variance;
};

/* The distinct stacks of names, in the order of their first sample. */
struct stacks {
    struct intern table;
    VEC(struct tally) tallies;
};

/* `wrappers` may be null, to keep them. */
void stacks_group(struct stacks *stacks, struct names *names, const struct wrappers *wrappers);
void stacks_free(struct stacks *stacks);

struct stack {
    const uint32_t *at; /* innermost first */
    size_t len;
};

static inline struct stack stacks_get(const struct stacks *stacks, size_t index)
{
    const struct interned *entry = &stacks->table.entries.at[index];
    return (struct stack){entry->bytes, entry->size / sizeof(uint32_t)};
}

/* A new string of the first names: "inner < outer". */
char *names_join(const struct names *names, struct stack stack, size_t most);

/* A new string of all: "root > inner". */
char *names_join_path(const struct names *names, struct stack stack);

struct type_pair;
void tally_add(struct tally *tally, const struct profile *profile, const struct sample *sample,
               const struct type_pair *pair);
/* Whether a change could be the chance of sampling alone. */
bool tally_is_noise(const struct tally *tally);
/* Rounding moves the estimate of an unchanged stack by a byte or so. */
bool tally_has_changed(const struct tally *tally);
