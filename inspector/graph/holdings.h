/* What the graph of objects says, as plain data. Each result keeps its own strings. */
#pragma once

#include "base/intern.h"
#include "profile/evidence.h"
#include "profile/excerpt.h"
#include "profile/objects.h"

enum { MAX_SHARES = 3, MAX_EXAMPLES = 3 };

/* One allocator's part of a graph. */
struct allocator_total {
    const char *name;
    uint64_t objects, bytes, lost_objects, lost_bytes;
};

/* A vector, with an entry for each allocator. Each result has a copy of its own. */
struct allocator_totals {
    struct allocator_total *at;
    size_t len, cap;
};

struct allocator_totals allocator_totals_copy(const struct allocator_totals *totals);

struct share {
    const char *name; /* null ends a list */
    uint64_t bytes;
};

/* A root, or a container that it holds. */
struct holder {
    const char *name;  /* the whole path */
    const char *inner; /* without the root; null for the root itself */
    uint64_t objects, bytes;
    uint64_t released;     /* the bytes that freeing it would release */
    const char *main_type; /* of the objects that take most of it */
    uint64_t main_objects;
    uint64_t example;                 /* the address of a typical one of those */
    struct share sharers[MAX_SHARES]; /* other holders that point into it */
    struct share sites[MAX_SHARES];   /* where its memory was allocated, as estimates */
};

struct holders {
    VEC(struct holder) list; /* the largest root first, each followed by its containers */
    struct holder_tree tree;
    struct allocator_totals allocators;
    uint64_t live_objects, live_bytes;
    struct intern strings;
};

/* A few objects that stand for a group. The first is the most typical. */
struct examples {
    size_t count;
    uint64_t passed; /* the bytes that have been offered */
    uint64_t addresses[MAX_EXAMPLES];
    const char *contents[MAX_EXAMPLES]; /* null unless the user has asked for them */
};

/* The objects of one type, or else of one size. */
struct type_group {
    const char *name;
    uint64_t objects, bytes, retained;
    uint64_t spare;                  /* capacity that its containers do not use */
    uint64_t of_evidence[EVIDENCES]; /* objects */
    const char *holder;              /* the path that holds most of it */
    struct examples examples;
};

/* An untyped pointer, and all without a type that lies behind it. */
struct hiding_field {
    const char *name;
    uint64_t objects, bytes;
};

struct type_groups {
    uint64_t live_objects, live_bytes, typed_bytes, guessed_bytes, spare_bytes;
    struct allocator_totals allocators;
    bool has_dwarf;
    VEC(struct type_group) list;     /* the largest first */
    VEC(struct hiding_field) hiding; /* likewise */
    struct intern strings;
};

/* Objects that have a count but no referrer are a leak if their class has this many of them, or if
 * they hold this many bytes. */
enum { MIN_OBJECTS_OF_LEAK = 1000, MIN_BYTES_OF_LEAK = 4 << 20 };

/* Lost objects of one type, size, origin and directness. */
struct leak_group {
    const char *type;
    enum evidence evidence;
    uint64_t size, objects, bytes;
    bool is_direct;
    const char *advice;      /* for objects that have a count of references; null for all others */
    uint64_t cycles;         /* how many of them are the head of a cycle */
    uint64_t indirect_bytes; /* the bytes of the indirect leaks that these direct ones hold */
    struct examples examples;
    uint32_t sample;         /* of the profile of allocations; NONE if they were not sampled */
    name_vec stack;          /* innermost first */
    size_t site;             /* where in that the wrappers end */
    const char *likely_site; /* if they were not sampled: where most sampled leaks of this type and
                                size were allocated */
};

typedef VEC(struct leak_group) leak_group_vec;

struct leak_set {
    uint64_t objects, bytes, direct_objects, direct_bytes;
    leak_group_vec groups; /* the largest first */
};

struct leaks {
    uint64_t live_objects, live_bytes;
    struct allocator_totals allocators;
    struct leak_set lost;     /* proved */
    struct leak_set doubtful; /* possibly lost */
    const char *doubt;        /* why those are not proved, as a clause that follows "but" */
    struct intern strings;
};

/* A root or an object. */
struct trace_step {
    const char *name;
    uint64_t address;   /* 0 for a register */
    uint64_t skipped;   /* in a path: how many of the same node come before it, and are left out */
    const char *holder; /* of a referrer: its whole path */
    const char *grade;  /* what a referrer or a reference points at, such as "its start" */
    uint64_t offset;    /* of the pointer to a reference; UINT64_MAX if it is not known */
    uint64_t size, held, retained; /* of a reference; `retained` is 0 if it is not known */
};
typedef VEC(struct trace_step) trace_step_vec;

/* What holds one object. */
struct trace {
    struct address_answer answer;

    bool is_lost;
    const char *doubt;   /* as that of the leaks, if it is possibly lost; or null */
    trace_step_vec path; /* from the root to the object; empty unless that is live */
    uint64_t retained, retained_objects;
    trace_step_vec referrers;
    uint64_t referrer_count;   /* the list may be cut */
    trace_step_vec references; /* the largest first */
    uint64_t reference_count;
    const char *variable; /* through which the object was found, or whose references these are */
    name_vec stack;       /* where it was allocated; empty if it was not sampled */
    const char *contents; /* null unless the user has asked for them */
    struct intern strings;
};

void holders_free(struct holders *holders);
void type_groups_free(struct type_groups *groups);
void leaks_free(struct leaks *leaks);
void trace_free(struct trace *trace);

bool type_groups_are_mostly_untyped(const struct type_groups *groups);
/* Why types are missing, and what to do. Null if few are, or if one void * hides most of those. */
const char *type_groups_advice(const struct type_groups *groups);

/* Is given each object of a group in turn, and the bytes of them all. It keeps the objects that
 * have the middle byte of the group, and those of its first and last third. So a large object is as
 * likely to be an example as many small ones together. */
void examples_offer(struct examples *examples, uint64_t address, uint64_t size, uint64_t all_bytes);
/* Whether examples_offer would keep an object of this size. If not, it counts as offered. That
 * spares finding the address of most objects. */
bool examples_want(struct examples *examples, uint64_t size, uint64_t all_bytes);

/* Inserts a share into a list that keeps the largest, in descending order. */
void shares_offer(struct share shares[MAX_SHARES], struct share share);
