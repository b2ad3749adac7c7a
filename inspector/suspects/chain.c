#include "suspects/chain.h"

#include "base/sort.h"
#include "suspects/children.h"
#include "suspects/shape.h"

enum {
    MAX_LEVELS = 96,
    /* The descent ends where the next level would have less than this percentage of the weight. */
    MIN_OF_LEVEL = 30,
    /* One kind stands for all the children if it has this percentage of their weight, as in
     * Eclipse's Memory Analyzer. */
    DOMINANT = 70,
    /* A struct seldom has this many pointers, so their owner is an array whatever they lead to. */
    MIN_MIXED_ARRAY = 64,
    MIN_MIXED_GLOBAL = 1024,
    MAX_OUTLIERS = 8,
    /* An outlier has this many times the mean of the rest. It also has OUTLIER_GAP times as much as
     * the next, which keeps the blocks of a pool that doubles from being outliers. */
    OUTLIER_FACTOR = 8,
    OUTLIER_GAP = 3,
    NODES_SAMPLED = 256,
    /* A pool's blocks are at least this large, and grow by no more than this factor. */
    MIN_POOL_BLOCK = 4096,
    MAX_POOL_GROWTH = 4,
    /* A table's children are no elements if they have this many times less than its elements, as
     * short keys have beside large values. */
    MAX_WEIGHT_RATIO = 16,
    /* Shards are joined if all of them have this percentage of what the chain had found. MongoDB
     * keeps its cursors in 16 tables. */
    MIN_OF_ALL_SHARDS = 103,
    /* To give up steps that the descent was sure of takes more. */
    MIN_OF_MISSED_SHARDS = 125,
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

struct kind_total {
    uint32_t kind;
    uint64_t count, bytes;
};

/* Returns the kind with the most weight, and in `most_objects` the count of the commonest. */
static struct kind_total find_heaviest_kind(const struct tree *tree, const u32_vec *objects,
                                            bool own_only, uint64_t *most_objects)
{
    size_t kinds = tree->graph->classes.names.entries.len;
    AUTO_FREE struct kind_total *totals = alloc_zeroed(kinds, sizeof *totals);
    struct kind_total heaviest = {0};
    *most_objects = 0;
    vec_each (object, objects) {
        uint32_t kind = kind_of(tree->graph, *object);
        struct kind_total *total = &totals[kind];
        *total = (struct kind_total){
            kind, total->count + 1,
            total->bytes + (own_only ? tree_weight(tree, *object) : tree->held[*object])};
        heaviest = total->bytes >= heaviest.bytes ? *total : heaviest;
        *most_objects = MAX(*most_objects, total->count);
    }
    return heaviest;
}

static void take_kind(const struct graph *graph, const u32_vec *objects, uint32_t kind,
                      struct level *level)
{
    vec_each (object, objects)
        if (kind_of(graph, *object) == kind)
            vec_push(&level->objects, *object);
}

static void take_heaviest_of_each(const struct descent *self, bool is_of_root, struct level *level)
{
    const struct tree *tree = self->tree;
    const uint32_t *owner = tree->graph->owner;
    vec_each (child, &self->children) {
        uint32_t *last = level->objects.len ? vec_last(&level->objects) : NULL;
        if (!last || (!is_of_root && owner[*last] != owner[*child]))
            vec_push(&level->objects, *child);
        else if (tree->held[*child] > tree->held[*last])
            *last = *child;
    }
}

/* The head and the tail of a list each own half of it, and so do the branches of a tree. */
static void take_comparable(const struct descent *self, struct level *level)
{
    const struct tree *tree = self->tree;
    uint32_t first = vec_at(&level->objects, 0);
    vec_each (child, &self->children)
        if (*child != first && kind_of(tree->graph, *child) == kind_of(tree->graph, first) &&
            tree->held[*child] >= tree->held[first] / OUTLIER_FACTOR)
            vec_push(&level->objects, *child);
}

/* A struct may point to several objects of one size by chance. That matters if one of them holds
 * most, since it would be called one among its like. */
static bool are_alike(const struct descent *self, uint32_t kind)
{
    const struct tree *tree = self->tree;
    uint32_t heaviest = vec_at(&self->children, 0);
    uint64_t bytes = 0;
    vec_each (child, &self->children) {
        bytes += tree->held[*child];
        heaviest = tree->held[*child] > tree->held[heaviest] ? *child : heaviest;
    }
    if (2 * tree->held[heaviest] < bytes || self->children.len >= MIN_MIXED_ARRAY ||
        has_known_type(tree->graph, heaviest))
        return true;
    struct object_words model, words;
    object_words_read(&model, tree->graph, heaviest);
    size_t alike = 0;
    vec_each (child, &self->children) {
        object_words_read(&words, tree->graph, *child);
        alike += kind_of(tree->graph, *child) == kind &&
                 shapes_are_alike(tree->graph, &words, &model, MAX_SHAPE_WORDS);
    }
    return 100 * alike >= DOMINANT * self->children.len;
}

/* A table may point to other things beside its elements. They are left out if they are of other
 * kinds, and far lighter. Where one element holds most, the light ones are its peers and stay. */
static void take_elements(const struct descent *self, struct kind_total heaviest, uint64_t bytes,
                          struct level *level)
{
    const struct tree *tree = self->tree;
    size_t kinds = tree->graph->classes.names.entries.len;
    AUTO_FREE struct kind_total *totals = alloc_zeroed(kinds, sizeof *totals);
    uint64_t most = 0;
    vec_each (child, &self->children) {
        totals[kind_of(tree->graph, *child)].count++;
        totals[kind_of(tree->graph, *child)].bytes += tree->held[*child];
        most = MAX(most, tree->held[*child]);
    }
    bool keeps_all =
        heaviest.count < MIN_MANY || most > bytes / MAX_OUTLIERS || heaviest.bytes / 9 < bytes / 10;
    vec_each (child, &self->children) {
        struct kind_total total = totals[kind_of(tree->graph, *child)];
        if (keeps_all ||
            total.bytes / total.count >= heaviest.bytes / heaviest.count / MAX_WEIGHT_RATIO)
            vec_push(&level->objects, *child);
    }
}

/* Chooses the entries of the next level among the children of `parents` objects, or of a root if
 * that is 0. */
static struct level choose_entries(const struct descent *self, size_t parents)
{
    const struct tree *tree = self->tree;
    const u32_vec *children = &self->children;
    uint64_t bytes = 0, most_objects, owners = 0;
    for (size_t i = 0; i < children->len; i++) {
        const uint32_t *owner = tree->graph->owner;
        bytes += tree->held[children->at[i]];
        owners += !i || (parents && owner[children->at[i]] != owner[children->at[i - 1]]);
    }
    struct kind_total heaviest = find_heaviest_kind(tree, children, false, &most_objects);
    bool is_dominant = heaviest.bytes / DOMINANT >= bytes / 100;
    bool is_uniform = children->len >= MIN_MANY * owners &&
                      100 * heaviest.count >= DOMINANT * children->len &&
                      are_alike(self, heaviest.kind);
    /* A large global struct has hundreds of pointers too, but to all sorts of things. */
    bool is_table = children->len >= MIN_MIXED_ARRAY * owners &&
                    (parents || 100 * most_objects >= DOMINANT * children->len ||
                     children->len >= MIN_MIXED_GLOBAL);

    struct level level = {.is_in_array = is_table || is_uniform};
    if (is_table) {
        take_elements(self, heaviest, bytes, &level);
    } else if (is_dominant &&
               (parents > 1 || is_uniform || heaviest.count >= MIN_MANY * MIN_MANY)) {
        take_kind(tree->graph, children, heaviest.kind, &level);
    } else {
        take_heaviest_of_each(self, !parents, &level);
        if (level.objects.len == 1)
            take_comparable(self, &level);
    }
    return level;
}

static uint64_t weight_of(const struct tree *tree, const u32_vec *objects)
{
    uint64_t bytes = 0;
    vec_each (object, objects)
        bytes += tree->held[*object];
    return bytes;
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

static void find_many(struct chain *chain)
{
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
        level = choose_entries(self, level.objects.len);
        if (!is_mostly_below &&
            weight_of(self->tree, &level.objects) / MIN_OF_LEVEL < above / 100) {
            vec_free(&level.objects);
            return;
        }
    }
}

/* Appends the objects of a kind that `top` points to, directly or through what it owns of other
 * kinds. A nearer root may have taken a few of them. */
static void collect_below(const struct tree *tree, uint32_t top, uint32_t kind, u32_vec *found)
{
    const struct graph *graph = tree->graph;
    AUTO_FREE uint64_t *seen = bits_new(graph->count);
    AUTO_VEC u32_vec stack = {0};
    vec_push(&stack, top);
    while (stack.len) {
        uint32_t object = stack.at[--stack.len];
        graph_each_edge (edge, graph, object) {
            uint32_t child = edge_target(*edge);
            bool is_element = kind_of(graph, child) == kind;
            if ((graph->owner[child] == object ||
                 (is_element && edge_strength(*edge) == EDGE_START)) &&
                tree->held[child] && bits_add(seen, child))
                vec_push(is_element ? found : &stack, child);
        }
    }
}

/* Lists the objects of the typed level's kind that lie below the container, if they weigh at least
 * this percentage of that level. */
static u32_vec list_all_shards(const struct tree *tree, const struct level *container,
                               const struct level *typed, uint64_t min_percent)
{
    const struct graph *graph = tree->graph;
    uint32_t kind = kind_of(graph, typed->objects.at[0]);
    u32_vec all = {0};
    if (!runtimes_is_library_type(classes_text(&graph->classes, kind)) && !typed->linkage)
        collect_below(tree, container->objects.at[0], kind, &all);
    if (weight_of(tree, &all) / min_percent < typed->held / 100)
        vec_free(&all);
    return all;
}

/* Replaces the levels below the container with these elements, and what lies below those. */
static void descend_again(struct chain *chain, const struct tree *tree,
                          const struct level *container, u32_vec elements)
{
    for (; vec_last(&chain->levels) > container; chain->levels.len--)
        alloc_free(vec_last(&chain->levels)->objects.at);
    struct descent self = {.tree = tree, .chain = chain, .seen = bits_new(tree->graph->count)};
    vec_each (object, &elements)
        bits_add(self.seen, *object);
    descend(&self, (struct level){.objects = elements});
    chain->many = 0;
    find_many(chain);
    alloc_free(self.seen);
    vec_free(&self.children);
}

/* Returns the first level with a type that follows a level without one, or null. */
static const struct level *typed_after(const struct chain *chain, const struct graph *graph,
                                       const struct level *container)
{
    const struct level *typed = container;
    while (typed <= vec_last(&chain->levels) && !has_known_type(graph, typed->objects.at[0]))
        typed++;
    return typed == container || typed > vec_last(&chain->levels) ? NULL : typed;
}

/* The descent may have gone into one shard alone, or on into one element. The container is then
 * further up: it is the last single object that still has nearly all the weight. */
static bool join_shards_above(struct chain *chain, const struct tree *tree)
{
    const struct level *many = &chain->levels.at[chain->many];
    for (const struct level *container = chain->levels.at; container < many; container++) {
        const struct level *typed = typed_after(chain, tree->graph, container);
        if (!typed || container->objects.len != 1 || container[1].is_outlier ||
            container[1].held / DOMINANT >= container->held / 100)
            continue;
        u32_vec all = list_all_shards(tree, container, typed, MIN_OF_MISSED_SHARDS);
        if (all.len >= MIN_MANY && 2 * weight_of(tree, &all) > container->held) {
            descend_again(chain, tree, container, all);
            return true;
        }
        vec_free(&all);
    }
    return false;
}

/* A container that is split into shards reaches its elements by ways that differ from shard to
 * shard, and the descent takes one of them. If nothing on the way has a type, but the elements do,
 * this puts all the elements directly below the container. */
static void join_shards(struct chain *chain, const struct tree *tree)
{
    if (join_shards_above(chain, tree))
        return;
    size_t kept = chain->many;
    while (kept && chain->levels.at[kept - 1].objects.len != 1)
        kept--;
    const struct level *container = kept ? &chain->levels.at[kept - 1] : NULL,
                       *typed = kept ? typed_after(chain, tree->graph, container) : NULL;
    if (!typed || 2 * typed->held < chain->levels.at[chain->many].held)
        return;
    u32_vec all = list_all_shards(tree, container, typed, MIN_OF_ALL_SHARDS);
    if (all.len)
        descend_again(chain, tree, container, all);
}

bool chain_follow(struct chain *chain, const struct tree *tree)
{
    const struct graph *graph = tree->graph;
    *chain = (struct chain){0};
    if (!tree->bytes)
        return false;
    for (uint32_t name = 0; name < graph->root_names.list.len; name++)
        if (tree->held_by_root[name] > tree->held_by_root[chain->root_name])
            chain->root_name = name;
    struct descent self = {.tree = tree, .chain = chain, .seen = bits_new(graph->count)};
    vec_each (root, &graph->roots) {
        uint32_t object = edge_target(root->edge);
        if (root->name == chain->root_name && graph_root_of(graph, object) == root &&
            tree->held[object] && bits_add(self.seen, object))
            vec_push(&self.children, object);
    }
    if (self.children.len)
        descend(&self, choose_entries(&self, 0));
    find_many(chain);
    alloc_free(self.seen);
    vec_free(&self.children);
    join_shards(chain, tree);
    return chain->levels.len;
}

void chain_of_kind(struct chain *chain, const struct tree *tree, uint32_t kind)
{
    const struct graph *graph = tree->graph;
    *chain = (struct chain){.root_name = NONE};
    struct descent self = {.tree = tree, .chain = chain, .seen = bits_new(graph->count)};
    struct level level = {0};
    for (uint32_t i = 0; i < graph->reached; i++)
        if (kind_of(graph, graph->order[i]) == kind && tree->held[graph->order[i]] &&
            bits_add(self.seen, graph->order[i]))
            vec_push(&level.objects, graph->order[i]);
    if (level.objects.len)
        descend(&self, level);
    alloc_free(self.seen);
    vec_free(&self.children);
}

bool chain_of_heaviest_kind(struct chain *chain, const struct tree *tree)
{
    const u32_vec reachable = {tree->graph->order, tree->graph->reached, tree->graph->reached};
    chain_of_kind(chain, tree, find_heaviest_kind(tree, &reachable, true, &(uint64_t){0}).kind);
    return chain->levels.len;
}

void chain_free(struct chain *chain)
{
    vec_each (level, &chain->levels)
        vec_free(&level->objects);
    vec_free(&chain->levels);
}

const struct level *chain_outliers(const struct chain *chain)
{
    for (size_t i = chain->levels.len; i--;)
        if (chain->levels.at[i].is_outlier && !chain->levels.at[i].is_block)
            return &chain->levels.at[i];
    return NULL;
}

size_t chain_end_of_elements(const struct chain *chain)
{
    size_t count = vec_at(&chain->levels, chain->many).objects.len, end = chain->many + 1;
    while (end < chain->levels.len && 4 * chain->levels.at[end].objects.len >= 3 * count &&
           3 * chain->levels.at[end].objects.len <= 4 * count)
        end++;
    return end;
}

const struct level *chain_top_of_contents(const struct chain *chain)
{
    const struct level *many = &vec_at(&chain->levels, chain->many);
    return many->is_in_array && chain->many ? many - 1 : many;
}

uint64_t *chain_contents(const struct chain *chain, const struct tree *tree)
{
    const struct graph *graph = tree->graph;
    const struct level *top = chain_top_of_contents(chain);
    uint64_t *contents = bits_new(graph->count);
    for (const struct level *level = top; level <= vec_last(&chain->levels); level++)
        bits_add_all(contents, level->objects.at, level->objects.len);
    /* An outlier in a list owns the nodes after it, which are not its contents. */
    AUTO_FREE uint64_t *peers = top->is_outlier ? bits_new(graph->count) : NULL;
    if (peers)
        vec_each (object, &top[-1].objects)
            bits_add(peers, *object);
    tree_add_descendants(tree, contents, peers);
    return contents;
}
