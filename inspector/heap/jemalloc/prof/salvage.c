#include "heap/jemalloc/prof/salvage.h"

struct candidate {
    struct layout layout;
    u64_vec found;
    size_t votes;
};

struct search {
    const struct memory *memory;
    struct range code;
    struct candidate candidates[KNOWN_LAYOUTS];
    size_t count;
};

static bool is_ours(const struct search *search, uint64_t code_address)
{
    return !search->code.end || range_has(search->code, code_address);
}

/* Returns how many of the tctx's gctx and tdata are sound and belong to this jemalloc. */
static unsigned count_confirmations(const struct search *search, struct reader reader,
                                    const struct tctx *tctx)
{
    struct gctx gctx;
    struct tdata tdata;
    uint64_t first_frame = tctx->gctx + layout_offset(reader.layout, GCTX_VEC);
    bool stack = gctx_read(reader, tctx->gctx, &gctx) == SOUND && gctx.tctxs &&
                 is_ours(search, memory_pointer(reader.memory, first_frame));
    bool thread = tdata_read(reader, tctx->tdata, &tdata) == SOUND && tdata.uid == tctx->thr_uid &&
                  is_ours(search, tdata.bt2tctx.hash);
    return (unsigned)stack + thread;
}

static void try_record(struct search *search, struct candidate *candidate, uint64_t address,
                       const uint64_t *words)
{
    const struct layout *layout = &candidate->layout;
    struct reader reader = {search->memory, layout};
    /* The scan skips zeros, so a tctx is recognized at its pointer to its tdata, which is not
     * zero. */
    uint64_t anchor = layout_offset(layout, TCTX_TDATA), start = address - anchor;
    struct tctx tctx;
    bool in_view = !anchor && layout_offset(layout, TCTX_SIZE) <= SCAN_LOOKAHEAD * sizeof *words;
    if (in_view ? !tctx_parse(layout, (const uint8_t *)words, &tctx)
                : tctx_read(reader, start, &tctx) != SOUND)
        return;
    if (!tctx_counts(&tctx) || !counters_are_possible(layout, tctx.live, 0) ||
        candidate->found.len == MAX_RECORDS)
        return;
    unsigned confirmations = count_confirmations(search, reader, &tctx);
    if (confirmations)
        vec_push(&candidate->found, start);
    candidate->votes += confirmations;
}

static bool visit(void *context, uint64_t address, const uint64_t *words)
{
    struct search *search = context;
    if (!is_pointer(words[0]))
        return true;
    for (size_t i = 0; i < search->count; i++) {
        const struct layout *layout = &search->candidates[i].layout;
        size_t uid = (layout_offset(layout, TCTX_THR_UID) - layout_offset(layout, TCTX_TDATA)) / 8;
        if (uid >= SCAN_LOOKAHEAD || words[uid] <= UINT32_MAX)
            try_record(search, &search->candidates[i], address, words);
    }
    return true;
}

void prof_salvage(const struct memory *memory, struct layout *layout, bool keep_layout,
                  struct range code, u64_vec *found)
{
    struct search search = {.memory = memory, .code = code};
    for (size_t i = 0; i < (keep_layout ? 1 : KNOWN_LAYOUTS); i++) {
        struct layout *next = &search.candidates[search.count].layout;
        *next = *layout;
        if (!keep_layout)
            layout_set_known(next, i);
        search.count++;
    }
    memory_scan(memory, (struct range){0, ADDRESS_LIMIT}, visit, &search);

    struct candidate *best = &search.candidates[0];
    for (size_t i = 1; i < search.count; i++)
        if (search.candidates[i].votes > best->votes)
            best = &search.candidates[i];
    *layout = best->layout;
    vec_append(found, best->found.at, best->found.len);
    for (size_t i = 0; i < search.count; i++)
        vec_free(&search.candidates[i].found);
}
