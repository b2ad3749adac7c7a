/* A layout says where one jemalloc keeps things: the offsets in its structs, and the addresses of
 * its globals. It is plain data, filled in from DWARF, from symbols or by shape, so that one walker
 * serves every release. Code tests for a field or a named quirk, never for a version. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/memory.h"

// clang-format off

/* The members that are read; the table in layout.c names each one. TCTX_SIZE, TDATA_SIZE and BIN_SIZE are sizes of structs. The order matters: code takes ranges of these values, steps through a tctx's counters, and adds an extent_state to ARENA_ACTIVE. */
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

/* jemalloc's globals; the table in layout.c names each one. The order matters: those up to ROOT_TDATAS_MTX may lack the symbol prefix, and those up to ROOT_UNBIASED_COUNTS are copied for a profile. */
enum root {
    ROOT_BT2GCTX, ROOT_TDATAS, ROOT_BT2GCTX_MTX, ROOT_TDATAS_MTX,
    ROOT_OPT_PROF, ROOT_OPT_PROF_ACTIVE, ROOT_PROF_ACTIVE, ROOT_LG_PROF_SAMPLE, ROOT_BT_MAX,
    ROOT_OPT_THREAD_ACTIVE,
    ROOT_UNBIASED_COUNTS, ROOT_RTREE, ROOT_ARENAS, ROOT_SIZE_CLASSES, ROOT_LARGE_PAD,
    ROOT_OPT_CACHE_OBLIVIOUS, ROOT_NO_LARGE_CLASSES,
    ROOTS,
};
// clang-format on

/* ABSENT is the offset of a field that this jemalloc lacks. A buffer of MAX_RECORD_BYTES holds any
 * record that is read whole. DEFAULT_FRAME_LIMIT is jemalloc's default limit on the depth of a
 * stack. */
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

/* The page map is jemalloc's rtree. Its shape follows from LG_PAGE and LG_VADDR of the build. */
struct page_map {
    uint64_t root; /* the address of the first level; 0 if it was not found */
    unsigned lg_page, address_bits;
};

/* The first bits of the fields state, szind and nfree in an extent's e_bits. They are macros, so
 * not even DWARF has them. */
struct extent_bits {
    unsigned state, size_class, free_regions;
};

enum { MAX_SIZE_CLASSES = 256 };

struct size_classes {
    uint64_t size[MAX_SIZE_CLASSES];
    unsigned count, small; /* how many classes there are, and how many of them use slabs */
};

/* Whether a large object has one page more than it needs, so that it can start at a random offset.
 * jemalloc calls this cache_oblivious. */
enum padding { PADDING_UNKNOWN, PADDING_NONE, PADDING_PAGE };

struct layout {
    int32_t at[FIELDS];   /* offsets, or ABSENT */
    uint64_t root[ROOTS]; /* run-time addresses, or 0 where unknown */
    const char *release;  /* the name of a known layout; null if the offsets came from DWARF */
    struct quirks quirks;
    /* These are learned from the target, whatever gave the offsets. */
    struct page_map map;
    struct extent_bits bits; /* zeros if none fit */
    struct size_classes classes;
    enum padding padding;
    uint64_t assumed_period; /* from --sample-period, for when the target does not tell */
};

/* The built-in layouts, newest first; code relies on that order. They leave out most offsets in an
 * arena, which change with every option of the build. */
enum { LAYOUT_5_3_1, LAYOUT_5_3_0, LAYOUT_5_2_1, LAYOUT_5_1_0, KNOWN_LAYOUTS };

/* Sets the offsets, the quirks and the release to those of the built-in layout `index`. The roots
 * stay. */
void layout_set_known(struct layout *layout, size_t index);
struct types;

/* Sets the offsets and the quirks from DWARF. The roots must be set already. Returns false if a
 * field of the profiler is missing or impossible; the other fields are filled in all the same. */
bool layout_set_from_types(struct layout *layout, const struct types *types);

/* The names of jemalloc's source files whose DWARF has all that is needed. The list ends with
 * null. */
extern const char *const layout_sources[];

/* Each of those files has this struct, which tells it from a program's own file of the same
 * name. */
#define LAYOUT_MARKER "malloc_mutex_s"

/* Returns whether the layout has every field from `first` to `last` that is not optional. */
bool layout_has_all(const struct layout *layout, enum field first, enum field last);

/* Returns a name such as "prof_tctx_s.cnts.curobjs", which the caller frees. */
char *layout_field_name(enum field field);

/* Returns jemalloc's name for the global, as a static string. */
const char *layout_root_name(enum root root);

/* Returns the root that the first `length` characters of `symbol` name, or ROOTS. On a match,
 * `*prefix` is the length of the private namespace, such as 3 for "je_". */
enum root layout_root_of_symbol(const char *symbol, size_t length, size_t *prefix);

static inline bool layout_has(const struct layout *layout, enum field field)
{
    return layout->at[field] != ABSENT;
}

/* Returns the offset of a field that the layout has. */
static inline uint64_t layout_offset(const struct layout *layout, enum field field)
{
    return (uint64_t)layout->at[field];
}

static inline uint64_t layout_page_size(const struct layout *layout)
{
    return 1ULL << layout->map.lg_page;
}

/* Returns a field of `size` bytes from a local copy of a record, or 0 if this jemalloc has no such
 * field. */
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

/* Returns whether `word` could be the address of a struct. */
static inline bool is_pointer(uint64_t word)
{
    return word >= 4096 && word < ADDRESS_LIMIT && word % 8 == 0;
}

enum flag { FLAG_CLEAR, FLAG_SET, FLAG_UNKNOWN };

/* Reads a boolean global. The result is FLAG_UNKNOWN if it was not found, cannot be read, or is
 * neither 0 nor 1. */
static inline enum flag flag_read(struct reader reader, enum root root)
{
    uint64_t value;
    return memory_uint(reader.memory, reader.layout->root[root], 1, &value) && value <= 1
               ? (enum flag)value
               : FLAG_UNKNOWN;
}

/* Reads the word at `field` of the target's struct at `address`. Returns 0 if it cannot be read, or
 * if this jemalloc has no such field. */
static inline uint64_t member_read(struct reader reader, uint64_t address, enum field field)
{
    return layout_has(reader.layout, field) && address
               ? memory_pointer(reader.memory, address + layout_offset(reader.layout, field))
               : 0;
}
