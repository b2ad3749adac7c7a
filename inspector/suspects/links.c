#include "suspects/links.h"

#include "suspects/shape.h"

enum {
    ENTRIES_SAMPLED = 48,
    NODES_SAMPLED = 192,
    /* Two objects in a row may be alike by chance, as a header and its first node are. */
    MIN_STEPS = 3,
    /* Nodes of varying sizes must show more, since any two objects that start with a pointer are
     * alike. */
    MIN_MIXED_DEPTH = 8,
    /* The short chains of a hash table show it in their number, and in a header of many words. */
    MIN_MIXED_STEPS = 32,
    MIN_LONG_HEADER = 4,
    WORDS_COMPARED = 16,
    /* A word of a table is no link, even where it leads to another table. */
    MAX_TARGETS_OF_NODE = 64,
    TRIALS_OF_A_KIND = 32,
};

struct votes {
    uint32_t same_kind, other_kind, against, depth;
};

struct sampling {
    const struct tree *tree;
    struct votes of_word[MAX_SHAPE_WORDS];
    u32_vec queue, depths;
    struct map seen;
};

/* Nodes of varying sizes agree only in their header, which ends at the link or soon after. */
static bool continues(const struct graph *graph, const struct object_words *node, size_t word,
                      uint32_t source, uint32_t target)
{
    struct object_words next;
    object_words_read(&next, graph, target);
    bool is_same_kind = kind_of(graph, source) == kind_of(graph, target);
    if (word >= next.count || (!is_same_kind && has_known_type(graph, target)))
        return false;
    struct slot after = index_find(&graph->index, next.at[word]);
    bool goes_on = after.object != NONE && after.object != target &&
                   next.at[word] - after.start == node->at[word] - next.address;
    if (!is_same_kind)
        return (goes_on ? after.object != source : !next.at[word] && word >= MIN_LONG_HEADER) &&
               shapes_are_alike(graph, node, &next, word + 2);
    if (goes_on && kind_of(graph, after.object) == kind_of(graph, target))
        return true;
    return shapes_are_alike(graph, node, &next, WORDS_COMPARED) &&
           word_sort_of(graph->scope, &graph->index, next.at[word]) != WORD_DATA;
}

static void sample_node(struct sampling *self, uint32_t object, uint32_t depth)
{
    const struct graph *graph = self->tree->graph;
    struct object_words node;
    object_words_read(&node, graph, object);
    for (size_t i = 0, targets = 0; i < node.count && targets < MAX_TARGETS_OF_NODE; i++) {
        uint32_t target = index_find(&graph->index, node.at[i]).object;
        if (target == NONE || target == object)
            continue;
        targets++;
        struct votes *votes = &self->of_word[i];
        if (!continues(graph, &node, i, object, target)) {
            votes->against++;
            continue;
        }
        bool is_same_kind = kind_of(graph, object) == kind_of(graph, target);
        votes->same_kind += is_same_kind;
        votes->other_kind += !is_same_kind;
        votes->depth = MAX(votes->depth, depth + 1);
        if (self->queue.len < NODES_SAMPLED && map_add(&self->seen, target)) {
            vec_push(&self->queue, target);
            vec_push(&self->depths, depth + 1);
        }
    }
}

/* A header may point to its first node from the very offset at which the nodes have their link. The
 * first `entries` of the queue are such headers if nearly all the rest are of one other kind. */
static bool are_headers(const struct sampling *self, size_t entries)
{
    const struct graph *graph = self->tree->graph;
    uint32_t kind = kind_of(graph, *vec_last(&self->queue));
    size_t nodes = 0, like_entries = 0;
    for (size_t i = 0; i < self->queue.len; i++) {
        bool is_of_kind = kind_of(graph, self->queue.at[i]) == kind;
        like_entries += is_of_kind && i < entries;
        nodes += is_of_kind && i >= entries;
    }

    return !like_entries && nodes && 10 * nodes >= 8 * (self->queue.len - entries);
}

static bool is_link(struct votes votes)
{
    uint32_t steps = votes.same_kind + votes.other_kind;
    return steps >= MIN_STEPS && steps >= 2 * votes.against &&
           (votes.same_kind >= votes.other_kind || votes.depth >= MIN_MIXED_DEPTH ||
            steps >= MIN_MIXED_STEPS);
}

void links_open(struct links *links, const struct tree *tree, const u32_vec *entries)
{
    const struct graph *graph = tree->graph;
    *links = (struct links){.graph = graph, .declared_kind = NONE};
    uint32_t first = vec_at(entries, 0);
    const struct type_info *type_info = graph_type_info(graph, first);
    /* Objects that name their own type, as an interpreter's do, nest without being one structure.
     */
    if (has_known_type(graph, first) && type_info->evidence != EVIDENCE_VTABLE) {
        links->declared_kind = type_info->kind ? NONE : kind_of(graph, first);
        return;
    }
    AUTO_FREE struct sampling *self = alloc_zeroed(1, sizeof *self);
    self->tree = tree;
    /* Few entries of a hash table have a link, so those that hold more than the rest go first. */
    size_t step = entries->len / ENTRIES_SAMPLED + 1;
    for (size_t i = 0; i < entries->len; i += step) {
        uint32_t best = entries->at[i];
        for (size_t j = i; j < MIN(i + MIN(step, ENTRIES_SAMPLED), entries->len); j++)
            best = tree->held[entries->at[j]] > tree->held[best] ? entries->at[j] : best;
        map_add(&self->seen, best);
        vec_push(&self->queue, best);
        vec_push(&self->depths, 0);
    }
    size_t sampled_entries = self->queue.len;
    for (size_t i = 0; i < self->queue.len; i++)
        sample_node(self, self->queue.at[i], vec_at(&self->depths, i));
    bool may_be_nodes = !are_headers(self, sampled_entries);
    for (uint32_t i = 0; may_be_nodes && i < MAX_SHAPE_WORDS && links->count < MAX_LINK_WORDS; i++)
        if (is_link(self->of_word[i]))
            links->offsets[links->count++] = i * WORD;
    vec_free(&self->queue);
    vec_free(&self->depths);
    map_free(&self->seen);
}

void links_close(struct links *links)
{
    map_free(&links->verdicts);
}

static bool read_link(const struct links *links, uint32_t node, uint32_t target)
{
    const struct graph *graph = links->graph;
    struct range range = index_range(&graph->index, node);
    for (size_t i = 0; i < links->count && range.start + links->offsets[i] < range.end; i++) {
        uint64_t word = memory_scattered_pointer(graph->memory, range.start + links->offsets[i]);
        if (index_find(&graph->index, word).object == target)
            return true;
    }
    return false;
}

/* The low half of a verdict counts the links, and the high half the other edges. */
bool links_know(const struct links *links, uint32_t kind, bool *is_link)
{
    uint32_t verdict = links->count ? map_get(&links->verdicts, kind) : 0;
    *is_link = links->count ? verdict == TRIALS_OF_A_KIND : kind == links->declared_kind;
    return !links->count || *is_link || verdict == TRIALS_OF_A_KIND << 16;
}

bool links_has(struct links *links, uint32_t node, uint32_t target)
{
    uint32_t kind = kind_of(links->graph, target);
    bool is_linked;
    if (links_know(links, kind, &is_linked))
        return is_linked;
    uint32_t *verdict = map_at(&links->verdicts, kind);
    *verdict = *verdict == NONE ? 0 : *verdict;
    is_linked = read_link(links, node, target);
    if (!(*verdict >> 16) || !(*verdict & UINT16_MAX))
        *verdict += is_linked ? 1 : 1 << 16;
    return is_linked;
}
