#include "heap/jemalloc/layout/shapes.h"

#include <ctype.h>

#include "base/sort.h"

/* These bound the memory and the time for a module whose own data is full of pointers. */
enum { MAX_CANDIDATES = 1 << 20, MAX_TABLES = 64, NEAREST_TRIED = 2048 };
/* TABLE_BYTES is about the size of a table with a word for each size class. A pointer is lone after
 * LONE_GAP bytes of zeros. Up to PROBES entries are followed to test a layout, and PROOFS sound
 * ones settle it. */
enum { TABLE_BYTES = 2048, LONE_GAP = 4096, PROBES = 64, PROOFS = 8 };

struct pass {
    struct candidates *candidates;
    struct range module;
    struct layout usual; /* every release has the same ckh_t */
    uint64_t previous;
};

static bool is_table(const struct pass *pass, const uint64_t *words)
{
    const uint8_t *bytes = (const uint8_t *)words;
    struct ckh ckh;
    return ckh_parse(&pass->usual, bytes, &ckh) && range_has(pass->module, ckh.hash) &&
           range_has(pass->module, layout_get(&pass->usual, bytes, CKH_KEYCOMP, 8));
}

/* sz_index2size_tab starts with 8 and 16 and ascends. From the 13th entry on, it doubles every four
 * entries. */
static bool is_size_classes(const uint64_t *words)
{
    if (words[0] != 8 || words[1] != 16)
        return false;
    for (size_t i = 2; i < SCAN_LOOKAHEAD; i++)
        if (words[i] <= words[i - 1] || (i >= 12 && words[i] != 2 * words[i - 4]))
            return false;
    return true;
}

/* Adds a candidate unless it lies within `extent` bytes of the previous one, because the tail of a
 * table can look like the start of another. */
static void add_table(u64_vec *list, uint64_t address, uint64_t extent)
{
    if (list->len < MAX_TABLES && (!list->len || address - *vec_last(list) >= extent))
        vec_push(list, address);
}

static bool visit(void *context, uint64_t address, const uint64_t *words)
{
    struct pass *pass = context;
    struct candidates *candidates = pass->candidates;
    /* The scan skips zeros. It still sees each ckh_t, whose first word, prng_state, is never
     * zero. */
    if (is_table(pass, words))
        add_table(&candidates->tables, address, 0);
    else if (period_of_unbiased_counts(words))
        add_table(&candidates->unbiased_counts, address, TABLE_BYTES);
    else if (is_size_classes(words))
        add_table(&candidates->size_classes, address, TABLE_BYTES);

    if (is_pointer(words[0]) && words[0] % 64 == 0 && !range_has(pass->module, words[0]) &&
        candidates->pointers.len < MAX_CANDIDATES)
        vec_push(&candidates->pointers, {address, words[0], address - pass->previous >= LONE_GAP});
    pass->previous = address;
    return true;
}

void candidates_scan(struct candidates *candidates, const struct memory *memory, struct range part,
                     struct range module)
{
    *candidates = (struct candidates){0};
    struct pass pass = {.candidates = candidates, .module = module};
    layout_set_known(&pass.usual, LAYOUT_5_3_0);
    candidates->unreadable = !memory_scan(memory, part, visit, &pass);
    instances_find(memory, &candidates->pointers, module, &candidates->instances);
}

void candidates_free(struct candidates *candidates)
{
    vec_free(&candidates->tables);
    vec_free(&candidates->unbiased_counts);
    vec_free(&candidates->size_classes);
    vec_free(&candidates->pointers);
    vec_free(&candidates->instances);
}

/* Tries the pointers from `anchor` outwards, since jemalloc's globals lie together. Returns the
 * address of the first that fits, or 0. */
static uint64_t find_near(struct reader reader, const struct candidates *candidates,
                          uint64_t anchor,
                          bool (*fits)(struct reader reader, struct pointer pointer))
{
    const struct pointer *all = candidates->pointers.at;
    size_t above = vec_rank(&candidates->pointers, address, anchor), below = above;
    for (size_t tried = 0; tried < NEAREST_TRIED && (below || above < candidates->pointers.len);
         tried++) {
        bool go_down = below && (above == candidates->pointers.len ||
                                 anchor - all[below - 1].address < all[above].address - anchor);
        struct pointer pointer = go_down ? all[--below] : all[above++];
        if (fits(reader, pointer))
            return pointer.address;
    }
    return 0;
}

static bool is_thread_root(struct reader reader, struct pointer pointer)
{
    struct tdata tdata;
    struct ckh bt2gctx;
    return tdata_read(reader, pointer.value, &tdata) == SOUND &&
           ckh_read(reader, reader.layout->root[ROOT_BT2GCTX], &bt2gctx) == SOUND &&
           tdata.bt2tctx.hash == bt2gctx.hash;
}

uint64_t shape_find_tdatas(struct reader reader, const struct candidates *candidates)
{
    return find_near(reader, candidates, reader.layout->root[ROOT_BT2GCTX], is_thread_root);
}

uint64_t shape_find_old_period(struct reader reader)
{
    /* The two arrangements of .bss that are known for gcc's builds of 5.1 and 5.2. Each gives the
     * distance from lg_prof_sample up to bt2gctx, and the offset from lg_prof_sample of the first
     * nonzero byte after the flag at ACTIVE, which must be text. */
    static const struct {
        uint64_t below_bt2gctx;
        size_t prefix;
    } places[] = {{0x11268, 0x28}, {0x11258, 0x18}};
    enum { ACTIVE = 0x11 };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        uint64_t address = reader.layout->root[ROOT_BT2GCTX] - places[i].below_bt2gctx;
        uint8_t bytes[0x30];
        if (!memory_read(reader.memory, address, bytes, sizeof bytes) || load_u64(bytes) > 48 ||
            bytes[ACTIVE] > 1 || !isgraph(bytes[places[i].prefix]))
            continue;
        size_t zeros = ACTIVE + 1;
        while (!bytes[zeros])
            zeros++;
        if (zeros == places[i].prefix)
            return address;
    }
    return 0;
}

struct probe {
    struct reader reader;
    uint64_t period, hash;
    int good, bad, seen;
};

/* Checks that the tctx at `address`, its gctx and its tdata agree with each other and with the
 * table's `key`. */
static enum read_status follow_record(const struct probe *probe, uint64_t address, uint64_t key)
{
    struct reader reader = probe->reader;
    struct tctx tctx;
    struct gctx gctx;
    struct tdata tdata;
    enum read_status status;
    if ((status = tctx_read(reader, address, &tctx)) != SOUND)
        return status;
    if (tctx.gctx + layout_offset(reader.layout, GCTX_BT) != key)
        return MALFORMED;
    if ((status = gctx_read(reader, tctx.gctx, &gctx)) != SOUND ||
        (status = tdata_read(reader, tctx.tdata, &tdata)) != SOUND)
        return status;
    bool counts =
        tdata.expired || (counters_are_possible(reader.layout, tctx.live, probe->period) &&
                          counters_are_possible(reader.layout, tctx.accumulated, probe->period) &&
                          (tctx_counts(&tctx) || tctx.may_be_empty));
    return counts && tdata.uid == tctx.thr_uid && tdata.bt2tctx.hash == probe->hash ? SOUND
                                                                                    : MALFORMED;
}

static bool tally(struct probe *probe, enum read_status status)
{
    probe->good += status == SOUND;
    probe->bad += status == MALFORMED;
    return ++probe->seen < PROBES;
}

/* A cell that was overwritten says nothing about the layout, and is skipped. */
static bool is_cell(uint64_t key, uint64_t data)
{
    return is_pointer(key) && is_pointer(data);
}

static bool probe_record(void *context, uint64_t key, uint64_t data)
{
    return !is_cell(key, data) || tally(context, follow_record(context, data, key));
}

static bool probe_stack(void *context, uint64_t key, uint64_t data)
{
    struct probe *probe = context;
    struct gctx gctx;
    if (!is_cell(key, data))
        return true;
    enum read_status status = gctx_read(probe->reader, data, &gctx);
    return tally(probe, status == SOUND ? follow_record(probe, gctx.tctxs, key) : status);
}

static void probe_thread(void *context, uint64_t address, const struct tdata *tdata)
{
    (void)address;
    struct probe *probe = context;
    probe->hash = probe->hash ? probe->hash : tdata->bt2tctx.hash;
    if (probe->seen < PROBES)
        ckh_each(probe->reader, &tdata->bt2tctx, probe_record, probe);
}

enum fitness shape_fit_tables(struct reader reader)
{
    struct probe stacks = {.reader = reader, .period = period_read(reader)};
    struct ckh bt2gctx;
    if (ckh_read(reader, reader.layout->root[ROOT_BT2GCTX], &bt2gctx) != SOUND)
        bt2gctx = (struct ckh){0};
    stacks.hash = bt2gctx.hash;
    struct probe threads = stacks;
    ckh_each(reader, &bt2gctx, probe_stack, &stacks);
    tdatas_each(reader, probe_thread, &threads);
    /* A few records that go all the way round outweigh any number that were overwritten. */
    if (stacks.good + threads.good >= PROOFS || stacks.good > stacks.bad ||
        threads.good > threads.bad)
        return FITS;
    return stacks.bad || threads.bad ? MISFITS : NOTHING_TO_FIT;
}
