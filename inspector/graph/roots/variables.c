#include "graph/roots/variables.h"

#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "runtime/image.h"
#include "symbolize/module_notes.h"
#include "unwind/names/demangle.h"

/* Without symbols, this many close pointers to objects of one size are taken for an array. */
enum { MIN_ARRAY_LEN = 16, MAX_GAP = 512 };
/* So are this many very close pointers, whatever they lead to. No struct has so many. */
enum { MIN_MIXED_ARRAY_LEN = 256, MAX_MIXED_GAP = 128 };
/* Beyond this many other words, those of a page share a name. */
enum { MAX_SINGLE_WORDS = 1024 };
/* This bounds the scan where a damaged core claims huge TLS for many threads. */
#define MAX_TLS_IN_ALL (1ULL << 34)

/* The words of one module that are roots. Threads have theirs at the same offsets. */
struct words {
    struct module *module;
    bool is_thread_local;
    size_t first_root;
    u64_vec offsets; /* beside the roots from that one on */
};

/* A new string. Compilers number a function's static variables, and the parts of a split one. */
static char *variable_name(const char *symbol)
{
    char *name = demangle(symbol);
    for (char *dot;
         (dot = strrchr(name, '.')) && dot > name && !dot[1 + strspn(dot + 1, "0123456789")];)
        *dot = '\0';
    runtimes_shorten_variable_name(name);
    return name;
}

static enum root_storage storage_of(const struct words *words)
{
    return words->is_thread_local ? STORAGE_THREAD_LOCAL : STORAGE_GLOBAL;
}

static void name_by_symbols(struct root_search *search, const struct words *words,
                            const u64_vec *offsets, uint32_t *names)
{
    struct binary *binary = roots_binary(search, words->module);
    AUTO_FREE struct symbol *symbols = alloc_zeroed(offsets->len, sizeof *symbols);
    for (unsigned table_kind = 0; binary && table_kind < SYMTAB_KINDS; table_kind++) {
        struct symtab table = binary_symtab(binary, table_kind);
        symtab_lookup(&table, 1U << (words->is_thread_local ? STT_TLS : STT_OBJECT), offsets->at,
                      offsets->len, symbols);
    }
    for (size_t i = 0; i < offsets->len; i++) {
        if (!symbols[i].name || (i && symbols[i].name == symbols[i - 1].name)) {
            names[i] = symbols[i].name ? names[i - 1] : NONE;
            continue;
        }
        AUTO_FREE char *name = variable_name(symbols[i].name);
        names[i] = roots_name(search, storage_of(words), "%s", name);
    }
}

static uint32_t name_by_offset(struct root_search *search, const struct words *words,
                               uint64_t offset)
{
    uint32_t name = roots_name(search, storage_of(words), "%s+0x%llx",
                               path_base(words->module->path), (unsigned long long)offset);
    vec_at(&search->graph->root_names.list, name).is_address = true;
    return name;
}

static void name_mixed_arrays(struct root_search *search, const struct words *words,
                              const u64_vec *offsets, uint32_t *names)
{
    for (size_t first = 0, end; first < offsets->len; first = end) {
        for (end = first + 1; end < offsets->len && names[first] == NONE && names[end] == NONE &&
                              offsets->at[end] - offsets->at[end - 1] <= MAX_MIXED_GAP;)
            end++;
        uint32_t array = end - first >= MIN_MIXED_ARRAY_LEN
                             ? name_by_offset(search, words, offsets->at[first])
                             : NONE;
        for (size_t i = first; array != NONE && i < end; i++)
            names[i] = array;
    }
}

static void name_the_rest(struct root_search *search, const struct words *words,
                          const u64_vec *offsets, const uint32_t *classes, uint32_t *names)
{
    size_t singles = 0;
    for (size_t first = 0, end; first < offsets->len; first = end) {
        for (end = first + 1; end < offsets->len && names[first] == NONE && names[end] == NONE &&
                              classes[end] == classes[first] &&
                              offsets->at[end] - offsets->at[end - 1] <= MAX_GAP;)
            end++;
        uint32_t array =
            end - first >= MIN_ARRAY_LEN ? name_by_offset(search, words, offsets->at[first]) : NONE;
        for (size_t i = first; array != NONE && i < end; i++)
            names[i] = array;
        singles += names[first] == NONE ? end - first : 0;
    }
    for (size_t i = 0; i < offsets->len; i++)
        if (names[i] == NONE)
            names[i] = name_by_offset(
                search, words, align_down(offsets->at[i], singles > MAX_SINGLE_WORDS ? PAGE : 1));
}

/* Moves the pieces of a variable to their addresses in the process, and returns the piece that has
 * the root. */
static struct range place_pieces(piece_vec *pieces, uint64_t origin, uint64_t size, uint64_t root)
{
    struct range found = {0};
    vec_each (piece, pieces) {
        piece->address += origin;
        struct range range = {piece->address, piece->address + (piece->size ? piece->size : size)};
        found = range_has(range, root) ? range : found;
    }
    return found;
}

static void type_words(struct root_search *search, const struct words *words,
                       const struct root *roots)
{
    struct debug_info *info = image_dwarf(search->graph->scope, words->module);
    AUTO_VEC piece_vec pieces = {0};
    CLEANUP(map_free) struct map seen = {0};
    struct range done = {0};
    for (size_t i = 0; info && i < words->offsets.len; i++) {
        uint64_t offset = words->offsets.at[i];
        const struct type *type = range_has(done, roots[i].address)
                                      ? NULL
                                      : type_of_variable(search->graph->types, info, offset,
                                                         words->is_thread_local, &pieces);
        if (!type)
            continue;
        done = place_pieces(&pieces, roots[i].address - offset, type->size, roots[i].address);
        if (map_add(&seen, vec_at(&pieces, 0).address))
            typed_roots_add(search->typed, (struct typed_root){.type = type, .name = roots[i].name},
                            &pieces);
    }
}

static void name_words(struct root_search *search, struct words *words)
{
    if (!words->offsets.len)
        return;
    struct root *roots = &vec_at(&search->graph->roots, words->first_root);
    AUTO_VEC u64_vec offsets = {0};
    vec_append(&offsets, words->offsets.at, words->offsets.len);
    sort_unique(&offsets);
    AUTO_FREE uint32_t *names = alloc_zeroed(offsets.len, sizeof *names);
    AUTO_FREE uint32_t *classes = alloc_zeroed(offsets.len, sizeof *classes);
    for (size_t i = 0; i < words->offsets.len; i++)
        classes[lower_bound(offsets.at, offsets.len, words->offsets.at[i])] =
            search->graph->class_of[edge_target(roots[i].edge)];
    name_by_symbols(search, words, &offsets, names);
    name_mixed_arrays(search, words, &offsets, names);
    name_the_rest(search, words, &offsets, classes, names);
    for (size_t i = 0; i < words->offsets.len; i++)
        roots[i].name = names[lower_bound(offsets.at, offsets.len, words->offsets.at[i])];
    type_words(search, words, roots);
    vec_free(&words->offsets);
}

static bool is_an_allocators_key(const struct root_search *search, const struct root *root)
{
    uint64_t next = memory_pointer(search->graph->memory, root->address + WORD);
    return map_get(&search->inventory->after_keys, next) != NONE;
}

/* A key whose entry is half written lacks the word after it, but is still aligned like a key. */
static bool may_be_an_allocators_key(const struct root_search *search, const struct root *root)
{
    uint64_t alignment = search->inventory->key_alignment;
    return alignment && memory_pointer(search->graph->memory, root->address) % alignment == 0;
}

static void scan_block(struct root_search *search, struct words *words, struct range range,
                       uint64_t origin, uint32_t thread)
{
    root_vec *roots = &search->graph->roots;
    size_t kept = roots->len;
    roots_scan(search, range, (struct root){.thread = thread, .class = ROOT_VARIABLE});
    for (size_t i = kept; i < roots->len; i++) {
        struct root root = roots->at[i];
        if (words->is_thread_local && is_an_allocators_key(search, &root))
            continue;
        if (image_only_borrows(words->module))
            root.class = edge_strength(root.edge) == EDGE_START ? ROOT_LIBRARY : ROOT_STACK;
        if (words->is_thread_local && may_be_an_allocators_key(search, &root))
            root.class = ROOT_MAPPING;
        vec_push(&words->offsets, root.address - origin);
        roots->at[kept++] = root;
    }
    roots->len = kept;
}

/* A block that overlaps a free slot, or runs over the end of a live one, is stale or damaged. */
static bool is_sound_block(const struct graph *graph, struct range block)
{
    struct slot slot = index_find(&graph->index, block.start);
    return mappings_find(&graph->scope->target->mappings, block.start) &&
           (!slot.size || (slot.object != NONE && block.end <= slot.start + slot.size));
}

static void scan_tls_of_module(struct root_search *search, struct module *module, uint64_t size,
                               const tls_block_vec *blocks)
{
    struct graph *graph = search->graph;
    AUTO_VEC root_vec on_the_heap = {0};
    struct words words = {module, true, graph->roots.len, {0}};
    for (uint32_t thread = 0; thread < blocks->len; thread++) {
        struct range block = {blocks->at[thread].address, blocks->at[thread].address + size};
        if (!is_sound_block(graph, block))
            continue;
        scan_block(search, &words, block, block.start, thread);
        uint32_t object = index_find(&graph->index, block.start).object;
        if (object != NONE && blocks->at[thread].is_dynamic)
            vec_push(
                &on_the_heap,
                {.edge = edge_make(object, EDGE_START), .thread = thread, .class = ROOT_VARIABLE});
    }
    name_words(search, &words);
    vec_each (root, &on_the_heap) {
        root->name =
            roots_name(search, STORAGE_THREAD_LOCAL, "variables of %s", path_base(module->path));
        vec_push(&graph->roots, *root);
        vec_push(&search->taken_objects, edge_target(root->edge));
    }
}

void variables_scan_thread_local(struct root_search *search)
{
    const struct graph *graph = search->graph;
    uint64_t budget = MAX_TLS_IN_ALL;
    vec_each (module, &graph->scope->modules->list) {
        uint64_t size = module->has_header ? module->header.tls.end - module->header.tls.start : 0;
        if (!size || size >= budget)
            continue;
        AUTO_VEC tls_block_vec blocks = {0};
        size_t threads = MIN(graph->scope->target->threads.len, budget / (size + PAGE));
        graph->runtimes.threads->list_tls_blocks(graph_image(graph), module, threads, &blocks);
        budget -= blocks.len * (size + PAGE);
        scan_tls_of_module(search, module, size, &blocks);
    }
}

void variables_scan_global(struct root_search *search)
{
    const struct heap_scope *scope = search->graph->scope;
    vec_each (module, &scope->modules->list) {
        if (!module->has_header)
            binary_cache_match(scope->binaries, scope->modules, module, NULL);
        struct words words = {module, false, search->graph->roots.len, {0}};
        uint64_t origin = module->has_header ? module->bias : module->range.start;
        for (size_t i = 0; module->has_header && i < module->header.segment_count; i++) {
            struct range range = module->header.segments[i].range;
            if (module->header.segments[i].access & MAY_WRITE)
                scan_block(search, &words, (struct range){origin + range.start, origin + range.end},
                           origin, NONE);
        }
        if (!module->has_header)
            scan_block(search, &words, module_data(module, &scope->target->mappings), origin, NONE);
        name_words(search, &words);
    }
}
