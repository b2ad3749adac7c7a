/* The one model that every input becomes and every output is written from. It follows pprof's
 * shape. Parts refer to one another by index, and strings are indexes of valid UTF-8. */
#pragma once

#include "base/intern.h"
#include "base/memory.h"
#include "base/notes.h"
#include "base/run.h"
#include "base/text.h"

enum { MAX_VALUE_TYPES = 32, MAX_STACK_DEPTH = 1 << 16 };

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
    uint64_t address;                /* inside the call: the return address less one */
    uint32_t mapping;                /* or NONE */
    uint32_t first_line, line_count; /* innermost first; none while it has no name */
};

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
    uint32_t first_frame, depth; /* innermost first */
    uint32_t labels;
    bool is_base;     /* of the earlier side of a difference, with its values negated */
    uint64_t sampled; /* how many sampled objects the in-use values rest on */
};

enum profile_kind {
    PROFILE_OF_STACKS,  /* who allocated */
    PROFILE_OF_CENSUS,  /* its stacks are arena, state and size class */
    PROFILE_OF_HOLDERS, /* its stacks are paths from a root */
    PROFILE_OF_LEAKS,   /* who allocated what is lost */
    PROFILE_OF_THREADS, /* where each was */
    PROFILE_OF_TYPES,   /* each stack is the name of one */
    PROFILE_KINDS,
};

struct profile {
    enum profile_kind kind;
    bool is_difference; /* of two profiles of that kind */
    bool omits_counts;  /* of sampled objects, which pprof would carry as labels that change */
    bool is_foreign;    /* another program wrote it */
    uint32_t drop_frames, keep_frames; /* its patterns, as strings */
    struct run_id run;
    struct intern strings, functions, label_sets;
    VEC(struct value_type) types;
    VEC(struct profile_mapping) mappings;
    VEC(struct location) locations;
    VEC(struct line) lines;
    u32_vec frames;
    VEC(struct sample) samples;
    VEC(int64_t) values;   /* a row for each sample */
    uint32_t default_type; /* an index into `types` */
    struct value_type period_type;
    int64_t period, time_nanos, duration_nanos;
    note_vec notes;
};

/* The order of a heap profile's types. The last four exist only under prof_accum. */
enum { INUSE_OBJECTS, INUSE_SPACE, ALLOC_OBJECTS, ALLOC_SPACE, FREED_OBJECTS, FREED_SPACE };
enum { INUSE_TYPES = 2, ACCUM_TYPES = 6 };

#define LABEL_THREAD "thread"
#define LABEL_HEAP "heap"
#define LABEL_THREAD_UID "thread_uid"
#define LABEL_TID "tid"
#define LABEL_CRASHED "crashed"
#define FRAME_TRUNCATED "[stack truncated]"
#define FRAME_LOST "[stack lost]"

void profile_init(struct profile *profile);
void profile_init_heap(struct profile *profile, bool accumulates, int64_t period);
void profile_free(struct profile *profile);

uint32_t profile_string(struct profile *profile, const char *text);
uint32_t profile_string_n(struct profile *profile, const char *text, size_t length);
uint32_t profile_add_function(struct profile *profile, struct function function);
uint32_t profile_add_labels(struct profile *profile, struct labels labels);
/* `name` and `heap` may be empty. */
uint32_t profile_thread_labels(struct profile *profile, uint64_t uid, const char *name,
                               const char *heap);
/* A location that is only a name, such as FRAME_TRUNCATED. */
uint32_t profile_add_marker(struct profile *profile, const char *name);
/* Returns the sample's row of values, all zero. */
int64_t *profile_add_sample(struct profile *profile, struct sample sample);

/* NONE if there is no such type. */
uint32_t profile_find_type(const struct profile *profile, const char *name);
const struct label *profile_find_label(const struct profile *profile, const struct sample *sample,
                                       const char *key);
int64_t profile_total(const struct profile *profile, uint32_t type);

/* A value of the default type, in its unit. */
struct short_text profile_amount(const struct profile *profile, double value);
/* As the header shows it, such as "server (pid 7)"; null if it is not known. */
const char *profile_process(const struct profile *profile);

/* A new string: "module+0x1234", or the bare address. */
char *profile_address_name(const struct profile *profile, const struct location *location);

static inline const char *profile_text(const struct profile *profile, uint32_t string)
{
    return intern_get(&profile->strings, string);
}

/* Its stacks start where an allocator was called. */
static inline bool profile_is_of_allocations(const struct profile *profile)
{
    return profile->kind == PROFILE_OF_STACKS || profile->kind == PROFILE_OF_LEAKS;
}

/* That of the default type. */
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
profile_line_function(const struct profile *profile, const struct location *location, size_t line)
{
    return profile_function(profile, profile->lines.at[location->first_line + line].function);
}

static inline struct labels profile_labels(const struct profile *profile, uint32_t index)
{
    const struct interned *entry = &profile->label_sets.entries.at[index];
    return (struct labels){entry->bytes, entry->size / sizeof(struct label)};
}

static inline int64_t *profile_values(const struct profile *profile, const struct sample *sample)
{
    return profile->values.at + (size_t)(sample - profile->samples.at) * profile->types.len;
}

static inline uint32_t *profile_stack(const struct profile *profile, const struct sample *sample)
{
    return profile->frames.at + sample->first_frame;
}

/* Readers refuse a profile whose values add up beyond this, so no sum of ours can overflow. */
#define MAX_TOTAL 0x1p61
bool profile_totals_fit(const struct profile *profile);

/* What stands before a conclusion among the notes of a stored census. */
#define CONCLUSION_KEY "finding: "
