#include "jemalloc/resolve.h"

#include "base/sort.h"
#include "base/text.h"
#include "jemalloc/arenas.h"
#include "jemalloc/ctl.h"
#include "jemalloc/page_map.h"
#include "jemalloc/shapes.h"
#include "jemalloc/symbols.h"

/* The root of the page map alone takes this much .bss, with the largest pages. */
enum { SMALLEST_DATA = 512 << 10, LARGEST_PAGE_MAP = (2 << 20) + 4096, MOST_JEMALLOCS = 16 };
#define MOST_SCANNED_BYTES (4ULL << 30)
#define MOST_SCANNED_DESPITE_SYMBOLS (64ULL << 20)

struct search {
    const struct memory *memory;
    struct module *module;
    struct binary *binary; /* or null */
    struct types *types;   /* or null */
    struct range data;
    struct survey survey;
    jemalloc_vec *found;
};

struct trial {
    struct layout layout;
    int score;
    bool has_threads, has_arenas;
};

enum flag jemalloc_flag(const struct jemalloc *jemalloc, const struct memory *memory,
                        enum root root)
{
    uint64_t value;
    return memory_uint(memory, jemalloc->layout.root[root], 1, &value) && value <= 1
               ? (enum flag)value
               : FLAG_UNKNOWN;
}

static void try_layout(const struct search *search, struct trial *trial)
{
    struct layout *layout = &trial->layout;
    struct reader reader = {search->memory, layout};
    uint64_t *root = layout->root;
    if (!root[ROOT_ARENAS] && layout->page_map)
        root[ROOT_ARENAS] = shape_find_arenas(reader, &search->survey);
    trial->has_arenas = arena_recognize(reader, memory_pointer(search->memory, root[ROOT_ARENAS]));
    if (!root[ROOT_BT2GCTX] || !layout_has_all(layout, 0, MUTEX_LOCK))
        return;
    if (!root[ROOT_TDATAS])
        root[ROOT_TDATAS] = shape_find_tdatas(reader, &search->survey);
    struct tdata tdata;
    trial->has_threads =
        tdata_read(reader, memory_pointer(search->memory, root[ROOT_TDATAS]), &tdata) == SOUND;
    trial->score = shape_score(reader);
}

static int rank(const struct trial *trial)
{
    return (trial->score > 0) * 4 + trial->has_arenas * 2 + trial->has_threads;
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
static struct trial choose_layout(const struct search *search, const struct layout *roots)
{
    struct trial described = {.layout = *roots}, best = described;
    bool has_dwarf = false;
    if (search->types) {
        layout_set_from_types(&described.layout, search->types);
        has_dwarf = layout_has_all(&described.layout, 0, MUTEX_LOCK) ||
                    layout_has_all(&described.layout, EXTENT_BITS, BIN_INFO);
        try_layout(search, &described);
    }
    for (size_t i = 0; i < KNOWN_LAYOUTS && !(has_dwarf && described.score > 0); i++) {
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
    if (!rank(&best))
        best.layout.page_map = 0;
    return best;
}

static void fill_options(const struct search *search, struct layout *layout, uint64_t anchor)
{
    uint64_t *root = layout->root;
    if (search->binary && (!root[ROOT_OPT_PROF] || !root[ROOT_LG_PROF_SAMPLE]))
        ctl_find_roots(search->binary->file, search->module->bias, anchor, layout);
    if (!root[ROOT_UNBIASED_COUNTS])
        root[ROOT_UNBIASED_COUNTS] = nearest(&search->survey.unbiased_counts, anchor);
    /* 5.3's table of unbiased sizes looks the same at a period of 1, and is then the same. */
    if (!root[ROOT_SIZE_CLASSES])
        root[ROOT_SIZE_CLASSES] = nearest(&search->survey.size_classes, anchor);
}

static enum jemalloc_state state_without_tables(const struct search *search,
                                                const struct jemalloc *jemalloc)
{
    const struct layout *layout = &jemalloc->layout;
    const struct elf_file *file = search->binary ? search->binary->file : NULL;
    enum flag on = jemalloc_flag(jemalloc, search->memory, ROOT_OPT_PROF);
    if (file && file->has_code && !file_has_profiler(file))
        return JEMALLOC_NO_PROFILER;
    if (search->survey.unreadable && on != FLAG_CLEAR)
        return JEMALLOC_ROOTS_LOST;
    if (!search->survey.page_maps.len && on != FLAG_SET && search->survey.pointers.len < 2)
        return JEMALLOC_NOT_STARTED;
    bool has_period =
        period_read((struct reader){search->memory, layout}) && !layout->root[ROOT_LG_PROF_SAMPLE];
    return on == FLAG_SET || has_period || (on == FLAG_UNKNOWN && layout->root[ROOT_OPT_PROF])
               ? JEMALLOC_ROOTS_LOST
               : JEMALLOC_PROFILING_OFF;
}

static enum jemalloc_state state_of(const struct search *search, const struct jemalloc *jemalloc,
                                    const struct trial *trial)
{
    struct reader reader = {search->memory, &jemalloc->layout};
    struct ckh table;
    bool is_described = layout_has_all(reader.layout, 0, MUTEX_LOCK);
    if (trial->score > 0)
        return JEMALLOC_PROFILING;
    if (!is_described || ckh_read(reader, reader.layout->root[ROOT_BT2GCTX], &table) != SOUND) {
        enum jemalloc_state state = state_without_tables(search, jemalloc);
        return !is_described && state == JEMALLOC_ROOTS_LOST ? JEMALLOC_UNKNOWN_LAYOUT : state;
    }
    if (trial->score < 0 && reader.layout->release)
        return JEMALLOC_UNKNOWN_LAYOUT;
    /* Without a thread to confirm it, an empty table of 5.2 may be one of its log's. */
    bool is_guess = !layout_has(reader.layout, TCTX_CURBYTES_UNBIASED) && !trial->has_threads;
    if (reader.layout->release && (is_guess || (table.count && !rank(trial))))
        return JEMALLOC_ROOTS_LOST;
    bool never_active =
        !table.count &&
        jemalloc_flag(jemalloc, search->memory, ROOT_OPT_PROF_ACTIVE) == FLAG_CLEAR &&
        jemalloc_flag(jemalloc, search->memory, ROOT_PROF_ACTIVE) != FLAG_SET;
    return never_active ? JEMALLOC_NEVER_ACTIVE : JEMALLOC_PROFILING;
}

/* Of several in a module, the right one has the profiler's own table among its pages. */
static struct page_map choose_page_map(const struct search *search, const struct layout *roots,
                                       uint64_t anchor)
{
    struct layout usual = *roots;
    struct ckh table = {0};
    struct page_map chosen = {0};
    AUTO_VEC u64_vec starts = {0};
    layout_set_known(&usual, 0);
    ckh_read((struct reader){search->memory, &usual}, roots->root[ROOT_BT2GCTX], &table);
    vec_each (map, &search->survey.page_maps) {
        if (page_map_holds(search->memory, map->root, map->lg_page, table.tab))
            return *map;
        vec_push(&starts, map->root);
        if (map->root ==
            nearest(&starts, roots->root[ROOT_RTREE] ? roots->root[ROOT_RTREE] : anchor))
            chosen = *map;
    }
    return chosen;
}

static struct jemalloc identify(const struct search *search, struct layout roots, uint64_t anchor,
                                int *evidence)
{
    struct page_map map = choose_page_map(search, &roots, anchor);
    roots.page_map = map.root;
    roots.lg_page = map.lg_page;
    fill_options(search, &roots, anchor);

    struct trial trial = choose_layout(search, &roots);
    struct jemalloc jemalloc = {.module = search->module->range, .layout = trial.layout};
    struct reader reader = {search->memory, &jemalloc.layout};
    jemalloc.state = state_of(search, &jemalloc, &trial);
    if (jemalloc_has_tables(&jemalloc) && !period_read(reader))
        jemalloc.layout.root[ROOT_LG_PROF_SAMPLE] = shape_find_old_period(reader);
    jemalloc.is_settled = jemalloc_has_tables(&jemalloc)
                              ? jemalloc.layout.root[ROOT_TDATAS] && trial.score > 0
                              : jemalloc.state != JEMALLOC_NOT_STARTED &&
                                    jemalloc.state != JEMALLOC_ROOTS_LOST && trial.has_arenas;
    *evidence = trial.score > 0 || trial.has_threads ? 2 : trial.score < 0;
    return jemalloc;
}

static bool find_by_name(struct search *search, const struct named_roots *roots)
{
    size_t position = 0, before = search->found->len;
    for (const struct named_root *anchor; (anchor = named_roots_next_anchor(roots, &position));) {
        struct layout layout = {0};
        named_roots_fill(roots, anchor, &layout);
        uint64_t rtree = layout.root[ROOT_RTREE];
        bool has_all = rtree && layout.root[ROOT_BT2GCTX] && layout.root[ROOT_TDATAS];
        survey_free(&search->survey);
        survey_data(&search->survey, search->memory,
                    has_all ? (struct range){rtree, MIN(rtree + LARGEST_PAGE_MAP, search->data.end)}
                            : search->data,
                    search->module->range);
        if (!layout.root[ROOT_BT2GCTX])
            layout.root[ROOT_BT2GCTX] = nearest(&search->survey.tables, anchor->address);
        int evidence;
        struct jemalloc jemalloc = identify(search, layout, anchor->address, &evidence);
        jemalloc.roots_by_name = true;
        vec_push(search->found, jemalloc);
    }
    return search->found->len > before;
}

static bool is_claimed(const struct search *search, uint64_t page_map)
{
    vec_each (jemalloc, search->found)
        if (jemalloc->layout.page_map == page_map)
            return true;
    return false;
}

/* What only looks like a second page map leads to arenas that are already accounted for. */
static void add_unless_known(struct search *search, uint64_t page_map)
{
    int evidence;
    struct jemalloc candidate = identify(search, (struct layout){0}, page_map, &evidence);
    uint64_t arenas = candidate.layout.root[ROOT_ARENAS];
    vec_each (jemalloc, search->found)
        if (arenas && jemalloc->layout.root[ROOT_ARENAS] == arenas)
            return;
    vec_push(search->found, candidate);
}

static void find_by_shape(struct search *search, bool is_known_jemalloc)
{
    const struct survey *survey = &search->survey;
    size_t before = search->found->len;
    struct jemalloc doubtful;
    int evidence, best_evidence = -1;
    /* 5.2 has two more such tables, for its log of allocations. */
    vec_each (table, &survey->tables) {
        struct jemalloc jemalloc =
            identify(search, (struct layout){.root[ROOT_BT2GCTX] = *table}, *table, &evidence);
        if (evidence == 2 &&
            !(jemalloc.layout.page_map && is_claimed(search, jemalloc.layout.page_map))) {
            vec_push(search->found, jemalloc);
        } else if (evidence > best_evidence) {
            doubtful = jemalloc;
            best_evidence = evidence;
        }
    }
    if (search->found->len == before && best_evidence >= 0 &&
        (survey->page_maps.len || is_known_jemalloc))
        vec_push(search->found, doubtful);
    if (search->found->len == before && (survey->page_maps.len || is_known_jemalloc)) {
        uint64_t anchor = survey->page_maps.len ? survey->page_maps.at[0].root : search->data.start;
        vec_push(search->found, identify(search, (struct layout){0}, anchor, &evidence));
    }
    for (size_t i = search->found->len - before; i < survey->page_maps.len; i++)
        vec_each (map, &survey->page_maps)
            if (!is_claimed(search, map->root) && search->found->len - before == i)
                add_unless_known(search, map->root);
}

static bool is_named_jemalloc(const struct module *module)
{
    return strstr(path_base(module->path), "jemalloc") && !module->is_main;
}

static void open_types(struct search *search, struct named_roots *roots)
{
    struct debug_info *dwarf = search->binary ? binary_dwarf(search->binary) : NULL;
    if (dwarf) {
        search->types = types_open(dwarf, layout_sources);
        named_roots_from_types(roots, search->types);
    }
}

static void search_module(struct search *search, bool trust_strings)
{
    struct named_roots roots = {.bias = search->module->bias};
    uint64_t size = search->data.end - search->data.start;
    bool has_symbols = search->binary && binary_symtab(search->binary, SYMTAB_FULL).entries.len;
    if (has_symbols)
        named_roots_from_symbols(&roots, search->binary);
    size_t position = 0;
    bool is_known = named_roots_next_anchor(&roots, &position);
    if (!is_known) {
        if (size <= (has_symbols ? MOST_SCANNED_DESPITE_SYMBOLS : MOST_SCANNED_BYTES))
            survey_data(&search->survey, search->memory, search->data, search->module->range);
        is_known = search->survey.page_maps.len || is_named_jemalloc(search->module) ||
                   (trust_strings && search->binary &&
                    constants_have(search->binary->file, "<jemalloc>: Error") &&
                    constants_have(search->binary->file, "tcache_max"));
    }
    if (is_known || search->survey.tables.len) {
        open_types(search, &roots);
        if (!find_by_name(search, &roots))
            find_by_shape(search, is_known);
    }
    survey_free(&search->survey);
    types_close(&search->types);
    vec_free(&roots.list);
}

static int by_state(const void *left, const void *right)
{
    const struct jemalloc *a = left, *b = right;
    int order = COMPARE(a->state, b->state);
    return order ? order : COMPARE(a->layout.root[ROOT_BT2GCTX], b->layout.root[ROOT_BT2GCTX]);
}

void jemalloc_find(struct binary_cache *binaries, struct modules *modules,
                   const struct mappings *mappings, jemalloc_vec *found)
{
    found->len = 0;
    vec_each (module, &modules->list) {
        struct range data = module_data(module, mappings);
        /* Without its first page, the size of a module's .bss may show only in its file. */
        bool may_hold = data.end - data.start >= SMALLEST_DATA || is_named_jemalloc(module);
        if ((!may_hold && !module->is_main) || found->len >= MOST_JEMALLOCS)
            continue;
        struct search search = {.memory = modules->memory, .module = module, .found = found};
        search.binary = binary_cache_match(binaries, modules, module, NULL);
        search.data = module_data(module, mappings);
        if (search.data.end - search.data.start >= 8)
            search_module(&search, may_hold);
    }
    vec_sort(found, by_state);
}
