#include "suspects/chain.h"

#include "base/bits.h"
#include "suspects/descent.h"
#include "suspects/entries.h"
#include "suspects/shape.h"
#include "suspects/shards.h"

bool chain_follow(struct chain *chain, const struct tree *tree)
{
    const struct graph *graph = tree->graph;
    *chain = (struct chain){0};
    if (!tree->bytes)
        return false;
    for (uint32_t name = 0; name < graph->root_names.list.len; name++)
        if (tree->held_by_root[name] > tree->held_by_root[chain->root_name])
            chain->root_name = name;
    AUTO_VEC u32_vec children = {0};
    vec_each (root, &graph->roots) {
        uint32_t object = edge_target(root->edge);
        if (root->name == chain->root_name && graph_root_of(graph, object) == root &&
            tree->held[object])
            vec_push(&children, object);
    }
    if (children.len)
        descent_run(chain, tree, entries_choose(tree, &children, 0), &children);
    descent_find_many(chain);
    shards_join(chain, tree);
    return chain->levels.len;
}

void chain_of_kind(struct chain *chain, const struct tree *tree, uint32_t kind)
{
    const struct graph *graph = tree->graph;
    *chain = (struct chain){.root_name = NONE};
    struct level level = {0};
    for (uint32_t i = 0; i < graph->reached; i++)
        if (kind_of(graph, graph->order[i]) == kind && tree->held[graph->order[i]])
            vec_push(&level.objects, graph->order[i]);
    if (level.objects.len)
        descent_run(chain, tree, level, &level.objects);
}

bool chain_of_heaviest_kind(struct chain *chain, const struct tree *tree)
{
    const u32_vec reachable = {tree->graph->order, tree->graph->reached, tree->graph->reached};
    chain_of_kind(chain, tree, entries_heaviest_kind(tree, &reachable));
    return chain->levels.len;
}

void chain_free(struct chain *chain)
{
    vec_each (level, &chain->levels)
        vec_free(&level->objects);
    vec_free(&chain->levels);
}

const struct level *chain_outliers(const struct chain *chain)
{
    for (size_t i = chain->levels.len; i--;)
        if (chain->levels.at[i].is_outlier && !chain->levels.at[i].is_block)
            return &chain->levels.at[i];
    return NULL;
}

size_t chain_end_of_elements(const struct chain *chain)
{
    size_t count = vec_at(&chain->levels, chain->many).objects.len, end = chain->many + 1;
    while (end < chain->levels.len && 4 * chain->levels.at[end].objects.len >= 3 * count &&
           3 * chain->levels.at[end].objects.len <= 4 * count)
        end++;
    return end;
}

const struct level *chain_top_of_contents(const struct chain *chain)
{
    const struct level *many = &vec_at(&chain->levels, chain->many);
    return many->is_in_array && chain->many ? many - 1 : many;
}

uint64_t *chain_contents(const struct chain *chain, const struct tree *tree)
{
    const struct graph *graph = tree->graph;
    const struct level *top = chain_top_of_contents(chain);
    uint64_t *contents = bits_new(graph->count);
    for (const struct level *level = top; level <= vec_last(&chain->levels); level++)
        bits_add_all(contents, level->objects.at, level->objects.len);
    /* An outlier in a list owns the nodes after it, which are not its contents. */
    AUTO_FREE uint64_t *peers = top->is_outlier ? bits_new(graph->count) : NULL;
    if (peers)
        vec_each (object, &top[-1].objects)
            bits_add(peers, *object);
    tree_add_descendants(tree, contents, peers);
    return contents;
}
