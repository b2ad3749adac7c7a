#include "view/call_tree.h"

#include <math.h>

struct builder {
    const struct names *names;
    struct stacks stacks;
    uint32_t *rank; /* of each name, in alphabetical order */
    u32_vec order;  /* of the stacks */
};

static int by_text(const void *left, const void *right, void *names)
{
    return strcmp(names_text(names, *(const uint32_t *)left),
                  names_text(names, *(const uint32_t *)right));
}

static size_t shared_depth(struct stack a, struct stack b)
{
    size_t depth = 0;
    while (depth < MIN(a.len, b.len) && a.at[a.len - 1 - depth] == b.at[b.len - 1 - depth])
        depth++;
    return depth;
}

static int by_path(const void *left, const void *right, void *context)
{
    const struct builder *builder = context;
    struct stack a = stacks_get(&builder->stacks, *(const uint32_t *)left);
    struct stack b = stacks_get(&builder->stacks, *(const uint32_t *)right);
    size_t depth = shared_depth(a, b);
    if (depth == a.len || depth == b.len)
        return COMPARE(b.len, a.len);
    return COMPARE(builder->rank[a.at[a.len - 1 - depth]], builder->rank[b.at[b.len - 1 - depth]]);
}

static void sort_stacks(struct builder *builder)
{
    size_t count = names_count(builder->names);
    AUTO_FREE uint32_t *ids = alloc_zeroed(count, sizeof *ids);
    for (uint32_t id = 0; id < count; id++)
        ids[id] = id;
    qsort_r(ids, count, sizeof *ids, by_text, (void *)builder->names);
    builder->rank = alloc_zeroed(count, sizeof *builder->rank);
    for (uint32_t i = 0; i < count; i++)
        builder->rank[ids[i]] = i;
    vec_reserve(&builder->order, builder->stacks.tallies.len);
    for (uint32_t i = 0; i < builder->stacks.tallies.len; i++)
        vec_push(&builder->order, i);
    qsort_r(builder->order.at, builder->order.len, sizeof(uint32_t), by_path, builder);
}

/* Makes the nodes in one pass over the sorted stacks, and returns false if there are too many.
 * `path` holds the nodes that are still open. An open node holds the running sums from when it was
 * opened, and gets its own figures by subtraction when it closes. A node that closes too narrow can
 * be dropped from the end of the list, because its descendants are narrower and have gone already.
 */
static bool lay_out(const struct builder *builder, struct call_tree *tree, size_t max_nodes)
{
    uint32_t path[MAX_DEPTH + 1] = {0};
    struct tree_node passed = {0}; /* the running sums */
    struct stack previous = {0};
    size_t open = 0;
    tree->nodes.len = tree->depth = 0;
    vec_push(&tree->nodes, {.name = NONE});
    for (size_t i = 0; i <= builder->order.len; i++) {
        struct stack stack = i < builder->order.len
                                 ? stacks_get(&builder->stacks, builder->order.at[i])
                                 : (struct stack){0};
        for (size_t shared = shared_depth(previous, stack); open > shared; open--) {
            struct tree_node *node = &tree->nodes.at[path[open]];
            node->width = passed.start - node->start;
            node->value = passed.value - node->value;
            node->before = passed.before - node->before;
            node->variance = fmax(passed.variance - node->variance, 0);
            if (node->width < MAX(tree->narrowest, 1))
                tree->nodes.len--;
            else
                tree->depth = MAX(tree->depth, node->depth);
        }
        if (tree->nodes.len > max_nodes + MAX_DEPTH)
            return false;
        for (; open < MIN(stack.len, MAX_DEPTH); open++) {
            path[open + 1] = (uint32_t)tree->nodes.len;
            vec_push(&tree->nodes, {stack.at[stack.len - 1 - open], (uint32_t)open + 1,
                                    passed.start, 0, passed.value, passed.before, passed.variance});
        }
        const struct tally *tally =
            stack.len ? &builder->stacks.tallies.at[builder->order.at[i]] : &(struct tally){0};
        passed.start += (uint64_t)MAX(llabs(tally->before), llabs(tally->before + tally->value));
        passed.value += tally->value;
        passed.before += tally->before;
        passed.variance += tally->variance;
        previous = stack;
    }
    tree->nodes.at[0] =
        (struct tree_node){NONE, 0, 0, passed.start, passed.value, passed.before, passed.variance};
    return true;
}

static struct tally *sum_by_name(const struct builder *builder)
{
    struct tally *totals = alloc_zeroed(names_count(builder->names), sizeof *totals);
    AUTO_FREE size_t *last_stack = alloc_zeroed(names_count(builder->names), sizeof *last_stack);
    for (size_t i = 0; i < builder->stacks.tallies.len; i++) {
        struct stack stack = stacks_get(&builder->stacks, i);
        for (const uint32_t *name = stack.at; name < stack.at + stack.len; name++) {
            if (last_stack[*name] == i + 1)
                continue;
            last_stack[*name] = i + 1;
            totals[*name].value += builder->stacks.tallies.at[i].value;
            totals[*name].before += builder->stacks.tallies.at[i].before;
        }
    }
    return totals;
}

void call_tree_free(struct call_tree *tree)
{
    vec_free(&tree->nodes);
    alloc_free(tree->totals);
}

void call_tree_build(struct call_tree *tree, struct names *names, size_t max_nodes)
{
    struct builder builder = {.names = names};
    *tree = (struct call_tree){0};
    stacks_group(&builder.stacks, names, NULL);
    sort_stacks(&builder);
    while (!lay_out(&builder, tree, max_nodes))
        tree->narrowest = tree->narrowest + tree->narrowest / 2 + 8;
    for (size_t i = 0; i < builder.stacks.tallies.len; i++)
        tree->cut_stacks += stacks_get(&builder.stacks, i).len > MAX_DEPTH;
    if (tree->narrowest || tree->cut_stacks)
        tree->totals = sum_by_name(&builder);
    stacks_free(&builder.stacks);
    alloc_free(builder.rank);
    vec_free(&builder.order);
}
