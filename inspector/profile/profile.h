/* The profile: the model that every input is read into and every output is written from. It has the
 * shape of pprof's profile.proto. Its parts refer to one another by index. A string is an index
 * into `strings`, which holds valid UTF-8, and index 0 is the empty string. */
#pragma once

#include "base/intern.h"
#include "base/memory.h"
#include "base/notes.h"
#include "base/run.h"
#include "base/text.h"

/* Readers apply these limits to files, which may be damaged. */
enum { MAX_VALUE_TYPES = 32, MAX_STACK_DEPTH = 1 << 16 };

/* What one column of values measures, such as "inuse_space" in "bytes". Both are strings. */
struct value_type {
    uint32_t type, unit;
};

struct profile_mapping {
    struct range range;
    uint64_t offset;
    uint32_t path, build_id;
    bool has_functions, has_lines;
};

struct function {
    uint32_t name, system_name, file, start_line;
};

struct line {
    uint32_t function, number;
};

struct location {
    uint64_t address;                /* inside the call instruction: the return address less one */
    uint32_t mapping;                /* or NONE */
    uint32_t first_line, line_count; /* its part of `lines`, innermost first; none if unnamed */
};

/* A label has either a `text` or a `number` with a `unit`. Labels are compared as bytes, so
 * `padding` must be 0. */
struct label {
    uint32_t key, text;
    int64_t number;
    uint32_t unit, padding;
};

struct labels {
    const struct label *at;
    size_t len;
};

struct sample {
    uint32_t first_frame, depth; /* its part of `frames`, innermost first */
    uint32_t labels;             /* an index into `label_sets`; 0 is the empty set */
    bool is_base;     /* it is from the earlier side of a difference, with its values negated */
    uint64_t sampled; /* how many sampled objects the in-use values rest on */
};

enum profile_kind {
    PROFILE_OF_STACKS,  /* who allocated */
    PROFILE_OF_CENSUS,  /* its stacks are arena, state and size class */
    PROFILE_OF_HOLDERS, /* its stacks are paths from a root */
    PROFILE_OF_LEAKS,   /* who allocated what is lost */
    PROFILE_OF_THREADS, /* where each thread was */
    PROFILE_OF_TYPES,   /* each stack is the name of a type */
    PROFILE_KINDS,
};

struct profile {
    enum profile_kind kind;
    bool is_difference; /* it is the difference of two profiles of that kind */
    bool omits_counts;  /* leave `sampled` out of pprof, where it would be a label that changes */
    bool is_foreign;    /* another program wrote it */
    uint32_t drop_frames, keep_frames; /* a foreign profile's patterns, as strings */
    struct run_id run;
    struct intern strings, functions, label_sets;
    VEC(struct value_type) types;
    VEC(struct profile_mapping) mappings;
    VEC(struct location) locations;
    VEC(struct line) lines;
    u32_vec frames; /* indexes into `locations`; samples may share them */
    VEC(struct sample) samples;
    VEC(int64_t) values;   /* a row for each sample, with a column for each of `types` */
    uint32_t default_type; /* an index into `types` */
    struct value_type period_type;
    int64_t period, time_nanos, duration_nanos;
    note_vec notes;
};

/* The columns of a heap profile, in order. The last four exist only with jemalloc's prof_accum. */
enum { INUSE_OBJECTS, INUSE_SPACE, ALLOC_OBJECTS, ALLOC_SPACE, FREED_OBJECTS, FREED_SPACE };
enum { INUSE_TYPES = 2, ACCUM_TYPES = 6 };

#define LABEL_THREAD "thread"
#define LABEL_HEAP "heap"
#define LABEL_THREAD_UID "thread_uid"
#define LABEL_TID "tid"
#define LABEL_CRASHED "crashed"
#define LABEL_TYPE "type"
#define LABEL_PART                                                                                 \
    "part" /* the blocks are parts of objects of that type, and no objects themselves */
#define LABEL_STATE "state"
#define FRAME_TRUNCATED "[stack truncated]"
#define FRAME_NOT_SAMPLED "[not sampled]"
#define FRAME_LOST "[stack lost]"

/* Makes an empty profile without sample types. The caller frees it with profile_free(). */
void profile_init(struct profile *profile);

/* Makes an empty heap profile with the in-use columns, or with all six if `accumulates`. `period`
 * is the mean number of bytes between samples. */
void profile_init_heap(struct profile *profile, bool accumulates, int64_t period);

/* Appends the columns "peak_objects" and PEAK_SPACE to a heap profile that has no samples yet. */
#define PEAK_SPACE "peak_space"
void profile_add_peak_types(struct profile *profile);

/* Frees all that the profile holds. A profile of all zeros may be freed too. */
void profile_free(struct profile *profile);

/* These return the index of a string, adding a copy if it is new. Bytes that are not valid UTF-8
 * are replaced. */
uint32_t profile_string(struct profile *profile, const char *text);
uint32_t profile_string_n(struct profile *profile, const char *text, size_t length);

/* These return the index of an equal function or set of labels, adding a copy if there is none. */
uint32_t profile_add_function(struct profile *profile, struct function function);
uint32_t profile_add_labels(struct profile *profile, struct labels labels);

/* Returns the set of labels for a thread: the profiler's number for it, its name, and the name of
 * its heap. An empty `name` or `heap` is left out. */
uint32_t profile_thread_labels(struct profile *profile, uint64_t uid, const char *name,
                               const char *heap);

/* Adds a location that has only a name, such as FRAME_TRUNCATED, and returns its index. */
uint32_t profile_add_marker(struct profile *profile, const char *name);
/* Does the same only once for each name. `known` starts empty, and serves one profile. */
uint32_t profile_marker_named(struct profile *profile, struct map *known, const char *name);

/* Appends a sample, and returns its row of values, all zero. The row is valid until the next sample
 * is added. */
int64_t *profile_add_sample(struct profile *profile, struct sample sample);

/* Returns the column of the sample type `name`, or NONE. */
uint32_t profile_find_type(const struct profile *profile, const char *name);

/* Returns the sample's label with this key, or null. */
const struct label *profile_find_label(const struct profile *profile, const struct sample *sample,
                                       const char *key);

/* Returns the sum of the column `type` over all samples. */
int64_t profile_total(const struct profile *profile, uint32_t type);

/* Formats a value of the default type in its unit, such as "1.5 MiB". */
struct short_text profile_amount(const struct profile *profile, double value);

/* Returns the process as a report's header shows it, such as "server (pid 7)", or null if it is not
 * known. */
const char *profile_process(const struct profile *profile);

/* Returns a name for an unnamed location: "module+0x1234" with its file offset, or else the bare
 * address. The caller frees the string. */
char *profile_address_name(const struct profile *profile, const struct location *location);

/* Returns the text of a string index, which is valid until the profile is freed. */
static inline const char *profile_text(const struct profile *profile, uint32_t string)
{
    return intern_get(&profile->strings, string);
}

/* Returns whether the profile's stacks start where an allocator was called. */
static inline bool profile_is_of_allocations(const struct profile *profile)
{
    return profile->kind == PROFILE_OF_STACKS || profile->kind == PROFILE_OF_LEAKS;
}

/* Returns the name of the default sample type. */
static inline const char *profile_type_name(const struct profile *profile)
{
    return profile_text(profile, profile->types.at[profile->default_type].type);
}

static inline const struct function *profile_function(const struct profile *profile, uint32_t index)
{
    return intern_get(&profile->functions, index);
}

/* The function of a location's line, counted from the innermost. */
static inline const struct function *

/* Returns the function of a location's line. Line 0 is the innermost. */
profile_line_function(const struct profile *profile, const struct location *location, size_t line)
{
    return profile_function(profile, profile->lines.at[location->first_line + line].function);
}

static inline struct labels profile_labels(const struct profile *profile, uint32_t index)
{
    const struct interned *entry = &profile->label_sets.entries.at[index];
    return (struct labels){entry->bytes, entry->size / sizeof(struct label)};
}

/* Returns the sample's row of values. `sample` must point into `profile->samples`. */
static inline int64_t *profile_values(const struct profile *profile, const struct sample *sample)
{
    return profile->values.at + (size_t)(sample - profile->samples.at) * profile->types.len;
}

/* Returns the indexes of the sample's `depth` locations, innermost first. */
static inline uint32_t *profile_stack(const struct profile *profile, const struct sample *sample)
{
    return profile->frames.at + sample->first_frame;
}

/* Readers refuse a profile whose values add up beyond this, so no sum of ours can overflow. */
#define MAX_TOTAL 0x1p61

/* Returns whether the magnitudes of all values add up to less than MAX_TOTAL. */
bool profile_totals_fit(const struct profile *profile);

/* The prefix of a conclusion among the notes of a stored census. */
#define CONCLUSION_KEY "finding: "
