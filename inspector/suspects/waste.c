#include "suspects/waste.h"

#include "suspects/shape.h"

enum {
    MAX_HASHED = 64 << 10,
    /* With fewer, chance could make a sample look like copies. */
    MIN_COPIES = 64,
    /* The values that were seen only once estimate the share of those that were not seen at all. */
    MAX_SEEN_ONCE = 5, /* percent */
};

/* The typing adds up the spare capacity of all the buffers of one field. */
static double share_by_type(const struct tree *tree, uint32_t object)
{
    const struct graph *graph = tree->graph;
    uint32_t type_info = graph_class(graph, object)->type_info;
    uint64_t bytes = 0, untouched = 0, spare = graph_type_info(graph, object)->spare;
    for (uint32_t other = 0; spare && other < graph->count; other++) {
        if (graph_class(graph, other)->type_info != type_info)
            continue;
        bytes += graph_size(graph, other);
        untouched += graph_size(graph, other) < MIN_SAMPLED_SIZE ? 0 : tree_untouched(tree, other);
    }
    return spare > untouched ? (double)(spare - untouched) / (double)(bytes - untouched) : 0;
}

/* Returns how many touched bytes of the buffer are spare, by the words around its owner's pointer.
 */
static uint64_t spare_by_pattern(const struct tree *tree, uint32_t object)
{
    const struct graph *graph = tree->graph;
    const struct root *root = graph_root_of(graph, object);
    uint64_t place = root ? root->address : 0, words[4];
    uint32_t offset = root ? NONE : offset_of_pointer(graph, graph->owner[object], object);
    if (offset != NONE)
        place = address_of_object(graph, graph->owner[object]) + offset;
    struct slot slot = index_find(&graph->index, address_of_object(graph, object));
    if (!memory_read(graph->memory, place, words, sizeof words) || words[0] != slot.start)
        return 0;
    struct word_pattern pattern = graph->runtimes.match_words(
        &(struct pointer_context){.word = words,
                                  .after = 3,
                                  .address = place,
                                  .target = {slot.start, slot.size, slot_rounding(slot)}});
    uint64_t weight = tree_weight(tree, object);
    return pattern.content == BUFFER_OF_ELEMENTS ? weight - MIN(weight, pattern.used) : 0;
}

static void measure_spare(struct suspect_summary *suspect, const struct tree *tree,
                          const struct level *level, const u32_vec *sample)
{
    enum { BUFFERS_READ = 64 };
    uint32_t first = vec_at(sample, 0);
    double share = 0;
    suspect->spare_is_guess = !has_known_type(tree->graph, first);
    size_t count = suspect->spare_is_guess && tree->graph->runtimes.trusts_patterns
                       ? MIN(sample->len, BUFFERS_READ)
                       : 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t object = sample->at[i * sample->len / count];
        share += (double)spare_by_pattern(tree, object) /
                 (double)MAX(tree_weight(tree, object), 1) / (double)count;
    }
    if (!suspect->spare_is_guess)
        share = share_by_type(tree, first);
    if (share > 0.5)
        suspect->spare_bytes = (uint64_t)(MIN(share, 1) * (double)level->own);
}

/* What follows the end of a text is left over from earlier use, and does not count. */
static uint64_t hash_contents(const struct graph *graph, uint32_t object, char *buffer)
{
    struct slot slot = index_find(&graph->index, address_of_object(graph, object));
    uint64_t size = slot.size - MIN(slot.size / 2, slot_usual_rounding(slot) - 1);
    if (size > MAX_HASHED ||
        !memory_read(graph->memory, slot.start, buffer, MIN(slot.size, MAX_HASHED)))
        return hash_word(object);
    size_t length = strnlen(buffer, MIN(slot.size, MAX_HASHED));
    bool is_string = graph_type_info(graph, object)->is_text && length >= size / 2;
    return hash_bytes(buffer, is_string || length >= size ? length : MIN(slot.size, MAX_HASHED));
}

static void count_duplicates(struct suspect_summary *suspect, const struct tree *tree,
                             const struct level *level, const u32_vec *sample)
{
    CLEANUP(map_free) struct map counts = {0};
    AUTO_FREE char *buffer = alloc_zeroed(MAX_HASHED, 1);
    size_t sampled = 0, seen_once = 0;
    for (size_t i = 0; i < sample->len; i++) {
        if (i && sample->at[i] == sample->at[i - 1])
            continue;
        uint32_t *count = map_at(&counts, hash_contents(tree->graph, sample->at[i], buffer));
        *count = *count == NONE ? 1 : *count + 1;
        seen_once += (size_t)(*count == 1) - (size_t)(*count == 2);
        sampled++;
    }
    if (sampled < MIN_COPIES || 100 * seen_once > MAX_SEEN_ONCE * sampled ||
        4 * counts.len > sampled)
        return;
    suspect->distinct_values = counts.len;
    suspect->duplicate_bytes = level->own / sampled * (sampled - seen_once) -
                               level->own / level->objects.len * (counts.len - seen_once);
}

void waste_measure(struct suspect_summary *suspect, const struct tree *tree,
                   const struct level *level, const u32_vec *sample)
{
    measure_spare(suspect, tree, level, sample);
    if (!suspect->spare_bytes)
        count_duplicates(suspect, tree, level, sample);
}
