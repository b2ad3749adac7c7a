#include "suspects/shards.h"

#include "base/bits.h"
#include "suspects/descent.h"
#include "suspects/entries.h"
#include "suspects/shape.h"

enum {
    /* Shards are joined if all of them have this percentage of what the chain had found. MongoDB
     * keeps its cursors in 16 tables. */
    MIN_OF_ALL_SHARDS = 103,
    /* To give up steps that the descent was sure of takes more. */
    MIN_OF_MISSED_SHARDS = 125,
};

/* Appends the objects of a kind that `top` points to, directly or through what it owns of other
 * kinds. A nearer root may have taken a few of them. */
static void collect_below(const struct tree *tree, uint32_t top, uint32_t kind, u32_vec *found)
{
    const struct graph *graph = tree->graph;
    AUTO_FREE uint64_t *seen = bits_new(graph->count);
    AUTO_VEC u32_vec stack = {0};
    vec_push(&stack, top);
    while (stack.len) {
        uint32_t object = stack.at[--stack.len];
        graph_each_edge (edge, graph, object) {
            uint32_t child = edge_target(*edge);
            bool is_element = kind_of(graph, child) == kind;
            if ((graph->owner[child] == object ||
                 (is_element && edge_strength(*edge) == EDGE_START)) &&
                tree->held[child] && bits_add(seen, child))
                vec_push(is_element ? found : &stack, child);
        }
    }
}

/* Lists the objects of the typed level's kind that lie below the container, if they weigh at least
 * this percentage of that level. */
static u32_vec list_all_shards(const struct tree *tree, const struct level *container,
                               const struct level *typed, uint64_t min_percent)
{
    const struct graph *graph = tree->graph;
    uint32_t kind = kind_of(graph, typed->objects.at[0]);
    u32_vec all = {0};
    if (!runtimes_is_library_type(classes_text(&graph->classes, kind)) && !typed->linkage)
        collect_below(tree, container->objects.at[0], kind, &all);
    if (tree_held_by_all(tree, &all) / min_percent < typed->held / 100)
        vec_free(&all);
    return all;
}

/* Replaces the levels below the container with these elements, and what lies below those. */
static void descend_again(struct chain *chain, const struct tree *tree,
                          const struct level *container, u32_vec elements)
{
    for (; vec_last(&chain->levels) > container; chain->levels.len--)
        alloc_free(vec_last(&chain->levels)->objects.at);
    descent_run(chain, tree, (struct level){.objects = elements}, &elements);
    descent_find_many(chain);
}

/* Returns the first level with a type that follows a level without one, or null. */
static const struct level *typed_after(const struct chain *chain, const struct graph *graph,
                                       const struct level *container)
{
    const struct level *typed = container;
    while (typed <= vec_last(&chain->levels) && !has_known_type(graph, typed->objects.at[0]))
        typed++;
    return typed == container || typed > vec_last(&chain->levels) ? NULL : typed;
}

/* The descent may have gone into one shard alone, or on into one element. The container is then
 * further up: it is the last single object that still has nearly all the weight. */
static bool join_shards_above(struct chain *chain, const struct tree *tree)
{
    const struct level *many = &chain->levels.at[chain->many];
    for (const struct level *container = chain->levels.at; container < many; container++) {
        const struct level *typed = typed_after(chain, tree->graph, container);
        if (!typed || container->objects.len != 1 || container[1].is_outlier ||
            container[1].held / DOMINANT >= container->held / 100)
            continue;
        u32_vec all = list_all_shards(tree, container, typed, MIN_OF_MISSED_SHARDS);
        if (all.len >= MIN_MANY && 2 * tree_held_by_all(tree, &all) > container->held) {
            descend_again(chain, tree, container, all);
            return true;
        }
        vec_free(&all);
    }
    return false;
}

void shards_join(struct chain *chain, const struct tree *tree)
{
    if (join_shards_above(chain, tree))
        return;
    size_t kept = chain->many;
    while (kept && chain->levels.at[kept - 1].objects.len != 1)
        kept--;
    const struct level *container = kept ? &chain->levels.at[kept - 1] : NULL,
                       *typed = kept ? typed_after(chain, tree->graph, container) : NULL;
    if (!typed || 2 * typed->held < chain->levels.at[chain->many].held)
        return;
    u32_vec all = list_all_shards(tree, container, typed, MIN_OF_ALL_SHARDS);
    if (all.len)
        descend_again(chain, tree, container, all);
}
