/* Where an allocator's memory sits. It needs neither the profiler nor statistics. */
#pragma once

#include "base/mappings.h"
#include "profile/profile.h"

/* Each byte that the allocator has mapped is in one of these. The first four are "active". */
enum use {
    USE_LIVE,
    USE_CACHED,     /* freed, but held in a thread cache */
    USE_SLAB_WASTE, /* free regions of slabs that are partly in use */
    USE_PADDING,    /* around large and sampled objects */
    USE_DIRTY,
    USE_MUZZY,
    USE_RETAINED,
    USE_METADATA, /* outside the extents */
    USES,
};

/* What an allocator calls each use, and what that means. Null for one that it does not have. */
struct census_terms {
    const char *names[USES], *meanings[USES];
    bool has_slabs;
};

struct usage {
    uint64_t bytes[USES];
    uint64_t live_objects, cached_objects, slabs, regions;
    uint64_t allocated, metadata; /* as the allocator's statistics count them */
};

static inline uint64_t usage_active(const struct usage *usage)
{
    return usage->bytes[USE_LIVE] + usage->bytes[USE_CACHED] + usage->bytes[USE_SLAB_WASTE] +
           usage->bytes[USE_PADDING];
}

/* The share of a class's slab regions that are taken, or 0 if it has no slabs. */
static inline double usage_fullness(const struct usage *usage, uint64_t size)
{
    double capacity = (double)usage->regions * (double)size;
    return usage->regions ? MAX(1 - (double)usage->bytes[USE_SLAB_WASTE] / capacity, 0) : 0;
}

/* Rounded down, so that slabs with any waste are not called 100% full. */
static inline unsigned usage_percent_full(const struct usage *usage, uint64_t size)
{
    return (unsigned)(100 * usage_fullness(usage, size));
}

/* `size` is that of a class; 0 stands for what belongs to none. Arenas of a second heap are
 * numbered from ARENAS_PER_HEAP on. */
struct census_cell {
    uint64_t size;
    unsigned arena;
    struct usage usage;
    const char *main_type; /* of a class, or null */
    uint64_t main_type_objects;
};

enum { ARENAS_PER_HEAP = 4096, MAX_KEPT_SIZE = 10 };

typedef VEC(struct census_cell) cell_vec;

enum area { AREA_HEAP, AREA_STACKS, AREA_FILES, AREA_ANONYMOUS, AREAS };

/* A run of pages that is used in one way. */
struct census_extent {
    uint64_t address, size;
    unsigned arena;
    const char *kind;
};

/* How far a partial census can be from the truth. */
struct shortfall {
    uint64_t bytes;
    bool is_unbounded;
    uint64_t fingerprint; /* of the faults that another copy might not have; 0 if there are none */
};

/* A figure under the name that the allocator's own statistics give it. */
struct statistic {
    const char *name;
    uint64_t value;
};

struct cause {
    double bytes;
    char *sentence;
};

/* A mapping, or the part of one, that is no allocator's. */
struct other_mapping {
    struct range range;
    uint64_t resident;
    const char *name;
};

struct census {
    const char *allocator;
    bool is_unread; /* the allocator can only be named */
    const struct census_terms *terms;
    struct census *next; /* of another allocator in the process, whose memory this one counts as
                            anonymous; or null */
    VEC(struct statistic) statistics;
    VEC(struct cause) troubles; /* for one without slabs, in place of what is said of those */
    range_vec pages;
    VEC(struct other_mapping) others; /* the largest first */
    struct shortfall shortfall;
    const char *cures[USES]; /* the allocator's settings that lessen each use, or null */
    cell_vec cells;
    struct map cell_of_key;
    cell_vec by_class, by_arena;
    struct usage total;
    VEC(struct census_extent) largest;
    uint64_t extents;
    unsigned heaps;

    const struct mappings *mappings;
    uint64_t *claimed; /* in each mapping */
    uint64_t mapped[AREAS], resident[AREAS];
    bool knows_resident;
    uint64_t written[AREAS]; /* in a core, an estimate of the pages that are not all zeros */
    text_vec conclusions;    /* a few sentences on what dominates */
    u64_vec weights;         /* the bytes that each is about; 0 for the one on live objects */
    note_vec notes;
    struct intern strings;
};

void census_init(struct census *census, const struct mappings *mappings);
/* An allocator fills it with these three; `heaps` is the number of heaps before its own. */
struct usage *census_cell(struct census *census, unsigned arena, uint64_t size);
void census_claim(struct census *census, struct range pages);
void census_offer_extent(struct census *census, struct census_extent extent);
/* `stacks` has an address in each thread's stack; `resident` has the bytes of each mapping, or is
 * null. */
void census_finish(struct census *census, const u64_vec *stacks, const uint64_t *resident);
/* The anonymous bytes that no census has, mapped or resident. */
uint64_t census_other_anonymous(const struct census *census, bool is_resident);
void census_free(struct census *census);

/* With the stacks "size class < state < arena". */
void census_to_profile(const struct census *census, struct profile *profile);

/* A stored census of version 1 counts retained address space as in use. Before it is compared with
 * another, this leaves that out. */
void census_drop_retained_in_use(struct profile *profile);
