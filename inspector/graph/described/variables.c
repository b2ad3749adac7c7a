/* Makes roots of the runtime's variables. */
#include "graph/described/described.h"

/* Of several names for one object, all but the best come at this priority. */
enum { PRIORITY_OF_ALIAS = 1 };

struct lister {
    struct graph *graph;
    size_t first_root;
    u32_vec ranks; /* Beside the roots from that one on. */
    struct map best_of_object;
};

/* A tie goes by the name, so that each run of a program gives the same paths. */
static bool is_better(const struct lister *self, uint32_t root, uint32_t other)
{
    const struct graph *graph = self->graph;
    uint32_t rank = vec_at(&self->ranks, root - self->first_root),
             other_rank = vec_at(&self->ranks, other - self->first_root);
    return rank != other_rank
               ? rank > other_rank
               : strcmp(root_names_text(&graph->root_names, graph->roots.at[root].name),
                        root_names_text(&graph->root_names, graph->roots.at[other].name)) < 0;
}

static void add_variable(void *context, struct runtime_variable variable)
{
    struct lister *self = context;
    struct graph *graph = self->graph;
    uint32_t object = index_find(&graph->index, variable.value).object,
             root = (uint32_t)graph->roots.len;
    if (object == NONE || !is_described(graph, object))
        return;
    bool is_global = !variable.function;
    uint32_t name = root_names_add(&graph->root_names, is_global ? STORAGE_GLOBAL : STORAGE_STACK,
                                   variable.name ? variable.name : variable.function,
                                   variable.name ? variable.function : NULL);
    vec_at(&graph->root_names.list, name).is_of_runtime = true;
    vec_push(&graph->roots,
             {variable.address, edge_make(object, variable.name ? EDGE_START : EDGE_SLACK), name,
              variable.thread, 0, is_global ? ROOT_VARIABLE : ROOT_LOCAL});
    vec_push(&self->ranks, variable.rank);
    uint32_t *best = is_global ? map_at(&self->best_of_object, object) : NULL;
    if (best && *best != NONE)
        graph->roots.at[is_better(self, root, *best) ? *best : root].priority = PRIORITY_OF_ALIAS;
    if (best && !graph->roots.at[root].priority)
        *best = root;
}

static void add_scope(void *context, uint64_t address)
{
    const struct graph *graph = ((struct lister *)context)->graph;
    uint32_t object = index_find(&graph->index, address).object;
    if (object != NONE)
        bits_add(graph->described->is_scope, object);
}

static void add_weak_table(void *context, uint64_t address)
{
    const struct graph *graph = ((struct lister *)context)->graph;
    uint32_t object = index_find(&graph->index, address).object;
    graph->described->weak_table = object;
    if (object != NONE)
        graph->described->extents[object] = 0;
}

static void add_stale(void *context, struct range words)
{
    stale_words_add(&((struct lister *)context)->graph->stale, words, true);
}

static void drop_stale_roots(struct graph *graph)
{
    size_t kept = 0;
    stale_words_sort(&graph->stale);
    vec_each (root, &graph->roots)
        if (!ranges_find(&graph->stale.proved, root->address))
            graph->roots.at[kept++] = *root;
    graph->roots.len = kept;
}

void described_add_roots(struct graph *graph)
{
    struct described *described = graph->described;
    /* A thread's own record leads to the interpreter's state, and so to nearly everything. */
    vec_each (root, &graph->roots)
        if (root->class < ROOT_LIBRARY && (graph_type_info(graph, edge_target(root->edge))->kind ||
                                           (root->class == ROOT_VARIABLE && root->thread != NONE)))
            root->class = root->class == ROOT_LOCAL ? ROOT_STACK : ROOT_LIBRARY;
    struct lister self = {.graph = graph, .first_root = graph->roots.len};
    described->rules->list_variables(
        described->reader,
        &(struct variable_visitor){add_variable, add_scope, add_weak_table, add_stale, &self},
        &graph->notes);
    drop_stale_roots(graph);
    vec_free(&self.ranks);
    map_free(&self.best_of_object);
}
