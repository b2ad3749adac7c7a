#include "heap/jemalloc/layout/rank.h"

#include "heap/jemalloc/pages/arenas.h"

static void try_layout(const struct search *search, struct trial *trial)
{
    struct layout *layout = &trial->layout;
    struct reader reader = {search->memory, layout};
    uint64_t *root = layout->root;
    if (!root[ROOT_ARENAS] && layout->page_map)
        root[ROOT_ARENAS] = shape_find_arenas(reader, &search->candidates);
    trial->has_arenas = arena_recognize(reader, memory_pointer(search->memory, root[ROOT_ARENAS]));
    if (!root[ROOT_BT2GCTX] || !layout_has_all(layout, 0, MUTEX_LOCK))
        return;
    if (!root[ROOT_TDATAS])
        root[ROOT_TDATAS] = shape_find_tdatas(reader, &search->candidates);
    struct tdata tdata;
    trial->has_threads =
        tdata_read(reader, memory_pointer(search->memory, root[ROOT_TDATAS]), &tdata) == SOUND;
    trial->tables = shape_fit_tables(reader);
}

static int rank(const struct trial *trial)
{
    return (trial->tables == FITS) * 4 + trial->has_arenas * 2 + trial->has_threads;
}

bool trial_is_baseless(const struct trial *trial)
{
    return !rank(trial);
}

/* Without its arenas to tell them apart, 5.1 may have been taken for 5.2. */
static void drop_unconfirmed_fields(struct layout *layout)
{
    layout->at[ARENA_BASE] = ABSENT;
    if (layout_has(layout, TCTX_CURBYTES_UNBIASED))
        return;
    layout->at[TDATA_ENQ] = layout->at[EXTENT_TCTX] = layout->at[EXTENT_TIME] = ABSENT;
    layout->release = "5.1 or 5.2";
}

/* DWARF wins unless it cannot read the tables and a known layout can, as when a module holds two
 * releases. */
struct trial rank_layouts(const struct search *search, const struct layout *roots)
{
    struct trial described = {.layout = *roots}, best = described;
    bool has_dwarf = false;
    if (search->types) {
        layout_set_from_types(&described.layout, search->types);
        has_dwarf = layout_has_all(&described.layout, 0, MUTEX_LOCK) ||
                    layout_has_all(&described.layout, EXTENT_BITS, BIN_INFO);
        try_layout(search, &described);
    }
    for (size_t i = 0; i < KNOWN_LAYOUTS && !(has_dwarf && described.tables == FITS); i++) {
        struct trial trial = {.layout = *roots};
        layout_set_known(&trial.layout, i);
        try_layout(search, &trial);
        if (!i || rank(&trial) > rank(&best))
            best = trial;
    }
    if (has_dwarf && rank(&described) >= rank(&best))
        return described;
    if (!best.has_arenas)
        drop_unconfirmed_fields(&best.layout);
    if (trial_is_baseless(&best))
        best.layout.page_map = 0;
    return best;
}
