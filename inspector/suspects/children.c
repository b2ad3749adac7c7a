#include "suspects/children.h"

#include "base/parallel.h"

/* A job must be long enough to pay for waking a thread. */
enum { OBJECTS_IN_A_JOB = 1 << 12, MAX_JOBS = 64, EDGES_FETCHED = 4 };

struct batch {
    struct child_search *search;
    const uint32_t *objects;
    size_t count;
};

/* GCC drops a call that only prefetches, unless it is inlined first. */
__attribute__((always_inline)) static inline void fetch_target(const struct graph *graph,
                                                               uint32_t edge)
{
    __builtin_prefetch(&graph->owner[edge_target(edge)]);
    __builtin_prefetch(&graph->class_of[edge_target(edge)]);
}

__attribute__((always_inline)) static inline void fetch_ahead(const struct batch *batch, size_t at)
{
    const struct graph *graph = batch->search->tree->graph;
    const uint32_t *next = batch->objects + at;
    if (at + 3 * AHEAD >= batch->count)
        return;
    graph_fetch_edges(graph, next);
    __builtin_prefetch(&graph->class_of[next[AHEAD]]);
    __builtin_prefetch(&batch->search->tree->is_explained[next[AHEAD] / 64]);
    const uint32_t *first = &graph->first_edge[next[AHEAD]];
    for (uint32_t i = first[0]; i < MIN(first[1], first[0] + EDGES_FETCHED); i++)
        fetch_target(graph, graph->edges[i]);
}

static bool is_sibling(const struct graph *graph, uint32_t first, uint32_t object)
{
    const struct root *root = graph_root_of(graph, object), *own = graph_root_of(graph, first);
    return (root && own ? root->name == own->name : graph->owner[object] == graph->owner[first]) &&
           kind_of(graph, object) == kind_of(graph, first);
}

static enum child_role role_of(const struct child_search *search, uint32_t child)
{
    bool is_link;
    return !links_know(search->links, kind_of(search->tree->graph, child), &is_link)
               ? CHILD_UNDECIDED
           : is_link ? CHILD_LINK
                     : CHILD_NO_LINK;
}

static void fill_list(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct batch *batch = context;
    const struct child_search *search = batch->search;
    const struct graph *graph = search->tree->graph;
    struct child_list list = search->lists.at[index];
    list.parents.len = list.children.len = 0;
    for (size_t i = index * OBJECTS_IN_A_JOB; i < MIN((index + 1) * OBJECTS_IN_A_JOB, batch->count);
         i++) {
        uint32_t object = batch->objects[i];
        size_t before = list.children.len;
        const uint32_t *last = graph->edges + graph->first_edge[object + 1];
        fetch_ahead(batch, i);
        graph_each_edge (edge, graph, object) {
            uint32_t child = edge_target(*edge);
            if (last - edge > AHEAD)
                fetch_target(graph, edge[AHEAD]);
            if (graph->owner[child] == object)
                vec_push(&list.children, child + (uint32_t)role_of(search, child) * MAX_OBJECTS);
            else if (search->first != NONE && is_sibling(graph, search->first, child))
                vec_push(&list.children, child + (uint32_t)CHILD_SIBLING * MAX_OBJECTS);
        }
        vec_push(&list.parents,
                 {tree_weight(search->tree, object), (uint32_t)(list.children.len - before)});
    }
    search->lists.at[index] = list;
}

size_t children_find(struct child_search *search, const uint32_t *objects, size_t count)
{
    struct batch batch = {search, objects, MIN(count, (size_t)MAX_JOBS * OBJECTS_IN_A_JOB)};
    size_t jobs = (batch.count + OBJECTS_IN_A_JOB - 1) / OBJECTS_IN_A_JOB;
    while (search->lists.len < jobs)
        vec_push(&search->lists, {0});
    if (jobs == 1)
        fill_list(&batch, 0, 0);
    else
        parallel_for_on(processor_count(), jobs, fill_list, &batch);
    return jobs;
}

void child_search_close(struct child_search *search)
{
    vec_each (list, &search->lists) {
        vec_free(&list->parents);
        vec_free(&list->children);
    }
    vec_free(&search->lists);
}
