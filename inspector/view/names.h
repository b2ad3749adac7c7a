/* Reports know a frame only by its name. That is what lets stacks match across restarts and
 * rebuilds, and what merges the calls that one function makes from different lines. */
#pragma once

#include "view/view.h"

#define FRAME_UNKNOWN "[unknown]"

struct names {
    const struct profile *profile;
    enum grouping by;
    struct intern table; /* A name's id is its index here. Id 0 is FRAME_UNKNOWN. */
    u32_vec ids;         /* The names of each location's lines in turn, innermost first. */
    u32_vec first;     /* Where each location begins in `ids`, and then where the last one ends. */
    u32_vec of_labels; /* Under BY_THREAD, the thread's name for each set of labels. */
};

/* Names every frame of the profile, as `by` asks. The profile must outlast the names. */
void names_open(struct names *names, const struct profile *profile, enum grouping by);
void names_close(struct names *names);

/* Replaces `stack` with the sample's names from `start` on, innermost first. The result is never
 * empty. Under BY_THREAD, the thread's name is its outermost frame. */
void names_of_stack(struct names *names, const struct sample *sample, struct stack_start start,
                    u32_vec *stack);

static inline const char *names_text(const struct names *names, uint32_t id)
{
    return intern_get(&names->table, id);
}

/* Returns the id of the name of a location's line, counted from the innermost. */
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
    int64_t value;
    int64_t before; /* In a comparison, this is the sum on the earlier side. */
    int64_t objects;
    double samples;  /* How many sampled objects the sum rests on. */
    double variance; /* The variance that sampling gives the sum. */
};

/* The distinct stacks of names, in the order of their first sample. */
struct stacks {
    struct intern table;
    VEC(struct tally) tallies;
};

/* Adds up the samples that have the same stack of names, and leaves out those whose value is 0.
 * Each stack starts after its wrappers, unless `wrappers` is null. */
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

/* Returns a new string of at most `most` innermost names, as "inner < outer". */
char *names_join(const struct names *names, struct stack stack, size_t most);

/* Returns a new string of up to 64 outermost names, as "root > inner". */
char *names_join_path(const struct names *names, struct stack stack);

struct type_pair;
/* Adds one sample's values to the sum. `pair` is what sampling_pair gives for the default type. */
void tally_add(struct tally *tally, const struct profile *profile, const struct sample *sample,
               const struct type_pair *pair);
/* Whether a change could be the chance of sampling alone. */
bool tally_is_noise(const struct tally *tally);
/* Whether a change is more than rounding, which moves the estimate of an unchanged stack by a byte
 * or so. */
bool tally_has_changed(const struct tally *tally);
