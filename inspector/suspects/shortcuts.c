#include "suspects/shortcuts.h"

#include "graph/owners.h"

enum {
    /* A pointer into a block is taken to point at a struct that has the fields in so many bytes. */
    MAX_STRUCT_SIZE = 1024,
    MIN_POOL_BLOCK = 2048,
    MAX_ROOTS_TRIED = 4096,
};

static bool is_global(const struct graph *graph, const struct root *root)
{
    return root && root->class == ROOT_VARIABLE &&
           vec_at(&graph->root_names.list, root->name).storage == STORAGE_GLOBAL;
}

/* Returns a new set of the objects that a global owns, directly or not. */
static uint64_t *find_owned_by_globals(const struct tree *tree)
{
    const struct graph *graph = tree->graph;
    uint64_t *set = bits_new(graph->count);
    vec_each (root, &graph->roots)
        if (is_global(graph, root) && graph_root_of(graph, edge_target(root->edge)) == root)
            bits_add(set, edge_target(root->edge));
    tree_add_descendants(tree, set, NULL);
    return set;
}

/* Returns the first object of the set that the source points to, or NONE. */
static uint32_t find_target(const struct graph *graph, uint32_t source, const uint64_t *set)
{
    graph_each_edge (edge, graph, source)
        if (edge_strength(*edge) != EDGE_DOUBTFUL && bits_has(set, edge_target(*edge)))
            return edge_target(*edge);
    return NONE;
}

/* The source may point to the structure itself, or to its header, which the structure has come to
 * own. Returns false if it does neither. */
static bool take_over(struct graph *graph, uint32_t source, const uint64_t *is_top,
                      const uint64_t *is_of_global)
{
    graph_each_edge (edge, graph, source) {
        uint32_t target = edge_target(*edge);
        if (edge_strength(*edge) == EDGE_DOUBTFUL || bits_has(is_of_global, target))
            continue;
        uint32_t first = bits_has(is_top, target) ? target : find_target(graph, target, is_top);
        if (first == NONE)
            continue;
        owners_change(graph, target, source);
        if (first != target)
            owners_change(graph, first, target);
        return true;
    }
    return false;
}

static bool yield_to_global(struct tree *tree, const struct chain *chain)
{
    struct graph *graph = tree->graph;
    const struct level *top = &vec_at(&chain->levels, 0);
    const struct root *root = graph_root_of(graph, top->objects.at[0]);
    bool is_of_a_thread = root->thread != NONE && root->class != ROOT_LOCAL;
    if (!is_of_a_thread || top->entries > 1 ||
        graph_type_info(graph, top->objects.at[0])->evidence == EVIDENCE_CONTAINER)
        return false;
    AUTO_FREE uint64_t *is_of_global = find_owned_by_globals(tree),
                       *is_top = bits_new(graph->count);
    vec_each (object, &top->objects)
        bits_add(is_top, *object);
    for (uint32_t i = 0; i < graph->reached; i++)
        if (bits_has(is_of_global, graph->order[i]) &&
            take_over(graph, graph->order[i], is_top, is_of_global))
            return true;
    return false;
}

/* Returns the deepest level of one object that a field of the struct at this address points to, or
 * 0. */
static size_t find_level_in_struct(const struct graph *graph, const struct chain *chain,
                                   uint64_t address, uint64_t end)
{
    uint64_t words[MAX_STRUCT_SIZE / WORD];
    size_t count = MIN(end - address, sizeof words) / WORD;
    if (address % WORD || !memory_read(graph->memory, address, words, count * WORD))
        return 0;
    for (size_t i = chain->many; i-- > 1;) {
        const struct level *level = &chain->levels.at[i];
        uint64_t start = address_of_object(graph, level->objects.at[0]);
        for (size_t word = 0; level->objects.len == 1 && word < count; word++)
            if (words[word] == start)
                return i;
    }
    return 0;
}

static bool owns(const struct graph *graph, uint32_t owner, uint32_t object)
{
    while (object < graph->count && object != owner)
        object = graph->owner[object];
    return object == owner;
}

static bool has_edge(const struct graph *graph, uint32_t source, uint32_t target)
{
    graph_each_edge (edge, graph, source)
        if (edge_target(*edge) == target)
            return true;
    return false;
}

static bool yield_to_struct_in_block(struct tree *tree, const struct chain *chain)
{
    struct graph *graph = tree->graph;
    const struct root *best = NULL;
    size_t deepest = 0, tried = 0;
    vec_each (root, &graph->roots) {
        uint32_t block = edge_target(root->edge);
        if (edge_strength(root->edge) != EDGE_INTERIOR || !is_global(graph, root) ||
            vec_at(&graph->root_names.list, root->name).is_address ||
            has_known_type(graph, block) || graph_size(graph, block) < MIN_POOL_BLOCK ||
            tried++ >= MAX_ROOTS_TRIED)
            continue;
        size_t level =
            find_level_in_struct(graph, chain, memory_pointer(graph->memory, root->address),
                                 index_range(&graph->index, block).end);
        uint32_t object = chain->levels.at[level].objects.at[0];
        if (level > deepest && has_edge(graph, block, object) && !owns(graph, object, block)) {
            best = root;
            deepest = level;
        }
    }
    if (!best)
        return false;
    uint32_t block = edge_target(best->edge), object = chain->levels.at[deepest].objects.at[0];
    if (graph->owner[object] == block && graph_root_of(graph, block) == best)
        return false;
    owners_change(graph, block, graph->count + (uint32_t)(best - graph->roots.at));
    owners_change(graph, object, block);
    return true;
}

bool shortcuts_settle(struct tree *tree, const struct chain *chain)
{
    return chain->root_name != NONE &&
           (yield_to_struct_in_block(tree, chain) || yield_to_global(tree, chain));
}
