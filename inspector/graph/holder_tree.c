#include "graph/holder_tree.h"

#include "base/sort.h"

/* This bounds the size of a page. */
enum { MAX_NODES = 4000 };

uint64_t *holder_tree_examples(const struct paths *paths)
{
    const struct graph *graph = paths->graph;
    uint64_t *examples = alloc_zeroed(paths->nodes.len, sizeof *examples);
    AUTO_FREE uint64_t *passed = alloc_zeroed(paths->nodes.len, sizeof *passed);
    AUTO_FREE bool *is_settled = alloc_zeroed(paths->nodes.len, sizeof *is_settled);
    /* Until the end, an example is the number of its object, plus one. */
    for (uint32_t first = 0, end; first < graph->count; first = end) {
        end = paths_end_of_run(paths, first);
        uint32_t node = paths->of_object[first];
        uint64_t size = graph_size(graph, first), half = paths->nodes.at[node].own.bytes / 2,
                 below_half = (half - MIN(half, passed[node])) / MAX(size, 1);
        bool is_whole = !graph_is_inside(graph, first);
        passed[node] += (end - first) * size;
        if (is_settled[node] || (examples[node] && !is_whole))
            continue;
        examples[node] = first + 1 + (is_whole ? MIN(below_half, end - first - 1) : 0);
        is_settled[node] = is_whole && passed[node] > half;
    }
    for (size_t i = 0; i < paths->nodes.len; i++)
        if (examples[i])
            examples[i] = index_range(&graph->index, (uint32_t)examples[i] - 1).start;
    return examples;
}

struct entry {
    uint64_t parent; /* NONE for a top */
    uint32_t node;
    uint64_t bytes;
};

struct builder {
    struct holder_tree *tree;
    const struct paths *paths;
    const struct dominators *dominators;
    const uint64_t *examples;
    VEC(struct entry) entries;
};

/* A parent has a lower number than its child, so it comes first even if it holds no more. */
static int by_bytes(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->node, b->node);
}

static int by_parent(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->parent != b->parent ? COMPARE(a->parent, b->parent) : by_bytes(left, right);
}

static void list_entries(struct builder *self, const regex_t *focus)
{
    const struct paths *paths = self->paths;
    AUTO_FREE bool *is_listed = alloc_zeroed(paths->nodes.len, sizeof *is_listed);
    for (uint32_t i = 0; i < paths->nodes.len; i++) {
        const struct path_node *node = &paths->nodes.at[i];
        if (!node->held.objects)
            continue;
        bool is_below = node->parent != NONE && is_listed[node->parent];
        AUTO_FREE char *name = focus && !is_below ? paths_name(paths, i) : NULL;
        is_listed[i] = !name || !regexec(focus, name, 0, NULL, 0);
        if (is_listed[i])
            vec_push(&self->entries, {is_below ? node->parent : NONE, i, node->held.bytes});
    }
}

static void add_children(struct builder *self, uint64_t parent, uint32_t depth)
{
    for (size_t i = parent ? vec_rank(&self->entries, parent, parent - 1) : 0;
         i < self->entries.len && self->entries.at[i].parent == parent; i++) {
        uint32_t index = self->entries.at[i].node;
        const struct path_node *node = &self->paths->nodes.at[index];
        char *name = depth ? paths_name(self->paths, index) : paths_join(self->paths, index, 0);
        vec_push(&self->tree->nodes,
                 {intern_take(&self->tree->strings, name), depth, node->own.objects - node->inside,
                  node->own.bytes, node->held.bytes, self->dominators->released[index],
                  self->examples[index]});
        add_children(self, index, depth + 1);
    }
}

void holder_tree_build(struct holder_tree *tree, const struct paths *paths,
                       const struct dominators *dominators, const uint64_t *examples,
                       const regex_t *focus)
{
    struct builder self = {tree, paths, dominators, examples, {0}};
    list_entries(&self, focus);
    *tree = (struct holder_tree){0};
    if (!self.entries.at)
        return;
    vec_sort(&self.entries, by_bytes);
    tree->left_out = self.entries.len - MIN(self.entries.len, MAX_NODES);
    self.entries.len -= tree->left_out;
    vec_sort(&self.entries, by_parent);
    add_children(&self, NONE, 0);
    vec_free(&self.entries);
}
