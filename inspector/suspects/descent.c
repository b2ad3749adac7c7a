#include "suspects/descent.h"

#include "base/sort.h"
#include "suspects/children.h"
#include "suspects/entries.h"
#include "suspects/shape.h"

enum {
    MAX_LEVELS = 96,
    /* The descent ends where the next level would have less than this percentage of the weight. */
    MIN_OF_LEVEL = 30,
    /* An outlier has this many times as much as the next object, which keeps the blocks of a pool
     * that doubles from being outliers. */
    OUTLIER_GAP = 3,
    NODES_SAMPLED = 256,
    /* A pool's blocks are at least this large, and grow by no more than this factor. */
    MIN_POOL_BLOCK = 4096,
    MAX_POOL_GROWTH = 4,
};

struct weighed {
    uint64_t bytes;
    uint32_t object;
};

struct descent {
    const struct tree *tree;
    struct chain *chain;
    uint64_t *seen;
    u32_vec children; /* Of the last level, with those of one owner side by side. */
    struct weighed heaviest[MAX_OUTLIERS + 1]; /* Of that level's objects, without their links. */
};

static void offer(struct descent *self, struct weighed offered)
{
    if (offered.bytes <= self->heaviest[MAX_OUTLIERS].bytes)
        return;
    for (size_t i = 0; i <= MAX_OUTLIERS; i++) {
        struct weighed other = self->heaviest[i];
        if (offered.bytes > other.bytes) {
            self->heaviest[i] = offered;
            offered = other;
        }
    }
}

static enum linkage judge_linkage(const struct graph *graph, const struct level *level,
                                  struct links *links)
{
    size_t sampled = 0, forks = 0, crossings = 0;
    for (size_t i = 0; i < level->objects.len; i += level->objects.len / NODES_SAMPLED + 1) {
        uint32_t node = level->objects.at[i], branches = 0, others = 0;
        graph_each_edge (edge, graph, node) {
            uint32_t target = edge_target(*edge);
            if (edge_strength(*edge) == EDGE_DOUBTFUL || !links_has(links, node, target))
                continue;
            branches += graph->owner[target] == node;
            others += graph->owner[target] != node && graph->owner[node] != target;
        }
        sampled++;
        forks += branches > 1;
        crossings += others > 0 && i >= level->entries;
    }
    if (level->objects.len >= NODES_SAMPLED / 8 && 2 * crossings > sampled)
        return LINKAGE_MESH;
    return forks > 1 && 10 * forks > sampled ? LINKAGE_TREE : LINKAGE_LIST;
}

static bool may_follow_in_pool(const struct graph *graph, uint32_t block, uint32_t next)
{
    uint64_t size = graph_size(graph, block), other = graph_size(graph, next);
    return !has_known_type(graph, next) && MIN(size, other) >= MIN_POOL_BLOCK &&
           MAX(size, other) <= MAX_POOL_GROWTH * MIN(size, other);
}

/* A pool may keep its link anywhere in a block, and its blocks need not have one size. It shows in
 * a block that is itself a good part of what it holds, where the rest is held through such blocks.
 */
static bool starts_pool(const struct tree *tree, const struct level *level)
{
    if (!level->objects.at)
        return false;
    const struct graph *graph = tree->graph;
    uint32_t block = vec_at(&level->objects, 0);
    uint64_t own = tree_weight(tree, block), in_blocks = 0;
    if (level->objects.len >= MIN_MANY || has_known_type(graph, block) ||
        graph_size(graph, block) < MIN_MEASURED_SIZE || own < tree->held[block] / MAX_WEIGHT_RATIO)
        return false;
    graph_each_edge (edge, graph, block)
        if (graph->owner[edge_target(*edge)] == block &&
            may_follow_in_pool(graph, block, edge_target(*edge)))
            in_blocks += tree->held[edge_target(*edge)];
    return 2 * in_blocks > tree->held[block] - own;
}

/* Objects that were made together lie together, so in address order the levels below are near at
 * hand too. The first object stays, since it stands for the others. */
static void sort_after_first(const struct tree *tree, u32_vec *objects)
{
    if (objects->len > MIN_WORTH_SORTING)
        sort_roughly(objects->at + 1, objects->len - 1, tree->graph->count);
}

static bool is_entry(const struct level *level, uint32_t object)
{
    for (size_t i = 0; i < level->entries; i++)
        if (level->objects.at[i] == object)
            return true;
    return false;
}

struct completion {
    struct descent *descent;
    struct level *level;
    struct links links;
    struct child_search search;
    bool is_pool;
};

/* Makes the child one of the level's objects, or else one of its children. Returns the weight that
 * it holds in the second case. */
static uint64_t take_child(struct completion *self, uint32_t object, uint32_t entry)
{
    const struct tree *tree = self->descent->tree;
    uint32_t child = edge_target(entry);
    enum child_role role = child_role(entry);
    if (role == CHILD_SIBLING) {
        /* The header of a list owns its last node too, through its pointer to the tail. */
        if (self->search.first != NONE && !is_entry(self->level, child) &&
            links_has(&self->links, object, child)) {
            vec_push(&self->level->objects, child);
            self->search.first = NONE;
        }
        return 0;
    }
    if (!bits_add(self->descent->seen, child))
        return 0;
    if (self->is_pool             ? may_follow_in_pool(tree->graph, object, child)
        : role == CHILD_UNDECIDED ? links_has(&self->links, object, child)
                                  : role == CHILD_LINK) {
        vec_push(&self->level->objects, child);
        return 0;
    }
    if (tree->held[child])
        vec_push(&self->descent->children, child);
    return tree->held[child];
}

/* The list is of the level's objects from the one at `place` on. Returns the place after them. */
static size_t take_list(struct completion *self, const struct child_list *list, size_t place)
{
    const uint64_t *all_held = self->descent->tree->held;
    size_t at = 0;
    vec_each (parent, &list->parents) {
        uint32_t object = self->level->objects.at[place++];
        uint64_t held = parent->weight;
        for (size_t end = at + parent->children; at < end; at++) {
            uint32_t later = list->children.at[MIN(at + 2 * AHEAD, list->children.len - 1)];
            __builtin_prefetch(&self->descent->seen[edge_target(later) / 64]);
            if (child_role(later) != CHILD_LINK)
                __builtin_prefetch(&all_held[edge_target(later)]);
            held += take_child(self, object, list->children.at[at]);
        }
        self->level->own += parent->weight;
        self->level->held += held;
        offer(self->descent, (struct weighed){held, object});
    }
    return place;
}

/* Completes a level that has its entries: adds what they own by links, and lists its children. */
static void complete(struct descent *descent, struct level *level)
{
    const struct tree *tree = descent->tree;
    struct completion self = {descent,
                              level,
                              {.declared_kind = NONE},
                              {tree, &self.links, NONE, {0}},
                              !level->is_outlier && starts_pool(tree, level)};
    if (!level->is_outlier && !self.is_pool)
        links_open(&self.links, tree, &level->objects);
    sort_after_first(tree, &level->objects);
    level->entries = level->objects.len;
    if (level->entries < MIN_MANY && links_exist(&self.links))
        self.search.first = vec_at(&level->objects, 0);
    descent->children.len = 0;
    memset(descent->heaviest, 0, sizeof descent->heaviest);
    for (size_t place = 0, end = level->entries; place < level->objects.len;) {
        if (place == end) {
            end = level->objects.len;
            if (end - place >= MIN_WORTH_SORTING)
                sort_roughly(level->objects.at + place, end - place, tree->graph->count);
        }
        size_t lists = children_find(&self.search, level->objects.at + place, end - place);
        for (size_t i = 0; i < lists; i++)
            place = take_list(&self, &self.search.lists.at[i], place);
    }
    if (level->objects.len > level->entries)
        level->linkage =
            self.is_pool ? LINKAGE_POOL : judge_linkage(tree->graph, level, &self.links);
    if (level->objects.len == 1)
        sort_after_first(tree, &descent->children);
    child_search_close(&self.search);
    links_close(&self.links);
}

/* Returns how many of the heaviest objects of the level are outliers, which may be none. */
static size_t count_outliers(const struct descent *self, const struct level *level)
{
    size_t count = level->objects.len;
    uint64_t sum = 0;
    for (size_t k = 1; k <= MAX_OUTLIERS && (k == 1 ? count > 1 : 3 * k <= count); k++) {
        uint64_t last = self->heaviest[k - 1].bytes;
        sum += last;
        if (2 * sum >= level->held && last >= OUTLIER_GAP * self->heaviest[k].bytes &&
            last >= OUTLIER_FACTOR * ((level->held - sum) / (count - k)))
            return k;
    }
    return 0;
}

static struct level take_outliers(struct descent *self, size_t count)
{
    const struct graph *graph = self->tree->graph;
    struct weighed first = self->heaviest[0];
    uint64_t size = graph_size(graph, first.object);
    struct level level = {.is_outlier = true,
                          .is_block = !has_known_type(graph, first.object) &&
                                      size > MAX_DISTINCT_SIZE && size < first.bytes / 2};
    for (size_t i = 0; i < count; i++)
        vec_push(&level.objects, self->heaviest[i].object);
    vec_each (child, &self->children)
        bits_remove(self->seen, *child);
    return level;
}

/* A level of a few objects is the contents too, if they are a good part of the weight themselves.
 */
static bool is_step_on_the_way(const struct level *level)
{
    if (level->linkage == LINKAGE_POOL)
        return false;
    return (level->objects.len < MIN_MANY || level->is_outlier) &&
           level->own / MIN_OF_LEVEL < level->held / 100;
}

void descent_find_many(struct chain *chain)
{
    chain->many = 0;
    for (size_t i = 0; i < chain->levels.len; i++)
        chain->many = chain->levels.at[i].is_outlier ? i : chain->many;
    while (chain->many + 1 < chain->levels.len &&
           is_step_on_the_way(&chain->levels.at[chain->many]))
        chain->many++;
}

static void descend(struct descent *self, struct level level)
{
    struct chain *chain = self->chain;

    for (;;) {
        complete(self, &level);
        vec_push(&chain->levels, level);
        if (chain->levels.len == MAX_LEVELS)
            return;
        size_t outliers =
            chain->root_name == NONE || level.is_outlier || level.linkage == LINKAGE_POOL
                ? 0
                : count_outliers(self, &level);
        if (outliers) {
            level = take_outliers(self, outliers);
            continue;
        }
        if (!self->children.len)
            return;
        uint64_t above = level.held;
        /* However little each part of a struct has, the largest is the next thing to say. */
        bool is_mostly_below = level.objects.len < MIN_MANY && level.own < above / 2;
        level = entries_choose(self->tree, &self->children, level.objects.len);
        if (!is_mostly_below &&
            tree_held_by_all(self->tree, &level.objects) / MIN_OF_LEVEL < above / 100) {
            vec_free(&level.objects);
            return;
        }
    }
}

void descent_run(struct chain *chain, const struct tree *tree, struct level first,
                 const u32_vec *taken)
{
    struct descent self = {.tree = tree, .chain = chain, .seen = bits_new(tree->graph->count)};
    bits_add_all(self.seen, taken->at, taken->len);
    descend(&self, first);
    alloc_free(self.seen);
    vec_free(&self.children);
}
