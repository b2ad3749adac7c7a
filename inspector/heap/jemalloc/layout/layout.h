/* Where one jemalloc keeps things: the offsets in its structs and the addresses of its globals.
 * It is data, filled from DWARF, from symbols or by shape, so that one walker serves them all.
 * Code tests for a field or a named quirk, never for a version. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/memory.h"

// clang-format off
enum field {
    CKH_COUNT, CKH_LG_MINBUCKETS, CKH_LG_CURBUCKETS, CKH_HASH, CKH_KEYCOMP, CKH_TAB,
    GCTX_LOCK, GCTX_TCTXS, GCTX_BT, GCTX_BT_VEC, GCTX_BT_LEN, GCTX_VEC,
    TCTX_SIZE, TCTX_TDATA, TCTX_THR_UID, TCTX_THR_DISCRIM, TCTX_RECENT_COUNT,
    TCTX_CUROBJS, TCTX_CURBYTES, TCTX_CUROBJS_UNBIASED, TCTX_CURBYTES_UNBIASED,
    TCTX_ACCUMOBJS, TCTX_ACCUMBYTES, TCTX_ACCUMOBJS_UNBIASED, TCTX_ACCUMBYTES_UNBIASED,
    TCTX_GCTX, TCTX_UID, TCTX_LEFT, TCTX_RIGHT, TCTX_PREPARED, TCTX_STATE,
    TDATA_SIZE, TDATA_LOCK, TDATA_THR_UID, TDATA_THR_DISCRIM, TDATA_NAME_POINTER, TDATA_NAME_ARRAY,
    TDATA_ATTACHED, TDATA_EXPIRED, TDATA_LEFT, TDATA_RIGHT, TDATA_BT2TCTX, TDATA_ENQ,
    TDATA_ACTIVE,
    MUTEX_LOCK,

    EXTENT_BITS, EXTENT_ADDR, EXTENT_SIZE, EXTENT_SN, EXTENT_BITMAP,
    EXTENT_TCTX, EXTENT_TIME, EXTENT_REQUESTED,
    ARENA_CACHES, ARENA_BASE, ARENA_INTERNAL,
    ARENA_ACTIVE, ARENA_DIRTY, ARENA_MUZZY, ARENA_RETAINED, ARENA_USED_HPA,
    BASE_BLOCKS, BASE_ALLOCATED, BLOCK_SIZE, BLOCK_NEXT, BLOCK_UNUSED,
    CACHE_NEXT, CACHE_BINS, CACHE_BINS_LARGE,
    BIN_SIZE, BIN_STACK_HEAD, BIN_LOW_BITS_EMPTY, BIN_NCACHED, BIN_AVAIL, BIN_INFO,
    FIELDS,
};

enum root {
    ROOT_BT2GCTX, ROOT_TDATAS, ROOT_BT2GCTX_MTX, ROOT_TDATAS_MTX,
    ROOT_OPT_PROF, ROOT_OPT_PROF_ACTIVE, ROOT_PROF_ACTIVE, ROOT_LG_PROF_SAMPLE, ROOT_BT_MAX,
    ROOT_OPT_THREAD_ACTIVE,
    ROOT_UNBIASED_COUNTS, ROOT_RTREE, ROOT_ARENAS, ROOT_SIZE_CLASSES, ROOT_LARGE_PAD,
    ROOT_OPT_CACHE_OBLIVIOUS, ROOT_NO_LARGE_CLASSES,
    ROOTS,
};
// clang-format on

enum { ABSENT = -1, MAX_RECORD_BYTES = 4096, DEFAULT_FRAME_LIMIT = 128 };

/* How jemallocs behave differently where their structs do not show it. */
struct quirks {
    /* 5.3.1 rounds a large object to pages and not to its class, though its unbiased counters still
     * assume the class. */
    bool large_sizes_in_pages;
    /* From 5.3 on, the first thread's countdown is set before the period is, so its first
     * allocation is always sampled. */
    bool samples_first_allocation;
};

/* The shape of jemalloc's rtree follows from two options of its build. */
struct page_map {
    uint64_t root; /* the address of the first level; 0 if it was not found */
    unsigned lg_page, address_bits;
};

/* Where the fields of an extent's e_bits start. They are macros, so not even DWARF has them. */
struct extent_bits {
    unsigned state, size_class, free_regions;
};

enum { MAX_SIZE_CLASSES = 256 };

struct size_classes {
    uint64_t size[MAX_SIZE_CLASSES];
    unsigned count, small;
};

/* Whether a large object has a page more than it needs, to start at a random place in the first. */
enum padding { PADDING_UNKNOWN, PADDING_NONE, PADDING_PAGE };

struct layout {
    int32_t at[FIELDS];
    uint64_t root[ROOTS]; /* 0 where it is not known */
    const char *release;  /* of a known layout; null if it came from DWARF */
    struct quirks quirks;
    /* These are learned from the target, whatever gave the offsets. */
    struct page_map map;
    struct extent_bits bits; /* zeros if none fit */
    struct size_classes classes;
    enum padding padding;
    uint64_t assumed_period; /* the user's word, for when the target does not tell */
};

/* They leave out the arenas, whose offsets change with every option of the build. */
enum { LAYOUT_5_3_1, LAYOUT_5_3_0, LAYOUT_5_2_1, LAYOUT_5_1_0, KNOWN_LAYOUTS };

/* These set the offsets, the quirks and the release, and leave the roots. */
void layout_set_known(struct layout *layout, size_t index);
struct types;
/* False if a profiler field is missing; the heap's fields are filled all the same. */
bool layout_set_from_types(struct layout *layout, const struct types *types);

/* The files of jemalloc whose DWARF has all that is needed, ending with null. */
extern const char *const layout_sources[];
/* Each of them has this struct, and a program's own file of the same name has not. */
#define LAYOUT_MARKER "malloc_mutex_s"

bool layout_has_all(const struct layout *layout, enum field first, enum field last);
/* A new string, such as "prof_tctx_s.cnts.curobjs". */
char *layout_field_name(enum field field);
const char *layout_root_name(enum root root);
/* The root that a symbol names, with the length of its prefix, or ROOTS. */
enum root layout_root_of_symbol(const char *symbol, size_t length, size_t *prefix);

static inline bool layout_has(const struct layout *layout, enum field field)
{
    return layout->at[field] != ABSENT;
}

static inline uint64_t layout_offset(const struct layout *layout, enum field field)
{
    return (uint64_t)layout->at[field];
}

static inline uint64_t layout_page_size(const struct layout *layout)
{
    return 1ULL << layout->map.lg_page;
}

/* A field of a record that was read whole; 0 if this jemalloc has no such field. */
static inline uint64_t layout_get(const struct layout *layout, const uint8_t *record,
                                  enum field field, size_t size)
{
    return layout_has(layout, field) ? load_uint(record + layout->at[field], size) : 0;
}

/* A target's memory, seen through a layout. */
struct reader {
    const struct memory *memory;
    const struct layout *layout;
};

static inline bool is_pointer(uint64_t word)
{
    return word >= 4096 && word < ADDRESS_LIMIT && word % 8 == 0;
}

enum flag { FLAG_CLEAR, FLAG_SET, FLAG_UNKNOWN };

/* A boolean global. */
static inline enum flag flag_read(struct reader reader, enum root root)
{
    uint64_t value;
    return memory_uint(reader.memory, reader.layout->root[root], 1, &value) && value <= 1
               ? (enum flag)value
               : FLAG_UNKNOWN;
}

/* A word of a struct in the target: 0 if it cannot be read, or this jemalloc has no such field. */
static inline uint64_t member_read(struct reader reader, uint64_t address, enum field field)
{
    return layout_has(reader.layout, field) && address
               ? memory_pointer(reader.memory, address + layout_offset(reader.layout, field))
               : 0;
}
