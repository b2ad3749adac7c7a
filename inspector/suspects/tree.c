#include "suspects/tree.h"

#include "suspects/footprint.h"

/* This many pages of an object are looked at, at most. */
enum { MAX_PROBES = 256 };
enum { MIN_PROBED = 4, PROBED_ONE_IN = 16 };

static void measure(struct tree *tree)
{
    const struct graph *graph = tree->graph;
    uint64_t most = 0;
    for (const struct indexed_span *span = graph->index.spans.at; span && span->slots; span++) {
        if (span->size < MIN_MEASURED_SIZE)
            continue;
        uint64_t stride = MAX(align_up(span->size / MAX_PROBES, PAGE), MIN_MEASURED_SIZE);
        for (struct object_cursor each = index_cursor(&graph->index, span, span + 1);
             index_next(&each);) {
            struct range range = {each.slot.start, each.slot.start + each.slot.size};
            uint64_t untouched =
                each.slot.size -
                footprint_measure(graph->scope->target, graph->memory, range, stride, true);
            if (!untouched)
                continue;
            *map_at(&tree->untouched_pages, each.slot.object) =
                (uint32_t)MIN(untouched / PAGE, NONE - 1);
            tree->untouched_bytes += untouched;
            tree->most_untouched = untouched > most ? each.slot.object : tree->most_untouched;
            most = MAX(most, untouched);
        }
    }
}

struct size_sample {
    uint64_t size, objects, probed, untouched;
    uint32_t example;
};

static void sample_sizes(struct tree *tree)
{
    const struct graph *graph = tree->graph;
    struct map *index = &tree->untouched_of_size;
    AUTO_VEC VEC(struct size_sample) samples = {0};
    for (const struct indexed_span *span = graph->index.spans.at; span && span->slots; span++) {
        if (span->size < MIN_SAMPLED_SIZE || span->size >= MIN_MEASURED_SIZE)
            continue;
        uint32_t *at = map_at(index, span->size);
        if (*at == NONE) {
            *at = (uint32_t)samples.len;
            vec_push(&samples, {.size = span->size});
        }
        struct size_sample *sample = &vec_at(&samples, *at);
        for (struct object_cursor each = index_cursor(&graph->index, span, span + 1);
             index_next(&each);) {
            /* The first few stand for a rare size, and after them each has the same chance. */
            if (sample->objects++ >= MIN_PROBED && hash_word(each.slot.start) % PROBED_ONE_IN)
                continue;
            struct range range = {each.slot.start, each.slot.start + each.slot.size};
            sample->untouched += span->size - footprint_measure(graph->scope->target, graph->memory,
                                                                range, PAGE, true);
            sample->probed++;
            sample->example = each.slot.object;
        }
    }
    vec_each (sample, &samples) {
        uint64_t mean = sample->untouched / MAX(sample->probed, 1);
        *map_at(index, sample->size) = (uint32_t)mean;
        tree->untouched_bytes += mean * sample->objects;
        if (mean * sample->objects > tree->untouched_bytes / 2)
            tree->most_untouched = sample->example;
    }
}

uint64_t tree_untouched(const struct tree *tree, uint32_t object)
{
    uint64_t size = graph_size(tree->graph, object);
    bool is_sampled = size < MIN_MEASURED_SIZE;
    uint32_t found = is_sampled ? map_get(&tree->untouched_of_size, size)
                                : map_get(&tree->untouched_pages, object);
    return found == NONE ? 0 : (uint64_t)found * (is_sampled ? 1 : PAGE);
}

void tree_add_up(struct tree *tree)
{
    const struct graph *graph = tree->graph;
    for (uint32_t object = 0; object < graph->count; object++)
        tree->held[object] = tree_weight(tree, object);
    memset(tree->held_by_root, 0, graph->root_names.list.len * sizeof *tree->held_by_root);
    tree->bytes = 0;
    for (uint32_t i = graph->reached; i--;) {
        uint32_t far = graph->order[i - MIN(i, 2 * AHEAD)], near = graph->order[i - MIN(i, AHEAD)];
        __builtin_prefetch(&graph->owner[far]);
        __builtin_prefetch(&tree->held[far]);
        __builtin_prefetch(&tree->held[graph_owner_or_self(graph, near)], 1);
        uint32_t object = graph->order[i], owner = graph->owner[object];
        if (owner < graph->count) {
            tree->held[owner] += tree->held[object];
        } else {
            tree->held_by_root[graph_root_of(graph, object)->name] += tree->held[object];
            tree->bytes += tree->held[object];
        }
    }
}

static bool owns_more(const struct graph *graph, const uint64_t *set)
{
    for (uint32_t object = 0; object < graph->count; object++)
        if (set[object / 64] == UINT64_MAX)
            object |= 63;
        else if (!bits_has(set, object) && graph->owner[object] < graph->count &&
                 bits_has(set, graph->owner[object]))
            return true;
    return false;
}

void tree_add_descendants(const struct tree *tree, uint64_t *set, const uint64_t *except)
{
    const struct graph *graph = tree->graph;
    /* A set is often complete already, which a pass in address order shows much sooner. */
    if (!owns_more(graph, set))
        return;
    for (uint32_t i = 0; i < graph->reached; i++) {
        uint32_t object = graph->order[i], later = graph_later(graph, i, AHEAD);
        __builtin_prefetch(&set[graph_later(graph, i, 2 * AHEAD) / 64]);
        if (!bits_has(set, later))
            __builtin_prefetch(&graph->owner[later]);
        if (bits_has(set, object) || (except && bits_has(except, object)))
            continue;
        if (graph->owner[object] < graph->count && bits_has(set, graph->owner[object]))
            bits_add(set, object);
    }
}

void tree_open(struct tree *tree, struct graph *graph, bool measures)
{
    *tree = (struct tree){.graph = graph,
                          .held = alloc_scattered_table(graph->count, sizeof *tree->held),
                          .held_by_root =
                              alloc_zeroed(graph->root_names.list.len, sizeof *tree->held_by_root),
                          .is_explained = bits_new(graph->count),
                          .most_untouched = NONE};
    if (measures) {
        measure(tree);
        sample_sizes(tree);
    }
    tree_add_up(tree);
}

void tree_close(struct tree *tree)
{
    alloc_free(tree->held);
    alloc_free(tree->held_by_root);
    alloc_free(tree->is_explained);
    map_free(&tree->untouched_pages);
    map_free(&tree->untouched_of_size);
    *tree = (struct tree){0};
}

uint64_t tree_held_by_all(const struct tree *tree, const u32_vec *objects)
{
    uint64_t bytes = 0;
    vec_each (object, objects)
        bytes += tree->held[*object];
    return bytes;
}
