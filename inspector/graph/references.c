#include "graph/references.h"

#include "base/sort.h"

const char *edge_strength_phrase(enum edge_strength strength)
{
    static const char *const phrases[EDGE_STRENGTHS] = {"its start", "it, perhaps stale",
                                                        "its inside", "it, likely stale"};
    return phrases[strength];
}

static int by_held(const void *left, const void *right)
{
    const struct ranked_reference *a = left, *b = right;
    if (a->held != b->held)
        return COMPARE(b->held, a->held);
    if (a->object != b->object)
        return COMPARE(a->object, b->object);
    return a->strength != b->strength ? COMPARE(a->strength, b->strength)
                                      : COMPARE(a->offset, b->offset);
}

/* Keeps the strongest entry for each of the `max` heaviest objects. */
static void keep_largest(ranked_reference_vec *references, size_t max)
{
    size_t kept = 0;
    vec_sort(references, by_held);
    vec_each (each, references)
        if (kept < max && (!kept || references->at[kept - 1].object != each->object))
            references->at[kept++] = *each;
    references->len = kept;
}

/* An array may have many millions of pointers, so the list is cut each time that it has grown. */
static void offer(ranked_reference_vec *references, size_t max, const uint64_t *held, uint32_t edge,
                  uint64_t offset)
{
    enum { SPARE = 256 };
    uint32_t target = edge_target(edge);
    vec_push(references, {target, edge_strength(edge), held[target], offset});
    if (references->len > 2 * max + SPARE)
        keep_largest(references, max);
}

struct offset_search {
    const struct graph *graph;
    ranked_reference_vec *references;
    struct map place_of_object;
    uint64_t start;
    size_t missing;
};

static bool find_offset(void *context, uint64_t address, const uint64_t *words)
{
    struct offset_search *search = context;
    uint32_t object = scan_object_at(&search->graph->index, words[0]),
             place = object == NONE ? NONE : map_get(&search->place_of_object, object);
    if (place != NONE && vec_at(search->references, place).offset == NO_OFFSET) {
        search->references->at[place].offset = address - search->start;
        search->missing--;
    }
    return search->missing;
}

/* The edges do not keep their offsets, so the object is read again. */
static void find_offsets(const struct graph *graph, uint32_t object,
                         ranked_reference_vec *references)
{
    struct range range = index_range(&graph->index, object);
    struct offset_search search = {graph, references, {0}, range.start, references->len};
    for (uint32_t i = 0; i < references->len; i++)
        *map_at(&search.place_of_object, references->at[i].object) = i;
    if (search.missing)
        memory_scan(graph->memory, range, find_offset, &search);
    map_free(&search.place_of_object);
}

uint64_t references_of_object(const struct graph *graph, const uint64_t *held, uint32_t object,
                              size_t max, ranked_reference_vec *references)
{
    AUTO_VEC u64_vec targets = {0};
    graph_each_edge (edge, graph, object) {
        vec_push(&targets, edge_target(*edge));
        offer(references, max, held, *edge, NO_OFFSET);
    }
    keep_largest(references, max);
    find_offsets(graph, object, references);
    sort_unique(&targets);
    return targets.len;
}

uint64_t references_of_roots(const struct graph *graph, const uint64_t *held, const u32_vec *roots,
                             uint64_t origin, size_t max, ranked_reference_vec *references)
{
    AUTO_VEC u64_vec targets = {0};
    vec_each (index, roots) {
        const struct root *root = &vec_at(&graph->roots, *index);
        vec_push(&targets, edge_target(root->edge));
        offer(references, max, held, root->edge,
              origin && root->address >= origin ? root->address - origin : NO_OFFSET);
    }
    keep_largest(references, max);
    sort_unique(&targets);
    return targets.len;
}
