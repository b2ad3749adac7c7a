#include "graph/roots/find.h"

#include "base/sort.h"
#include "base/spill.h"
#include "base/text.h"
#include "graph/described/described.h"
#include "graph/roots/stacks.h"
#include "graph/roots/variables.h"

/* Pages that cannot be written are left out of a core for good reason. */
static void scan_mapping(struct root_search *search, const struct mapping *mapping)
{
    const struct module *module = modules_find(search->graph->scope->modules, mapping->range.start);
    bool is_file = mapping_is_file(mapping), may_write = mapping->access & MAY_WRITE;
    if (!(mapping->access & MAY_READ) || starts_with(mapping->path, "[v") ||
        mapping->range.start == search->graph->scope->target->vdso || (module && !may_write) ||
        (is_file && !may_write))
        return;
    size_t absent = search->scanner.absent.len;
    uint32_t name =
        is_file ? roots_name(search, STORAGE_OTHER, "[mapping of %s]", path_base(mapping->path))
                : roots_name(search, STORAGE_OTHER, "%s",
                             starts_with(mapping->path, "[anon:") ? mapping->path
                                                                  : "[anonymous memory]");
    roots_scan(search, mapping->range,
               (struct root){.name = name, .thread = NONE, .class = ROOT_MAPPING});
    if ((is_file && module) || !may_write)
        search->scanner.absent.len = absent;
}

/* A collected object owns its native memory, as a variable would. The runtime's own tables point to
 * that memory too, but by longer paths. Any other word in such a heap is likely data. */
static void scan_managed_heaps(struct root_search *search)
{
    struct graph *graph = search->graph;
    graph->managed = runtimes_find_managed_heaps(graph_image(graph));
    vec_each (heap, &graph->managed) {
        struct root model = {.name = roots_name(search, STORAGE_OTHER, "[%s]", heap->name),
                             .thread = NONE,
                             .class = ROOT_VARIABLE};
        size_t first = graph->roots.len;
        const struct mappings *mappings = &graph->scope->target->mappings;
        vec_each (range, &heap->ranges) {
            for (size_t i = vec_rank(&mappings->list, range.end, range->start);
                 i < mappings->list.len && mappings->list.at[i].range.start < range->end; i++) {
                const struct mapping *mapping = &mappings->list.at[i];
                if (mapping->access & MAY_WRITE)
                    roots_scan(search,
                               (struct range){MAX(range->start, mapping->range.start),
                                              MIN(range->end, mapping->range.end)},
                               model);
            }
        }
        for (size_t i = first; i < graph->roots.len; i++)
            if (edge_strength(graph->roots.at[i].edge) != EDGE_START)
                graph->roots.at[i].class = ROOT_MAPPING;
    }
}

static void add_in_flight(struct root_search *search, const u64_vec *addresses)
{
    vec_each (address, addresses) {
        struct slot slot = index_find(&search->graph->index, *address);
        if (slot.object != NONE && slot.start == *address)
            vec_push(&search->graph->roots,
                     {.edge = edge_make(slot.object, EDGE_START),
                      .name = roots_name(search, STORAGE_OTHER, ROOT_IN_FLIGHT),
                      .thread = NONE,
                      .class = ROOT_MAPPING});
    }
}

static void add_pools(struct root_search *search)
{
    const struct inventory *inventory = search->inventory;
    struct graph *graph = search->graph;
    AUTO_VEC u32_vec names = {0};
    for (uint32_t i = 0; i < inventory->pool_names.entries.len; i++) {
        vec_push(&names, roots_name(search, STORAGE_OTHER, "[%s]",
                                    (const char *)intern_get(&inventory->pool_names, i)));
        vec_at(&graph->root_names.list, *vec_last(&names)).is_pool = true;
    }
    vec_each (block, &inventory->pool_blocks) {
        uint32_t object = index_find(&graph->index, block->address).object;
        if (object != NONE)
            vec_push(&graph->roots, {.edge = edge_make(object, EDGE_START),
                                     .name = vec_at(&names, block->pool),
                                     .thread = NONE,
                                     .class = ROOT_VARIABLE});
    }
}

static void scan_likely_freed(struct root_search *search)
{
    search->scanner.strongest = EDGE_DOUBTFUL;
    vec_each (words, &search->inventory->likely_freed)
        roots_scan(search, *words,
                   (struct root){.name = roots_name(search, STORAGE_OTHER, "[a dead object]"),
                                 .thread = NONE,
                                 .class = ROOT_DOUBTFUL});
    search->scanner.strongest = EDGE_START;
}

static void add_kept_by_kernel(struct root_search *search, const u64_vec *words, const char *name)
{
    vec_each (word, words) {
        struct scanner *scanner = &search->scanner;
        scanner->edges.len = scanner->places.len = 0;
        scan_words(scanner, 0, word, 1, NONE);
        vec_each (edge, &scanner->edges)
            vec_push(&search->graph->roots, {.edge = *edge,
                                             .name = roots_name(search, STORAGE_OTHER, "%s", name),
                                             .thread = NONE,
                                             .class = ROOT_MAPPING});
    }
}

u64_vec roots_find(struct graph *graph, const heap_vec *heaps, const struct inventory *inventory,
                   struct typed_roots *typed)
{
    struct root_search search = {
        .graph = graph, .heaps = heaps, .inventory = inventory, .typed = typed};
    /* Growing and sorting the roots takes three times their size, and they may have half of the
     * room. */
    uint64_t available = spill_room();
    search.max_roots = MIN(available / (6 * sizeof(struct root)), MAX_OBJECTS);
    scanner_open(&search.scanner, &graph->index, graph->memory, &graph->runtimes);
    search.scanner.keeps_places = true;

    variables_scan_thread_local(&search);
    roots_settle(&search);
    stacks_scan(&search);
    add_in_flight(&search, &inventory->in_flight);
    add_pools(&search);
    scan_likely_freed(&search);
    add_kept_by_kernel(&search, &graph->scope->target->in_kernel.of_epoll, "[kept by epoll]");
    add_kept_by_kernel(&search, &graph->scope->target->in_kernel.of_timers, "[kept by a timer]");
    vec_append(&search.newly_taken, inventory->claimed.at, inventory->claimed.len);
    roots_settle(&search);
    variables_scan_global(&search);
    roots_settle(&search);
    scan_managed_heaps(&search);
    roots_settle(&search);
    vec_each (mapping, &graph->scope->target->mappings.list)
        scan_mapping(&search, mapping);

    if (graph->described)
        described_add_roots(graph);
    roots_order(&graph->roots, &graph->root_names);
    vec_each (absent, &search.scanner.absent)
        vec_push(&graph->absent_roots, *absent);
    scanner_close(&search.scanner);
    vec_free(&search.taken);
    vec_free(&search.newly_taken);
    sort_unique(&search.taken_objects);
    return search.taken_objects;
}
