#include "heap/jemalloc/layout/layout.h"

#include <assert.h>

#include "base/text.h"
#include "unwind/types/types.h"

/* ANY and ARRAY stand in for a member's size. MAX_ARENA_BYTES rejects impossible offsets in
 * DWARF. */
enum { NO = ABSENT, ANY = 0, ARRAY = 255, MAX_ARENA_BYTES = 16 << 20 };

/* How to find one field in DWARF, and its offset in each built-in layout. */
struct field_row {
    const char *structure, *member; /* alternatives are separated by '|' */
    uint8_t size;                   /* that the member must have, or ANY, or ARRAY */
    bool optional;                  /* some releases or builds lack it */
    int32_t known[KNOWN_LAYOUTS];
};

static const char *const releases[KNOWN_LAYOUTS] = {"5.3.1", "5.3.0", "5.2.1", "5.1.0"};

// clang-format off
#define ALL(at) {at, at, at, at}
#define BY_RELEASE(v531, v530, v521, v510) {v531, v530, v521, v510}
#define BY_SERIES(v53, older) BY_RELEASE(v53, v53, older, older)
#define EXTENT "edata_s|extent_s"
#define IDLE_PAGES(state) "pa_shard.pac.ecache_" state ".eset.npages|extents_" state ".npages"
#define CACHE "cache_bin_array_descriptor_s"

static const struct field_row rows[FIELDS] = {
    [CKH_COUNT]         = {"prof_tdata_s", "bt2tctx.count", 8, false, ALL(8)},
    [CKH_LG_MINBUCKETS] = {"prof_tdata_s", "bt2tctx.lg_minbuckets", 4, false, ALL(16)},
    [CKH_LG_CURBUCKETS] = {"prof_tdata_s", "bt2tctx.lg_curbuckets", 4, false, ALL(20)},
    [CKH_HASH]          = {"prof_tdata_s", "bt2tctx.hash", 8, false, ALL(24)},
    [CKH_KEYCOMP]       = {"prof_tdata_s", "bt2tctx.keycomp", 8, false, ALL(32)},
    [CKH_TAB]           = {"prof_tdata_s", "bt2tctx.tab", 8, false, ALL(40)},

    [GCTX_LOCK]   = {"prof_gctx_s", "lock", 8, false, ALL(0)},
    [GCTX_TCTXS]  = {"prof_gctx_s", "tctxs.rbt_root", 8, false, ALL(16)},
    [GCTX_BT]     = {"prof_gctx_s", "bt", ANY, false, BY_SERIES(104, 72)},
    [GCTX_BT_VEC] = {"prof_gctx_s", "bt.vec", 8, false, BY_SERIES(104, 72)},
    [GCTX_BT_LEN] = {"prof_gctx_s", "bt.len", 4, false, BY_SERIES(112, 80)},
    [GCTX_VEC]    = {"prof_gctx_s", "vec", ARRAY, false, BY_SERIES(120, 88)},

    [TCTX_SIZE]                = {"prof_tctx_s", "", ANY, false, BY_SERIES(200, 128)},
    [TCTX_TDATA]               = {"prof_tctx_s", "tdata", 8, false, ALL(0)},
    [TCTX_THR_UID]             = {"prof_tctx_s", "thr_uid", 8, false, ALL(8)},
    [TCTX_THR_DISCRIM]         = {"prof_tctx_s", "thr_discrim", 8, false, ALL(16)},
    [TCTX_RECENT_COUNT]        = {"prof_tctx_s", "recent_count", 8, true, BY_SERIES(24, NO)},
    [TCTX_CUROBJS]             = {"prof_tctx_s", "cnts.curobjs", 8, false, BY_SERIES(32, 24)},
    [TCTX_CURBYTES]            = {"prof_tctx_s", "cnts.curbytes", 8, false, BY_SERIES(48, 32)},
    [TCTX_CUROBJS_UNBIASED]    = {"prof_tctx_s", "cnts.curobjs_shifted_unbiased", 8, true, BY_SERIES(40, NO)},
    [TCTX_CURBYTES_UNBIASED]   = {"prof_tctx_s", "cnts.curbytes_unbiased", 8, true, BY_SERIES(56, NO)},
    [TCTX_ACCUMOBJS]           = {"prof_tctx_s", "cnts.accumobjs", 8, false, BY_SERIES(64, 40)},
    [TCTX_ACCUMBYTES]          = {"prof_tctx_s", "cnts.accumbytes", 8, false, BY_SERIES(80, 48)},
    [TCTX_ACCUMOBJS_UNBIASED]  = {"prof_tctx_s", "cnts.accumobjs_shifted_unbiased", 8, true, BY_SERIES(72, NO)},
    [TCTX_ACCUMBYTES_UNBIASED] = {"prof_tctx_s", "cnts.accumbytes_unbiased", 8, true, BY_SERIES(88, NO)},
    [TCTX_GCTX]                = {"prof_tctx_s", "gctx", 8, false, BY_SERIES(96, 56)},
    [TCTX_UID]                 = {"prof_tctx_s", "tctx_uid", 8, true, BY_SERIES(104, 64)},
    [TCTX_LEFT]                = {"prof_tctx_s", "tctx_link.rbn_left", 8, false, BY_SERIES(112, 72)},
    [TCTX_RIGHT]               = {"prof_tctx_s", "tctx_link.rbn_right_red", 8, false, BY_SERIES(120, 80)},
    [TCTX_PREPARED]            = {"prof_tctx_s", "prepared", 1, true, BY_SERIES(128, 88)},
    [TCTX_STATE]               = {"prof_tctx_s", "state", 4, false, BY_SERIES(132, 92)},

    [TDATA_SIZE]         = {"prof_tdata_s", "", ANY, false, BY_RELEASE(192, 1208, 1184, 1192)},
    [TDATA_LOCK]         = {"prof_tdata_s", "lock", 8, false, ALL(0)},
    [TDATA_THR_UID]      = {"prof_tdata_s", "thr_uid", 8, false, ALL(8)},
    [TDATA_THR_DISCRIM]  = {"prof_tdata_s", "thr_discrim", 8, false, ALL(16)},
    [TDATA_NAME_POINTER] = {"prof_tdata_s", "thread_name", 8, true, BY_RELEASE(NO, 24, 24, 24)},
    [TDATA_NAME_ARRAY]   = {"prof_tdata_s", "thread_name", ARRAY, true, BY_RELEASE(96, NO, NO, NO)},
    [TDATA_ATTACHED]     = {"prof_tdata_s", "attached", 1, false, BY_RELEASE(117, 32, 32, 32)},
    [TDATA_EXPIRED]      = {"prof_tdata_s", "expired", 1, false, BY_RELEASE(118, 33, 33, 33)},
    [TDATA_LEFT]         = {"prof_tdata_s", "tdata_link.rbn_left", 8, false, BY_RELEASE(24, 40, 40, 40)},
    [TDATA_RIGHT]        = {"prof_tdata_s", "tdata_link.rbn_right_red", 8, false, BY_RELEASE(32, 48, 48, 48)},
    [TDATA_BT2TCTX]      = {"prof_tdata_s", "bt2tctx", ANY, false, BY_RELEASE(48, 64, 64, 64)},
    [TDATA_ENQ]          = {"prof_tdata_s", "enq", 1, true, BY_RELEASE(112, 112, 120, 128)},
    [TDATA_ACTIVE]       = {"prof_tdata_s", "active", 1, true, BY_RELEASE(116, 116, 124, 132)},
    [MUTEX_LOCK]         = {"malloc_mutex_s", "lock", ANY, false, BY_RELEASE(72, 64, 64, 64)},

    [EXTENT_BITS]      = {EXTENT, "e_bits", 8, false, ALL(0)},
    [EXTENT_ADDR]      = {EXTENT, "e_addr", 8, false, ALL(8)},
    [EXTENT_SIZE]      = {EXTENT, "e_size_esn", 8, false, ALL(16)},
    [EXTENT_SN]        = {EXTENT, "e_sn", 8, true, BY_SERIES(32, NO)},
    [EXTENT_BITMAP]    = {EXTENT, "e_slab_data.bitmap", ARRAY, false, ALL(64)},
    [EXTENT_TCTX]      = {EXTENT, "e_prof_info.e_prof_tctx|e_prof_tctx", 8, true, BY_RELEASE(80, 80, 72, 64)},
    [EXTENT_TIME]      = {EXTENT, "e_prof_info.e_prof_alloc_time.ns|e_alloc_time.ns", 8, true, BY_RELEASE(64, 64, 64, NO)},
    [EXTENT_REQUESTED] = {EXTENT, "e_prof_info.e_prof_alloc_size", 8, true, BY_SERIES(72, NO)},

    [ARENA_CACHES]   = {"arena_s", "cache_bin_array_descriptor_ql", 8, true, ALL(NO)},
    [ARENA_BASE]     = {"arena_s", "base", 8, false, ALL(NO)},
    [ARENA_INTERNAL] = {"arena_s", "stats.internal", 8, true, BY_RELEASE(72, 56, 104, 88)},
    [ARENA_ACTIVE]   = {"arena_s", "pa_shard.nactive|nactive", 8, true, ALL(NO)},
    [ARENA_DIRTY]    = {"arena_s", IDLE_PAGES("dirty"), 8, true, ALL(NO)},
    [ARENA_MUZZY]    = {"arena_s", IDLE_PAGES("muzzy"), 8, true, ALL(NO)},
    [ARENA_RETAINED] = {"arena_s", IDLE_PAGES("retained"), 8, true, ALL(NO)},
    [ARENA_USED_HPA] = {"arena_s", "pa_shard.ever_used_hpa", 1, true, ALL(NO)},
    [BASE_BLOCKS]    = {"base_s", "blocks", 8, false, ALL(NO)},
    [BASE_ALLOCATED] = {"base_s", "allocated", 8, true, ALL(NO)},
    [BLOCK_SIZE]     = {"base_block_s", "size", 8, false, ALL(0)},
    [BLOCK_NEXT]     = {"base_block_s", "next", 8, false, ALL(8)},
    [BLOCK_UNUSED]   = {"base_block_s", "edata.e_bsize|extent.e_bsize", 8, false, ALL(32)},

    [CACHE_NEXT]         = {CACHE, "link.qre_next", 8, false, ALL(0)},
    [CACHE_BINS]         = {CACHE, "bins|bins_small", 8, false, ALL(16)},
    [CACHE_BINS_LARGE]   = {CACHE, "bins_large", 8, true, BY_SERIES(NO, 24)},
    [BIN_SIZE]           = {"cache_bin_s", "", ANY, false, ALL(24)},
    [BIN_STACK_HEAD]     = {"cache_bin_s", "stack_head", 8, true, BY_SERIES(0, NO)},
    [BIN_LOW_BITS_EMPTY] = {"cache_bin_s", "low_bits_empty", 2, true, BY_SERIES(20, NO)},
    [BIN_NCACHED]        = {"cache_bin_s", "ncached", 4, true, BY_SERIES(NO, 4)},
    [BIN_AVAIL]          = {"cache_bin_s", "avail", 8, true, BY_SERIES(NO, 16)},
    [BIN_INFO]           = {"cache_bin_s", "bin_info", ANY, true, BY_RELEASE(22, NO, NO, NO)},
};

static const char *const root_names[ROOTS][2] = {
    [ROOT_BT2GCTX] = {"bt2gctx"},
    [ROOT_TDATAS] = {"tdatas"},
    [ROOT_BT2GCTX_MTX] = {"bt2gctx_mtx"},
    [ROOT_TDATAS_MTX] = {"tdatas_mtx"},
    [ROOT_OPT_PROF] = {"opt_prof"},
    [ROOT_OPT_PROF_ACTIVE] = {"opt_prof_active"},
    [ROOT_PROF_ACTIVE] = {"prof_active_state", "prof_active"},
    [ROOT_LG_PROF_SAMPLE] = {"lg_prof_sample"},
    [ROOT_BT_MAX] = {"opt_prof_bt_max"},
    [ROOT_OPT_THREAD_ACTIVE] = {"opt_prof_thread_active_init"},
    [ROOT_UNBIASED_COUNTS] = {"prof_shifted_unbiased_cnt"},
    [ROOT_RTREE] = {"arena_emap_global", "extents_rtree"},
    [ROOT_ARENAS] = {"arenas"},
    [ROOT_SIZE_CLASSES] = {"sz_index2size_tab"},
    [ROOT_LARGE_PAD] = {"sz_large_pad"},
    [ROOT_OPT_CACHE_OBLIVIOUS] = {"opt_cache_oblivious"},
    [ROOT_NO_LARGE_CLASSES] = {"opt_disable_large_size_classes"},
};
// clang-format on

const char *const layout_sources[] = {"prof.c", "prof_data.c", "jemalloc.c", "arena.c", "base.c",
                                      "emap.c", "extent.c",    "sz.c",       NULL};

void layout_set_known(struct layout *layout, size_t index)
{
    assert(index < KNOWN_LAYOUTS);
    for (size_t field = 0; field < FIELDS; field++)
        layout->at[field] = rows[field].known[index];
    layout->release = releases[index];
    layout->quirks = (struct quirks){.large_sizes_in_pages = index == LAYOUT_5_3_1,
                                     .samples_first_allocation = index <= LAYOUT_5_3_0};
}

static char *next_alternative(const char **list)
{
    size_t length = strcspn(*list, "|");
    char *alternative = text_copy_n(*list, length);
    *list = (*list)[length] ? *list + length + 1 : NULL;
    return alternative;
}

static int32_t find_field(const struct types *types, enum field field)
{
    const struct field_row *row = &rows[field];
    bool in_arena = field >= ARENA_CACHES && field <= BASE_ALLOCATED;
    /* Records are read whole into buffers, with room for the widest field at the end. */
    uint64_t limit = in_arena || field == TDATA_SIZE ? MAX_ARENA_BYTES : MAX_RECORD_BYTES / 4;
    for (const char *structures = row->structure; structures;) {
        AUTO_FREE char *structure = next_alternative(&structures);
        for (const char *paths = row->member; paths;) {
            AUTO_FREE char *path = next_alternative(&paths);
            struct member member;
            if (!types_member(types, structure, path, &member) ||
                member.is_array != (row->size == ARRAY) ||
                (row->size != ANY && row->size != ARRAY && row->size != member.size))
                continue;
            uint64_t value = *path ? member.offset : member.size;
            return value < limit ? (int32_t)value : ABSENT;
        }
    }
    return ABSENT;
}

bool layout_has_all(const struct layout *layout, enum field first, enum field last)
{
    for (enum field field = first; field <= last; field++)
        if (!layout_has(layout, field) && !rows[field].optional)
            return false;
    return true;
}

bool layout_set_from_types(struct layout *layout, const struct types *types)
{
    layout->release = NULL;
    for (enum field field = 0; field < FIELDS; field++)
        layout->at[field] = find_field(types, field);
    /* Test for the option itself: commits between 5.3.0 and 5.3.1 have the structs of 5.3.1 without
     * it. */
    layout->quirks =
        (struct quirks){.large_sizes_in_pages = layout->root[ROOT_NO_LARGE_CLASSES],
                        .samples_first_allocation = layout_has(layout, TCTX_CURBYTES_UNBIASED)};
    if (!layout_has_all(layout, 0, MUTEX_LOCK))
        return false;
    /* ckh_t has no struct tag, so its members were looked up inside a tdata's bt2tctx. Make them
     * relative to the ckh_t. */
    for (enum field field = CKH_COUNT; field <= CKH_TAB; field++)
        layout->at[field] -= layout->at[TDATA_BT2TCTX];
    for (enum field field = TCTX_TDATA; field <= TCTX_STATE; field++)
        if (layout->at[field] >= layout->at[TCTX_SIZE])
            return false;
    for (enum field field = GCTX_LOCK; field < GCTX_VEC; field++)
        if (layout->at[field] >= layout->at[GCTX_VEC])
            return false;
    return true;
}

char *layout_field_name(enum field field)
{
    const struct field_row *row = &rows[field];
    return text_format("%.*s.%.*s%s", (int)strcspn(row->structure, "|"), row->structure,
                       (int)strcspn(row->member, "|"), row->member,
                       !*row->member        ? "(size)"
                       : row->size == ARRAY ? "[]"
                                            : "");
}

const char *layout_root_name(enum root root)
{
    return root_names[root][0];
}

enum root layout_root_of_symbol(const char *symbol, size_t length, size_t *prefix)
{
    for (size_t i = 0; i < 2 * (size_t)ROOTS; i++) {
        const char *name = root_names[i / 2][i % 2];
        if (!name || strlen(name) > length)
            continue;
        *prefix = length - strlen(name);
        /* The private namespace always ends in je_. */
        if (!strncmp(symbol + *prefix, name, strlen(name)) &&
            (!*prefix || (*prefix >= 3 && starts_with(symbol + *prefix - 3, "je_"))))
            return (enum root)(i / 2);
    }
    return ROOTS;
}
