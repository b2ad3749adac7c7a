#include "heap/jemalloc/layout/find.h"

#include "base/sort.h"
#include "base/text.h"
#include "heap/jemalloc/layout/ctl.h"
#include "heap/jemalloc/layout/diagnose.h"
#include "heap/jemalloc/layout/infer_extents.h"
#include "heap/jemalloc/layout/symbols.h"
#include "heap/jemalloc/pages/page_map.h"

/* A module with less data than MIN_DATA_SIZE cannot hold both `arenas` and the smallest rtree root.
 * The largest rtree root has 2^18 pointers, and a mutex before them. */
enum { MIN_DATA_SIZE = 96 << 10, MAX_PAGE_MAP_SIZE = (2 << 20) + 4096, MAX_JEMALLOCS = 16 };
/* These bound the time spent on a module with a huge .bss. The bound is lower if the module has
 * symbols and none of them is jemalloc's, since it then hardly holds one. */
#define MAX_SCANNED_BYTES (4ULL << 30)
#define MAX_SCANNED_DESPITE_SYMBOLS (64ULL << 20)

/* Fills in the globals that symbols did not give, from the ctl tree and from the candidates nearest
 * to `anchor`. */
static void fill_options(const struct search *search, struct layout *layout, uint64_t anchor)
{
    uint64_t *root = layout->root;
    if (search->binary && (!root[ROOT_OPT_PROF] || !root[ROOT_LG_PROF_SAMPLE]))
        ctl_find_roots(search->binary->file, search->module->bias, anchor, layout);
    if (!root[ROOT_UNBIASED_COUNTS])
        root[ROOT_UNBIASED_COUNTS] = nearest(&search->candidates.unbiased_counts, anchor);
    /* At a period of 1, prof_unbiased_sz of 5.3 looks like sz_index2size_tab. It then has the same
     * contents, so either will do. */
    if (!root[ROOT_SIZE_CLASSES])
        root[ROOT_SIZE_CLASSES] = nearest(&search->candidates.size_classes, anchor);
}

/* Chooses the module's instance that goes with `roots`: the one with the same `arenas`, or whose
 * rtree holds bt2gctx's cells, or else the nearest. */
static struct instance choose_instance(const struct search *search, const struct layout *roots,
                                       uint64_t anchor)
{
    struct layout usual = *roots;
    struct ckh table = {0};
    struct instance chosen = {0};
    AUTO_VEC u64_vec anchors = {0};
    layout_set_known(&usual, 0);
    ckh_read((struct reader){search->memory, &usual}, roots->root[ROOT_BT2GCTX], &table);
    vec_each (instance, &search->candidates.instances) {
        if (instance->arenas && roots->root[ROOT_ARENAS]
                ? instance->arenas == roots->root[ROOT_ARENAS]
                : instance->map.root && page_map_find(search->memory, instance->map, table.tab))
            return *instance;
        vec_push(&anchors, instance_anchor(instance));
        if (instance_anchor(instance) ==
            nearest(&anchors, roots->root[ROOT_RTREE] ? roots->root[ROOT_RTREE] : anchor))
            chosen = *instance;
    }
    return chosen;
}

/* Returns whether the heap's extents can be read, and learns how. A core whose rtree is lost still
 * gets a census, of its metadata and of how much is missing. */
static bool prove_census(const struct search *search, struct layout *layout)
{
    if (!layout_has_all(layout, EXTENT_BITS, EXTENT_REQUESTED))
        return false;
    if (layout->map.root)
        return infer_extents(search->memory, layout);
    if (search->scope->target->is_live || !layout_has(layout, ARENA_BASE))
        return false;
    layout->map.lg_page = (unsigned)__builtin_ctzll(search->scope->target->page_size);
    size_classes_compute(layout, 16);
    return true;
}

/* Commits between 5.3.0 and 5.3.1 have the structs of 5.3.1, but not its rounding of large sizes.
 * The name of the option in the file tells them apart. */
static void confirm_quirks(const struct search *search, struct layout *layout)
{
    const struct elf_file *file = search->binary ? search->binary->file : NULL;
    if (file && file->has_code && layout->release && layout->quirks.large_sizes_in_pages)
        layout->quirks.large_sizes_in_pages =
            elf_file_has_constant(file, "disable_large_size_classes");
}

/* What a table that looks like bt2gctx turns out to be. The order matters: later values are more
 * convincing. */
enum evidence { TABLE_IS_EMPTY, TABLE_MISFITS, TABLE_IS_THE_PROFILERS };

/* Returns whether the target has confirmed the layout, so that a later search could learn no
 * more. */
static bool is_proved(const struct heap *heap, const struct trial *trial)
{
    if (heap_has_tables(heap))
        return trial->layout.root[ROOT_TDATAS] && trial->tables == FITS;
    return heap->profiling != PROFILING_NOT_STARTED && heap->profiling != PROFILING_LOST &&
           trial->arenas && heap->has_census;
}

/* Completes one jemalloc from the globals that are known. `anchor` is an address among its
 * globals. */
static struct jemalloc identify(const struct search *search, struct layout roots, uint64_t anchor,
                                enum evidence *evidence)
{
    struct instance instance = choose_instance(search, &roots, anchor);
    roots.map = instance.map;
    if (!roots.root[ROOT_ARENAS])
        roots.root[ROOT_ARENAS] = instance.arenas;
    fill_options(search, &roots, anchor);
    struct trial trial = rank_layouts(search, &roots);

    struct jemalloc jemalloc = {.layout = trial.layout};
    struct heap *heap = &jemalloc.heap;
    struct reader reader = {search->memory, &jemalloc.layout};
    heap->scope = search->scope;
    heap->anchor = instance_anchor(&instance) ? instance_anchor(&instance) : anchor;
    heap->module = search->module->range;
    heap->profiling = diagnose_profiling(search, &trial);
    heap->has_census = prove_census(search, &jemalloc.layout);
    confirm_quirks(search, &jemalloc.layout);
    heap->is_proved = is_proved(heap, &trial);
    if (heap_has_tables(heap) && !period_read(reader))
        jemalloc.layout.root[ROOT_LG_PROF_SAMPLE] = shape_find_old_period(reader);
    jemalloc.layout.assumed_period = search->scope->assumed_period;
    *evidence = trial.tables == FITS || trial.has_threads ? TABLE_IS_THE_PROFILERS
                : trial.tables == MISFITS                 ? TABLE_MISFITS
                                                          : TABLE_IS_EMPTY;
    return jemalloc;
}

static bool find_by_name(struct search *search, const struct named_roots *roots,
                         jemalloc_vec *found)
{
    size_t position = 0, before = found->len;
    for (const struct named_root *anchor; (anchor = named_roots_next_anchor(roots, &position));) {
        struct layout layout = {0};
        named_roots_fill(roots, anchor, &layout);
        uint64_t rtree = layout.root[ROOT_RTREE];
        uint64_t arenas = layout.root[ROOT_ARENAS];
        bool has_all = rtree && arenas && layout.root[ROOT_BT2GCTX] && layout.root[ROOT_TDATAS];
        struct range around = {MIN(rtree, arenas),
                               MIN(MAX(rtree, arenas) + MAX_PAGE_MAP_SIZE, search->data.end)};
        candidates_free(&search->candidates);
        candidates_scan(&search->candidates, search->memory, has_all ? around : search->data,
                        search->module->range);
        if (!layout.root[ROOT_BT2GCTX])
            layout.root[ROOT_BT2GCTX] = nearest(&search->candidates.tables, anchor->address);
        enum evidence evidence;
        struct jemalloc jemalloc = identify(search, layout, anchor->address, &evidence);
        jemalloc.roots_by_name = true;
        vec_push(found, jemalloc);
    }
    return found->len > before;
}

static bool is_claimed(const jemalloc_vec *found, uint64_t anchor)
{
    vec_each (jemalloc, found)
        if (jemalloc->heap.anchor == anchor)
            return true;
    return false;
}

static bool has_base(const struct candidates *candidates)
{
    return candidates->instances.len && candidates->instances.at[0].has_base;
}

void jemalloc_find_by_shape(const struct search *search, bool is_known, jemalloc_vec *found)
{
    const struct candidates *candidates = &search->candidates;
    size_t before = found->len;
    struct jemalloc doubtful;
    enum evidence evidence, best_evidence = TABLE_IS_EMPTY;
    bool has_doubtful = false;
    is_known |= has_base(candidates);
    /* Try every table, since 5.2 has two more ckh tables, for its allocation log. */
    vec_each (table, &candidates->tables) {
        struct jemalloc jemalloc =
            identify(search, (struct layout){.root[ROOT_BT2GCTX] = *table}, *table, &evidence);
        if (evidence == TABLE_IS_THE_PROFILERS && !is_claimed(found, jemalloc.heap.anchor)) {
            vec_push(found, jemalloc);
        } else if (!has_doubtful || evidence > best_evidence) {
            doubtful = jemalloc;
            best_evidence = evidence;
            has_doubtful = true;
        }
    }
    if (found->len == before && has_doubtful && (is_known || doubtful.heap.has_census))
        vec_push(found, doubtful);
    /* Each unclaimed instance is a jemalloc without a profiler table. Stop at the number of
     * instances, because a jemalloc that was found above may have failed to claim its own. */
    vec_each (instance, &candidates->instances) {
        if (found->len - before >= candidates->instances.len ||
            is_claimed(found, instance_anchor(instance)))
            continue;
        struct jemalloc jemalloc =
            identify(search, (struct layout){0}, instance_anchor(instance), &evidence);
        if (is_known || jemalloc.heap.has_census)
            vec_push(found, jemalloc);
    }
    if (found->len == before && is_known)
        vec_push(found, identify(search, (struct layout){0}, search->data.start, &evidence));
}

static bool is_named_jemalloc(const struct module *module)
{
    return strstr(path_base(module->path), "jemalloc") && !module->is_main;
}

static void open_types(struct search *search, struct named_roots *roots)
{
    struct debug_info *dwarf = search->binary ? binary_dwarf(search->binary) : NULL;
    if (dwarf) {
        search->types = types_open(dwarf, layout_sources, LAYOUT_MARKER);
        named_roots_from_types(roots, search->types);
    }
}

static void search_module(struct search *search, bool trust_strings, jemalloc_vec *found)
{
    struct named_roots roots = {.bias = search->module->bias};
    uint64_t size = search->data.end - search->data.start;
    bool has_symbols = search->binary && binary_symtab(search->binary, SYMTAB_FULL).entries.len;
    if (has_symbols)
        named_roots_from_symbols(&roots, search->binary);
    size_t position = 0;
    bool is_known = named_roots_next_anchor(&roots, &position);
    if (!is_known) {
        if (size <= (has_symbols ? MAX_SCANNED_DESPITE_SYMBOLS : MAX_SCANNED_BYTES))
            candidates_scan(&search->candidates, search->memory, search->data,
                            search->module->range);
        is_known = is_named_jemalloc(search->module) ||
                   (trust_strings && search->binary &&
                    elf_file_has_constant(search->binary->file, "<jemalloc>: Error") &&
                    elf_file_has_constant(search->binary->file, "tcache_max"));
    }
    if (is_known || search->candidates.instances.len || search->candidates.tables.len) {
        open_types(search, &roots);
        if (!find_by_name(search, &roots, found))
            jemalloc_find_by_shape(search, is_known, found);
    }
    candidates_free(&search->candidates);
    types_close(&search->types);
    vec_free(&roots.list);
}

static bool is_same_jemalloc(const struct jemalloc *a, const struct jemalloc *b)
{
    uint64_t table = a->layout.root[ROOT_BT2GCTX];
    return a->heap.anchor == b->heap.anchor || (table && table == b->layout.root[ROOT_BT2GCTX]);
}

/* In a damaged core two modules may overlap, and each of them then has the same jemalloc. */
static void drop_repeats(jemalloc_vec *found)
{
    size_t kept = 0;
    vec_each (jemalloc, found) {
        bool is_new = true;
        for (size_t i = 0; i < kept; i++)
            is_new &= !is_same_jemalloc(&found->at[i], jemalloc);
        if (is_new)
            found->at[kept++] = *jemalloc;
    }
    found->len = kept;
}

void jemalloc_find(const struct heap_scope *scope, jemalloc_vec *found)
{
    const struct mappings *mappings = &scope->target->mappings;
    vec_each (module, &scope->modules->list) {
        struct range data = module_data(module, mappings);
        /* If a core lacks a module's first page, only the file gives the size of its .bss. So the
         * main program is always tried. */
        bool may_hold = data.end - data.start >= MIN_DATA_SIZE || is_named_jemalloc(module);
        if ((!may_hold && !module->is_main) || found->len >= MAX_JEMALLOCS)
            continue;
        struct search search = {.scope = scope, .memory = &scope->target->memory, .module = module};
        search.binary = binary_cache_match(scope->binaries, scope->modules, module, NULL);
        search.data = module_data(module, mappings);
        if (search.data.end - search.data.start >= 8)
            search_module(&search, may_hold, found);
    }
    drop_repeats(found);
}
