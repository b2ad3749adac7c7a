#include "heap/jemalloc/prof/records.h"

#include <math.h>

/* A bucket of a ckh has four cells, and lg_minbuckets of the profiler's tables is 5, in 5.1.0
 * to 5.3.1. LG_MAX_BUCKETS gives twice as many cells as MAX_RECORDS. */
enum { LG_CELLS_IN_BUCKET = 2, LG_MIN_BUCKETS = 5, LG_MAX_BUCKETS = 23, CACHE_LINE = 64 };
/* The values of prof_tctx_state_t. */
enum { STATE_INITIALIZING, STATE_NOMINAL, STATE_DUMPING, STATE_PURGATORY };
enum { MIN_OBJECT_SIZE = 8, MAX_TREE_DEPTH = 64, CHUNK_CELLS = 256 };
/* Larger counters are taken for garbage: live bytes must fit into the address space, and sums of
 * cumulative bytes must not overflow. */
#define MAX_LIVE_BYTES (1ULL << 48)
#define MAX_ACCUMULATED_BYTES (1ULL << 58)

bool ckh_parse(const struct layout *layout, const uint8_t *bytes, struct ckh *ckh)
{
    uint64_t lg_buckets = layout_get(layout, bytes, CKH_LG_CURBUCKETS, 4);
    if (layout_get(layout, bytes, CKH_LG_MINBUCKETS, 4) != LG_MIN_BUCKETS ||
        lg_buckets < LG_MIN_BUCKETS || lg_buckets > LG_MAX_BUCKETS)
        return false;
    *ckh = (struct ckh){
        .count = layout_get(layout, bytes, CKH_COUNT, 8),
        .cells = 1ULL << (lg_buckets + LG_CELLS_IN_BUCKET),
        .tab = layout_get(layout, bytes, CKH_TAB, 8),
        .hash = layout_get(layout, bytes, CKH_HASH, 8),
        .is_smallest = lg_buckets == LG_MIN_BUCKETS,
    };
    /* A shrinking table holds its old count for an instant, which is still within twice its
     * size. */
    return is_pointer(ckh->tab) && ckh->tab % CACHE_LINE == 0 && ckh->count <= 2 * ckh->cells &&
           ckh->hash && layout_get(layout, bytes, CKH_KEYCOMP, 8);
}

enum read_status ckh_read(struct reader reader, uint64_t address, struct ckh *ckh)
{
    uint8_t bytes[MAX_RECORD_BYTES];
    int32_t last = 0;
    for (enum field field = CKH_COUNT; field <= CKH_TAB; field++)
        last = MAX(last, reader.layout->at[field]);
    if (!memory_read(reader.memory, address, bytes, (size_t)last + 8))
        return UNREADABLE;
    return ckh_parse(reader.layout, bytes, ckh) ? SOUND : MALFORMED;
}

static enum read_status read_record(struct reader reader, uint64_t address, uint8_t *bytes,
                                    size_t size)
{
    if (!is_pointer(address))
        return MALFORMED;
    return memory_read(reader.memory, address, bytes, size) ? SOUND : UNREADABLE;
}

enum read_status gctx_read(struct reader reader, uint64_t address, struct gctx *gctx)
{
    const struct layout *layout = reader.layout;
    uint8_t bytes[MAX_RECORD_BYTES];
    enum read_status status = read_record(reader, address, bytes, layout_offset(layout, GCTX_VEC));
    if (status != SOUND)
        return status;
    *gctx = (struct gctx){layout_get(layout, bytes, GCTX_LOCK, 8),
                          layout_get(layout, bytes, GCTX_TCTXS, 8),
                          (uint32_t)layout_get(layout, bytes, GCTX_BT_LEN, 4)};
    bool points_at_itself =
        layout_get(layout, bytes, GCTX_BT_VEC, 8) == address + layout_offset(layout, GCTX_VEC);
    return points_at_itself && gctx->depth <= MAX_FRAMES ? SOUND : MALFORMED;
}

static struct counters parse_counters(const struct layout *layout, const uint8_t *bytes,
                                      enum field objects)
{
    return (struct counters){
        layout_get(layout, bytes, objects, 8), layout_get(layout, bytes, objects + 1, 8),
        layout_get(layout, bytes, objects + 2, 8), layout_get(layout, bytes, objects + 3, 8)};
}

bool tctx_parse(const struct layout *layout, const uint8_t *bytes, struct tctx *tctx)
{
    uint64_t state = layout_get(layout, bytes, TCTX_STATE, 4);
    *tctx = (struct tctx){
        .tdata = layout_get(layout, bytes, TCTX_TDATA, 8),
        .gctx = layout_get(layout, bytes, TCTX_GCTX, 8),
        .thr_uid = layout_get(layout, bytes, TCTX_THR_UID, 8),
        .thr_discrim = layout_get(layout, bytes, TCTX_THR_DISCRIM, 8),
        .uid = layout_get(layout, bytes, TCTX_UID, 8),
        .left = layout_get(layout, bytes, TCTX_LEFT, 8),
        .right = layout_get(layout, bytes, TCTX_RIGHT, 8) & ~1ULL, /* bit 0 is the colour */
        .live = parse_counters(layout, bytes, TCTX_CUROBJS),
        .accumulated = parse_counters(layout, bytes, TCTX_ACCUMOBJS),
        .is_initializing = state == STATE_INITIALIZING,
        .may_be_empty = !layout_has(layout, TCTX_PREPARED) ||
                        layout_get(layout, bytes, TCTX_PREPARED, 1) ||
                        layout_get(layout, bytes, TCTX_RECENT_COUNT, 8),
    };
    if (!is_pointer(tctx->gctx) || state > STATE_PURGATORY || tctx->thr_uid > UINT32_MAX ||
        tctx->thr_discrim > UINT32_MAX || tctx->live.bytes >= MAX_LIVE_BYTES)
        return false;
    return !tctx_counts(tctx) ||
           (is_pointer(tctx->tdata) && (state == STATE_NOMINAL || state == STATE_DUMPING));
}

enum read_status tctx_read(struct reader reader, uint64_t address, struct tctx *tctx)
{
    uint8_t bytes[MAX_RECORD_BYTES];
    enum read_status status =
        read_record(reader, address, bytes, layout_offset(reader.layout, TCTX_SIZE));
    return status != SOUND || tctx_parse(reader.layout, bytes, tctx) ? status : MALFORMED;
}

size_t tdata_bytes(const struct layout *layout)
{
    return MIN(layout_offset(layout, TDATA_SIZE), MAX_RECORD_BYTES / 2);
}

enum read_status tdata_read(struct reader reader, uint64_t address, struct tdata *tdata)
{
    const struct layout *layout = reader.layout;
    uint8_t bytes[MAX_RECORD_BYTES] = {0};
    enum read_status status = read_record(reader, address, bytes, tdata_bytes(layout));
    if (status != SOUND)
        return status;
    uint64_t attached = layout_get(layout, bytes, TDATA_ATTACHED, 1);
    uint64_t expired = layout_get(layout, bytes, TDATA_EXPIRED, 1);
    uint64_t right = layout_get(layout, bytes, TDATA_RIGHT, 8);
    *tdata = (struct tdata){
        .lock = layout_get(layout, bytes, TDATA_LOCK, 8),
        .uid = layout_get(layout, bytes, TDATA_THR_UID, 8),
        .discrim = layout_get(layout, bytes, TDATA_THR_DISCRIM, 8),
        .left = layout_get(layout, bytes, TDATA_LEFT, 8),
        .right = right & ~1ULL,
        /* In every release, tctx_uid_next lies just before bt2tctx. */
        .next_uid = load_u64(bytes + MAX(layout->at[TDATA_BT2TCTX], 8) - 8),
        .name = layout_has(layout, TDATA_NAME_ARRAY)
                    ? address + layout_offset(layout, TDATA_NAME_ARRAY)
                    : layout_get(layout, bytes, TDATA_NAME_POINTER, 8),
        .attached = attached,
        .expired = expired,
        .is_inactive =
            layout_has(layout, TDATA_ACTIVE) && !layout_get(layout, bytes, TDATA_ACTIVE, 1),
        .is_red = right & 1,
        .wants_bt2gctx = !layout_has(layout, TDATA_ENQ) || layout_get(layout, bytes, TDATA_ENQ, 1),
    };
    return is_pointer(tdata->lock) && attached <= 1 && expired <= 1 && tdata->uid <= UINT32_MAX &&
                   ckh_parse(layout, bytes + layout->at[TDATA_BT2TCTX], &tdata->bt2tctx)
               ? SOUND
               : MALFORMED;
}

bool counters_are_possible(const struct layout *layout, struct counters counters, uint64_t period)
{
    uint64_t objects = counters.objects, bytes = counters.bytes;
    if (!objects)
        return !(bytes | counters.shifted_unbiased_objects | counters.unbiased_bytes);
    if (bytes >= MAX_ACCUMULATED_BYTES || bytes % MIN_OBJECT_SIZE ||
        bytes / MIN_OBJECT_SIZE < objects)
        return false;
    if (!layout_has(layout, TCTX_CURBYTES_UNBIASED))
        return true;
    if (counters.unbiased_bytes < bytes || counters.unbiased_bytes >= MAX_ACCUMULATED_BYTES ||
        counters.shifted_unbiased_objects < objects * MIN_OBJECT_SIZE ||
        counters.shifted_unbiased_objects > counters.unbiased_bytes + objects)
        return false;
    if (period == 1 && counters.shifted_unbiased_objects != objects * MIN_OBJECT_SIZE)
        return false;
    /* A sampled object stands for at least one period of bytes, and at most one period more than
     * its size class. The factor 1.25 allows for 5.3.1's rounding, and the others for rounding to
     * whole bytes. */
    double periods = (double)objects * (double)period, unbiased = (double)counters.unbiased_bytes;
    double classes =
        (double)bytes * (layout->quirks.large_sizes_in_pages || !layout->release ? 1.25 : 1);
    return !period || (unbiased >= periods * 0.999 && unbiased <= (classes + periods) * 1.001);
}

bool mutex_is_held(struct reader reader, uint64_t mutex)
{
    /* Test the first word of glibc's pthread mutex. jemalloc's own flag `locked` is set late or not
     * at all. */
    uint64_t word;
    return !memory_uint(reader.memory, mutex + layout_offset(reader.layout, MUTEX_LOCK), 4,
                        &word) ||
           word;
}

bool ckh_each(struct reader reader, const struct ckh *ckh,
              bool (*visit)(void *context, uint64_t key, uint64_t data), void *context)
{
    uint64_t cells[CHUNK_CELLS][2];
    bool readable = true;
    for (uint64_t done = 0; done < ckh->cells; done += CHUNK_CELLS) {
        size_t count = MIN(CHUNK_CELLS, ckh->cells - done);
        if (!memory_read(reader.memory, ckh->tab + done * CELL_BYTES, cells, count * CELL_BYTES)) {
            readable = false;
            continue;
        }
        /* Pack the used cells without a branch, since whether a cell is used cannot be
         * predicted. */
        size_t used = 0;
        for (size_t i = 0; i < count; i++) {
            uint64_t key = cells[i][0], data = cells[i][1];
            cells[used][0] = key;
            cells[used][1] = data;
            used += key != 0;
        }
        for (size_t i = 0; i < used; i++)
            if (!visit(context, cells[i][0], cells[i][1]))
                return readable;
    }
    return readable;
}

bool tdatas_each(struct reader reader,
                 void (*visit)(void *context, uint64_t address, const struct tdata *tdata),
                 void *context)
{
    /* Keys must lie strictly between the bounds that the path sets, which rules out cycles. */
    struct step {
        uint64_t address, above, below;
        unsigned blacks, depth;
    } path[MAX_TREE_DEPTH + 2] = {{.below = UINT64_MAX}};
    if (!memory_uint(reader.memory, reader.layout->root[ROOT_TDATAS], 8, &path[0].address))
        return false;
    bool sound = true;
    unsigned leaf_blacks = UINT32_MAX;
    for (size_t pending = 1, visited = 0; pending;) {
        struct step step = path[--pending];
        if (!step.address) {
            sound &= leaf_blacks == UINT32_MAX || leaf_blacks == step.blacks;
            leaf_blacks = step.blacks;
            continue;
        }
        struct tdata tdata;
        bool readable = tdata_read(reader, step.address, &tdata) == SOUND;
        uint64_t key = readable ? key_pair((uint32_t)tdata.uid, (uint32_t)tdata.discrim) + 1 : 0;
        if (key <= step.above || key >= step.below || step.depth == MAX_TREE_DEPTH ||
            ++visited > MAX_THREADS) {
            sound = false;
            continue;
        }
        visit(context, step.address, &tdata);
        unsigned blacks = step.blacks + !tdata.is_red;
        path[pending++] = (struct step){tdata.right, key, step.below, blacks, step.depth + 1};
        path[pending++] = (struct step){tdata.left, step.above, key, blacks, step.depth + 1};
    }
    return sound;
}

static uint64_t unbiased_count(uint64_t size, uint64_t period)
{
    return (uint64_t)round(MIN_OBJECT_SIZE / (1 - exp(-(double)size / (double)period)));
}

uint64_t period_of_unbiased_counts(const uint64_t *words)
{
    /* The first class has 8 bytes, so its entry is the period plus about 4. */
    uint64_t period = words[0] == MIN_OBJECT_SIZE ? 1 : 0;
    if (words[0] > MIN_OBJECT_SIZE && words[0] < 1ULL << 41)
        period = 1ULL << (63 - __builtin_clzll(words[0] - 2));
    if (!period || words[1] > words[0])
        return 0;
    for (size_t i = 0; i < 2; i++) {
        uint64_t expected = unbiased_count((uint64_t)MIN_OBJECT_SIZE << i, period),
                 slack = period >> 22;
        if (words[i] + slack < expected || words[i] > expected + slack)
            return 0;
    }
    for (size_t i = 2; i < UNBIASED_COUNTS_CHECKED; i++)
        if (words[i] < MIN_OBJECT_SIZE || words[i] > words[i - 1])
            return 0;
    return period;
}

uint64_t period_read(struct reader reader)
{
    const uint64_t *root = reader.layout->root;
    uint64_t lg_period, counts[UNBIASED_COUNTS_CHECKED];
    if (memory_uint(reader.memory, root[ROOT_LG_PROF_SAMPLE], 8, &lg_period) && lg_period < 63)
        return 1ULL << lg_period;
    if (memory_read(reader.memory, root[ROOT_UNBIASED_COUNTS], counts, sizeof counts))
        return period_of_unbiased_counts(counts);
    return layout_has(reader.layout, TCTX_CURBYTES_UNBIASED) ? 0 : reader.layout->assumed_period;
}

uint32_t frame_limit_read(struct reader reader)
{
    uint64_t limit;
    return memory_uint(reader.memory, reader.layout->root[ROOT_BT_MAX], 4, &limit)
               ? (uint32_t)limit
               : DEFAULT_FRAME_LIMIT;
}

static void count_by_activity(void *context, uint64_t address, const struct tdata *tdata)
{
    (void)address;
    ((size_t *)context)[tdata->is_inactive]++;
}

bool threads_are_inactive(struct reader reader)
{
    size_t counts[2] = {0};
    tdatas_each(reader, count_by_activity, counts);
    return !counts[false] &&
           (counts[true] || flag_read(reader, ROOT_OPT_THREAD_ACTIVE) == FLAG_CLEAR);
}
