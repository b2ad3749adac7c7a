#include "suspects/collection.h"

#include "suspects/counter.h"
#include "suspects/shape.h"

enum {
    SLOTS_READ = 512,
    MAX_BYTES_READ = 1 << 20,
    /* Fewer pointers could be evenly or unevenly spaced by chance. */
    MIN_SLOTS_OF_TABLE = 16,
    /* In an array, this percentage of the distances recurs. In a hash table that is seven eighths
     * full, 78% do. */
    MIN_EVEN = 90,
    MAX_POINTERS_OF_ELEMENT = 16,
    NODES_SAMPLED = 128,
    /* Overflow buckets make a table's count differ from its length by a few percent. Below
     * MIN_ROUGH_LENGTH, some field would come that near by chance. */
    MAX_ROUGHNESS = 6,
    MIN_ROUGH_LENGTH = 5000,
    OWNERS_SEARCHED = 3,
};

struct spacing {
    const struct graph *graph;
    uint32_t owner;
    uint64_t last, gaps[SLOTS_READ];
    size_t count;
};

static bool note_slot(void *context, uint64_t address, const uint64_t *words)
{
    struct spacing *self = context;
    uint32_t target = index_find(&self->graph->index, words[0]).object;
    if (target == NONE || self->graph->owner[target] != self->owner)
        return true;
    if (self->last)
        self->gaps[self->count++] = address - self->last;
    self->last = address;
    return self->count < SLOTS_READ;
}

/* The distances between the pointers of an array repeat with each element. A hash table has empty
 * slots at random. */
static bool is_evenly_spaced(const struct graph *graph, uint32_t owner)
{
    struct spacing self = {.graph = graph, .owner = owner};
    struct range range = index_range(&graph->index, owner);
    range.end = MIN(range.end, range.start + MAX_BYTES_READ);
    memory_scan(graph->memory, range, note_slot, &self);
    for (size_t period = 1; period <= MAX_POINTERS_OF_ELEMENT && 2 * period <= self.count;
         period++) {
        size_t even = 0;
        for (size_t i = period; i < self.count; i++)
            even += self.gaps[i] == self.gaps[i - period];
        if (100 * even >= MIN_EVEN * (self.count - period))
            return true;
    }
    return self.count < MIN_SLOTS_OF_TABLE;
}

/* The nodes of a hash table's chain point to each other, even where each has a bucket of its own.
 */
static bool has_chains(const struct graph *graph, const struct level *level)
{
    size_t sampled = 0, linked = 0;
    for (size_t i = 0; i < level->entries; i += level->entries / NODES_SAMPLED + 1, sampled++) {
        uint32_t node = level->objects.at[i];
        bool has_link = false;
        graph_each_edge (edge, graph, node)
            has_link |= edge_strength(*edge) == EDGE_START &&
                        graph->owner[edge_target(*edge)] == graph->owner[node] &&
                        kind_of(graph, edge_target(*edge)) == kind_of(graph, node);
        linked += has_link;
    }
    return 2 * linked > sampled && graph_size(graph, level->objects.at[0]) <= 128;
}

static enum container_kind kind_in_array(const struct graph *graph, const struct level *level)
{
    uint32_t first = level->objects.at[level->entries / 2], owner = graph->owner[first];
    if (level->objects.len > level->entries + level->entries / 50 || has_chains(graph, level))
        return CONTAINER_TABLE;
    if (owner >= graph->count || is_evenly_spaced(graph, owner))
        return CONTAINER_ARRAY;
    return CONTAINER_TABLE;
}

static uint64_t count_owners(const struct graph *graph, const struct level *level)
{
    uint64_t owners = 0;
    for (size_t i = 0; i < level->entries; i++) {
        uint32_t owner = graph->owner[level->objects.at[i]];
        owners += !i || (owner < graph->count && owner != graph->owner[level->objects.at[i - 1]]);
    }
    return owners;
}

/* The name of a container without its arguments: "std::map" for "std::map<int, long>". */
static const char *name_container(const struct graph *graph, uint32_t object,
                                  struct intern *strings)
{
    const struct type_info *type = object < graph->count ? graph_type_info(graph, object) : NULL;
    if (!type || type->evidence != EVIDENCE_CONTAINER || !type->shown || type->is_text)
        return NULL;
    const char *name = classes_text(&graph->classes, type->shown);
    return intern_take(strings, text_copy_n(name, strcspn(name, "<")));
}

static void check_length(const struct graph *graph, uint32_t object, struct collection *collection)
{
    uint64_t count = collection->length, nearest = 0;
    /* A header of the nodes' own size has been counted as one of them. */
    if (collection->kind >= CONTAINER_LIST && count > MIN_SLOTS_OF_TABLE &&
        counter_nearest(graph, object, count - 1) == count - 1 &&
        counter_nearest(graph, graph->owner[object], count) != count) {
        *collection = (struct collection){collection->kind, collection->type, 1, count - 1,
                                          .is_checked = true};
        return;
    }

    for (int i = 0; i < OWNERS_SEARCHED && object < graph->count; i++) {
        object = graph->owner[object];
        uint64_t field = counter_nearest(graph, object, count);
        if (llabs((long long)(field - count)) < llabs((long long)(nearest - count)))
            nearest = field;
    }
    collection->is_checked = nearest == count;
    /* A power of two is the number of buckets. */
    if (nearest != count && collection->kind == CONTAINER_TABLE && count >= MIN_ROUGH_LENGTH &&
        (nearest & (nearest - 1)) &&
        100 * (uint64_t)llabs((long long)(nearest - count)) <= MAX_ROUGHNESS * count) {
        collection->length = nearest;
        collection->is_rough = true;
    }
}

struct collection collection_describe(const struct graph *graph, const struct chain *chain,
                                      const struct level *level, struct intern *strings)
{
    static const enum container_kind of_linkage[] = {[LINKAGE_NONE] = CONTAINER_NONE,
                                                     [LINKAGE_LIST] = CONTAINER_LIST,
                                                     [LINKAGE_TREE] = CONTAINER_TREE,
                                                     [LINKAGE_MESH] = CONTAINER_MESH,
                                                     [LINKAGE_POOL] = CONTAINER_POOL};
    /* Longer chains than these are lists in their own right, and not those of a hash table. */
    enum { MAX_MEAN_CHAIN = 8 };
    struct collection collection = {.length = level->objects.len, .count = 1};
    if (chain->root_name == NONE)
        return collection;
    uint32_t first = level->objects.at[0];
    bool has_long_chains = level->objects.len > MAX_MEAN_CHAIN * level->entries;
    collection.count = count_owners(graph, level);
    if (level->is_in_array && !has_long_chains)
        collection.kind = kind_in_array(graph, level);
    else
        collection.kind = of_linkage[level->linkage];
    if (level->is_in_array && has_long_chains)
        collection.count = level->entries;
    collection.type = name_container(graph, first, strings);
    /* The elements of a vector of vectors are in the outer one. */
    if (!level->linkage && level->is_in_array &&
        name_container(graph, graph->owner[first], strings))
        collection.type = name_container(graph, graph->owner[first], strings);
    else if (graph_type_info(graph, first)->is_array && !level->linkage)
        collection.type = NULL;
    if (collection.count == 1 && (collection.kind || collection.type))
        check_length(graph, first, &collection);
    return collection;
}
