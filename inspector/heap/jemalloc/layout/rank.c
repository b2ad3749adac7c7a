#include "heap/jemalloc/layout/rank.h"

#include "heap/jemalloc/layout/infer_arena.h"
#include "heap/jemalloc/pages/arenas.h"

static void try_tables(const struct search *search, struct trial *trial)
{
    struct layout *layout = &trial->layout;
    struct reader reader = {search->memory, layout};
    uint64_t *root = layout->root;
    if (!root[ROOT_BT2GCTX] || !layout_has_all(layout, 0, MUTEX_LOCK))
        return;
    if (!root[ROOT_TDATAS])
        root[ROOT_TDATAS] = shape_find_tdatas(reader, &search->candidates);
    struct tdata tdata;
    trial->has_threads =
        tdata_read(reader, memory_pointer(search->memory, root[ROOT_TDATAS]), &tdata) == SOUND;
    trial->tables = shape_fit_tables(reader);
}

static enum arena_match match_arena(const struct arena_offsets *arena, size_t known,
                                    const struct layout *layout)
{
    if (arena->kind == ARENA_WITH_PAGE_ALLOCATOR && known <= LAYOUT_5_3_0)
        return arena->at[ARENA_INTERNAL] == layout->at[ARENA_INTERNAL] ? SAME_RELEASE : SAME_SERIES;
    return (arena->kind == ARENA_OF_5_2 && known == LAYOUT_5_2_1) ||
                   (arena->kind == ARENA_OF_5_1 && known == LAYOUT_5_1_0)
               ? SAME_RELEASE
               : UNRELATED;
}

static struct trial try_known(const struct search *search, const struct layout *roots, size_t known,
                              const struct arena_offsets *arena)
{
    struct trial trial = {.layout = *roots};
    layout_set_known(&trial.layout, known);
    trial.arenas = match_arena(arena, known, &trial.layout);
    for (enum field field = ARENA_CACHES; field <= BASE_ALLOCATED; field++)
        if (arena->at[field] != ABSENT || !trial.arenas)
            trial.layout.at[field] = arena->at[field];
    try_tables(search, &trial);
    return trial;
}

/* False if the DWARF describes neither the profiler nor the arenas. */
static bool try_dwarf(const struct search *search, struct trial *trial)
{
    struct layout *layout = &trial->layout;
    layout_set_from_types(layout, search->types);
    try_tables(search, trial);
    if (arena_recognize((struct reader){search->memory, layout},
                        memory_pointer(search->memory, layout->root[ROOT_ARENAS])))
        trial->arenas = SAME_RELEASE;
    return layout_has_all(layout, 0, MUTEX_LOCK) || layout_has_all(layout, EXTENT_BITS, BIN_INFO);
}

/* Tables that fit outweigh a sound tdata, and a sound tdata outweighs a matching arena. */
static int rank(const struct trial *trial)
{
    return (trial->tables == FITS) * 8 + trial->has_threads * 4 + (int)trial->arenas;
}

bool trial_is_baseless(const struct trial *trial)
{
    return !rank(trial);
}

/* Only their arenas tell 5.1 from 5.2. If the arena did not match, drop the fields in which the two
 * differ. */
static void drop_unconfirmed_fields(struct layout *layout)
{
    if (layout_has(layout, TCTX_CURBYTES_UNBIASED))
        return;
    layout->at[TDATA_ENQ] = layout->at[TDATA_ACTIVE] = layout->at[EXTENT_TCTX] =
        layout->at[EXTENT_TIME] = ABSENT;
    layout->release = "5.1 or 5.2";
}

/* DWARF wins unless a known layout fits better, as when a module holds two releases. */
struct trial rank_layouts(const struct search *search, const struct layout *roots)
{
    struct trial described = {.layout = *roots}, best = {0};
    bool has_dwarf = search->types && try_dwarf(search, &described);
    if (has_dwarf && described.tables == FITS && described.arenas)
        return described;
    struct arena_offsets arena = infer_arena(search->memory, roots->root[ROOT_ARENAS],
                                             search->module->range, search->scope->target->machine);
    for (size_t known = 0; known < KNOWN_LAYOUTS; known++) {
        struct trial trial = try_known(search, roots, known, &arena);
        if (!known || rank(&trial) > rank(&best))
            best = trial;
    }
    if (has_dwarf && rank(&described) >= rank(&best))
        return described;
    if (!best.arenas)
        drop_unconfirmed_fields(&best.layout);
    /* Without any evidence, do not read the tcaches: cache_bin_t of 5.3 would be misread as that
     * of 5.2, or the reverse. */
    if (trial_is_baseless(&best))
        best.layout.at[BIN_SIZE] = ABSENT;
    else
        best.layout.at[ARENA_CACHES] =
            infer_cache_ring((struct reader){search->memory, &best.layout});
    return best;
}
