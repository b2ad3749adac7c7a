#include "suspects/suspects.h"

#include "suspects/accumulation.h"
#include "suspects/anchor.h"
#include "suspects/describe.h"
#include "suspects/rivals.h"

enum {
    MAX_SUSPECTS = 3,
    /* A chain that accounts for little may have hidden the next, so a few more are followed. */
    MAX_CHAINS = 5,
    MAX_CORRECTIONS = 4,
    /* A root is followed if it has this percentage of the heap. */
    MIN_SHARE = 8,
    /* Zeros are most likely untouched. But where they are all that there is, and the core cannot
     * tell, they may be what the user is looking for. */
    MIN_TOUCHED_PROCESS = 8 << 20,
    ZEROS_FACTOR = 8,
    /* An object of this size with this many pointers is a table, whatever else it is. */
    MIN_TABLE_SIZE = 1024,
    MIN_TABLE_POINTERS = 64,
};

/* Without this a table would go by its size, and a diff would see it vanish each time that it grew.
 */
static void name_tables(struct graph *graph)
{
    uint32_t table = 0;
    for (uint32_t object = 0; object < graph->count; object++) {
        if (graph->first_edge[object + 1] - graph->first_edge[object] < MIN_TABLE_POINTERS)
            continue;
        const struct object_class *class = graph_class(graph, object);
        uint32_t owned = 0;
        graph_each_edge (edge, graph, object)
            owned += graph->owner[edge_target(*edge)] == object;
        if (class->size < MIN_TABLE_SIZE || graph_type_info(graph, object)->name ||
            owned < MIN_TABLE_POINTERS)
            continue;
        struct type_info named = *graph_type_info(graph, object);
        named.shown = classes_name(&graph->classes, "table");
        uint32_t type_info =
            class->type_info || !table ? classes_add_type_info(&graph->classes, named) : table;
        table = class->type_info ? table : type_info;
        graph->class_of[object] =
            classes_change(&graph->classes, graph->class_of[object], type_info, class->label);
    }
}

static const char *find_site(const struct graph *graph, struct origins *origins,
                             const uint64_t *contents, uint64_t bytes, struct intern *strings)
{
    CLEANUP(map_free) struct map index = {0};
    AUTO_VEC VEC(double) sums = {0};
    vec_each (origin, &origins->list) {
        if (!bits_has(contents, origin->object))
            continue;
        uint32_t site = origins_stack_from_site(origins, origin->sample).at[0],
                 *at = map_at(&index, site);
        if (*at == NONE) {
            *at = (uint32_t)sums.len;
            vec_push(&sums, 0);
        }
        vec_at(&sums, *at) += origin->weight * (double)graph_size(graph, (uint32_t)origin->object);
        if (sums.at[*at] > (double)bytes / 2)
            return intern_copy(strings, names_text(&origins->names, site));
    }
    return NULL;
}

static void note_untouched(struct tree *tree, struct suspects *suspects)
{
    struct graph *graph = tree->graph;
    suspects->untouched_bytes = tree->untouched_bytes;
    if (tree->most_untouched == NONE)
        return;
    suspects->untouched_anchor = anchor_of_object(graph, tree->most_untouched, &suspects->strings);
    const struct target *target = graph->scope->target;
    suspects->weighs_by_size = !target->is_live && !target->has_holes &&
                               suspects->process_bytes < MIN_TOUCHED_PROCESS &&
                               tree->untouched_bytes > ZEROS_FACTOR * suspects->process_bytes;
    if (suspects->weighs_by_size) {
        suspects->process_bytes += tree->untouched_bytes;
        tree_close(tree);
        tree_open(tree, graph, false);
    }
}

/* Returns false if no root has enough weight left. */
static bool follow_and_correct(struct tree *tree, uint64_t min_bytes, struct chain *chain)
{
    for (int corrections = 0;; corrections++) {
        uint64_t most = 0;
        for (size_t name = 0; name < tree->graph->root_names.list.len; name++)
            most = MAX(most, tree->held_by_root[name]);
        if (most < min_bytes || !chain_follow(chain, tree))
            return false;
        if (corrections == MAX_CORRECTIONS || !rivals_settle(tree, chain))
            return true;
        chain_free(chain);
    }
}

/* A pool's own records say more of its blocks than their shapes could. Returns whether any is one.
 */
static bool leave_out_pools(struct tree *tree)
{
    const struct graph *graph = tree->graph;
    bool has_any = false;
    vec_each (root, &graph->roots)
        if (vec_at(&graph->root_names.list, root->name).is_pool)
            has_any |= bits_add(tree->is_explained, edge_target(root->edge));
    return has_any;
}

struct search {
    struct tree tree;
    const struct suspects_request *request;
    struct suspects *suspects; /* Null if only the owners are to be corrected. */
    uint64_t min_bytes;
    bool has_pools;
    size_t found;
};

static void add_suspect(struct search *self, struct suspect_summary suspect,
                        const uint64_t *contents)
{
    if (self->request->origins)
        suspect.site = find_site(self->tree.graph, self->request->origins, contents, suspect.bytes,
                                 &self->suspects->strings);
    vec_push(&self->suspects->list, suspect);
}

/* Each of these two returns a new set of the objects that it has accounted for, or null if there is
 * nothing more to look for. */
static uint64_t *follow_described(struct search *self, uint32_t root_name)
{
    if (!self->suspects)
        return NULL;
    uint64_t *contents = bits_new(self->tree.graph->count);
    struct suspect_summary suspect = accumulation_describe(
        &self->tree, root_name, self->request->shows_contents, contents, &self->suspects->strings);
    self->found += suspect.bytes >= self->min_bytes;
    if (suspect.bytes >= self->min_bytes || !self->suspects->list.len)
        add_suspect(self, suspect, contents);
    else
        vec_free(&suspect.steps);
    return contents;
}

static uint64_t *follow_chain(struct search *self)
{
    struct tree *tree = &self->tree;
    struct suspects *suspects = self->suspects;
    CLEANUP(chain_free) struct chain chain = {0};
    bool has_root = follow_and_correct(tree, self->min_bytes, &chain);
    if (!has_root &&
        (self->found || self->has_pools || !suspects || !chain_of_heaviest_kind(&chain, tree)))
        return NULL;
    uint32_t weakly_held = has_root ? rivals_find_weakly_held(tree, &chain) : NONE;
    if (weakly_held != NONE) {
        chain_free(&chain);
        chain_of_kind(&chain, tree, weakly_held);
    }
    uint64_t *contents = chain_contents(&chain, tree), bytes = chain_top_of_contents(&chain)->held;
    self->found += bytes >= self->min_bytes || !has_root;
    if (suspects && (bytes >= self->min_bytes || !suspects->list.len || !has_root)) {
        struct suspect_summary suspect = describe_chain(
            tree, &chain, contents, self->request->shows_contents, &suspects->strings);
        suspect.has_weak_pointers = weakly_held != NONE;
        add_suspect(self, suspect, contents);
    }
    if (has_root && tree->bytes - MIN(bytes, tree->bytes) >= self->min_bytes)
        return contents;
    alloc_free(contents);
    return NULL;
}

void suspects_find(struct graph *graph, const struct suspects_request *request,
                   struct suspects *suspects)
{
    struct search self = {.request = request, .suspects = suspects};
    struct tree *tree = &self.tree;
    tree_open(tree, graph, graph->scope);
    if (suspects)
        note_untouched(tree, suspects);
    self.min_bytes = tree->bytes / 100 * MIN_SHARE;
    self.has_pools = leave_out_pools(tree);
    if (self.has_pools)
        tree_add_up(tree);
    for (size_t chains = 0; chains < MAX_CHAINS && self.found < MAX_SUSPECTS; chains++) {
        uint32_t root = accumulation_root(tree);
        AUTO_FREE uint64_t *contents = root != NONE && tree->held_by_root[root] >= self.min_bytes
                                           ? follow_described(&self, root)
                                           : follow_chain(&self);
        if (!contents)
            break;
        for (size_t i = 0; i <= graph->count / 64; i++)
            tree->is_explained[i] |= contents[i];
        tree_add_up(tree);
    }
    tree_close(tree);
    name_tables(graph);
}
