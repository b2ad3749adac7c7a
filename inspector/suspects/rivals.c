#include "suspects/rivals.h"

#include "graph/owners.h"
#include "graph/query.h"
#include "suspects/headers.h"
#include "suspects/shape.h"
#include "suspects/shortcuts.h"

enum {
    /* A rival points to this percentage of the elements, at least. */
    MIN_COVERED = 30,
    /* It takes them over if it has this percentage of their number, at least. */
    MIN_REACH = 110,
    MAX_PEERS_READ = 20000,
    WORDS_COMPARED = 128,
    MAX_LEVELS_COMPARED = 3,
};

struct contest {
    const struct tree *tree;
    const u32_vec *objects;
    uint64_t *is_member;
    const uint64_t *is_inside; /* What the members own may point back at them, and is no rival. */
    bool counts_owners;        /* An edge counts even if it is from the member's owner. */
    u32_vec sources;           /* The objects of the rival. */
};

static bool is_firm(uint32_t edge)
{
    return edge_strength(edge) != EDGE_DOUBTFUL;
}

static uint64_t count_hits(const struct contest *self, uint32_t source)
{
    const struct graph *graph = self->tree->graph;
    uint64_t hits = 0;
    graph_each_edge (edge, graph, source)
        hits += bits_has(self->is_member, edge_target(*edge)) && is_firm(*edge) &&
                (self->counts_owners || graph->owner[edge_target(*edge)] != source);
    return hits;
}

/* Lists the referrers of the kind that points to the most members. With `needed`, only a kind that
 * points to that object counts. */
static void find_sources(struct contest *self, uint32_t needed)
{
    const struct graph *graph = self->tree->graph;
    size_t kinds = graph->classes.names.entries.len;
    AUTO_FREE uint64_t *hits = alloc_zeroed(kinds, sizeof *hits), *is_eligible = bits_new(kinds);
    AUTO_VEC u32_vec all = {0};
    for (uint32_t source = 0; source < graph->count; source++) {
        uint64_t own = bits_has(self->is_inside, source) ? 0 : count_hits(self, source);
        if (!own)
            continue;
        hits[kind_of(graph, source)] += own;
        vec_push(&all, source);
        graph_each_edge (edge, graph, source)
            if (needed == NONE || (edge_target(*edge) == needed && is_firm(*edge)))
                bits_add(is_eligible, kind_of(graph, source));
    }
    uint32_t best = NONE;
    for (uint32_t kind = 0; kind < kinds; kind++)
        if (bits_has(is_eligible, kind) && (best == NONE || hits[kind] > hits[best]))
            best = kind;
    vec_each (source, &all)
        if (kind_of(graph, *source) == best)
            vec_push(&self->sources, *source);
}

/* Adds the other nodes of the lists and trees that the sources are nodes of. */
static void complete_sources(struct contest *self)
{
    const struct graph *graph = self->tree->graph;
    AUTO_FREE uint64_t *has = bits_new(graph->count);
    vec_each (source, &self->sources)
        bits_add(has, *source);
    for (size_t i = 0; i < self->sources.len; i++) {
        uint32_t source = self->sources.at[i], kind = kind_of(graph, source),
                 owner = graph->owner[source];
        if (owner < graph->count && kind_of(graph, owner) == kind && bits_add(has, owner))
            vec_push(&self->sources, owner);
        graph_each_edge (edge, graph, source) {
            uint32_t child = edge_target(*edge);
            if (graph->owner[child] == source && kind_of(graph, child) == kind &&
                !bits_has(self->is_inside, child) && bits_add(has, child))
                vec_push(&self->sources, child);
        }
    }
}

/* What objects must have to pass for more of a level's: its kind, or a size within its range. */
struct likeness {
    uint32_t kind;
    uint64_t min_size, max_size;
};

static struct likeness likeness_of(const struct graph *graph, const u32_vec *objects)
{
    enum { SAMPLED = 256 };
    struct likeness likeness = {kind_of(graph, vec_at(objects, objects->len / 2)), UINT64_MAX, 0};
    size_t sampled = 0, of_kind = 0;
    for (size_t i = 0; i < objects->len; i += objects->len / SAMPLED + 1, sampled++) {
        of_kind += kind_of(graph, objects->at[i]) == likeness.kind;
        likeness.min_size = MIN(likeness.min_size, graph_size(graph, objects->at[i]));
        likeness.max_size = MAX(likeness.max_size, graph_size(graph, objects->at[i]));
    }
    return 10 * of_kind >= 9 * sampled ? (struct likeness){likeness.kind, UINT64_MAX, 0} : likeness;
}

/* Lists the members that the sources point to, and the other objects like them. */
static u32_vec list_reach(const struct contest *self, const u32_vec *sources)
{
    const struct graph *graph = self->tree->graph;
    struct likeness likeness = likeness_of(graph, self->objects);
    AUTO_FREE uint64_t *seen = bits_new(graph->count);
    u32_vec reach = {0};
    vec_each (source, sources)
        bits_add(seen, *source);
    vec_each (source, sources) {
        graph_each_edge (edge, graph, *source) {
            uint32_t target = edge_target(*edge);
            if (!is_firm(*edge) || !bits_add(seen, target))
                continue;
            uint64_t size = graph_size(graph, target);
            bool is_like = kind_of(graph, target) == likeness.kind ||
                           (size >= likeness.min_size && size <= likeness.max_size);
            if (bits_has(self->is_member, target) ||
                (is_like && !bits_has(self->tree->is_explained, target)))
                vec_push(&reach, target);
        }
    }
    return reach;
}

static struct rival measure(struct contest *self)
{
    struct rival rival = {.owner = vec_at(&self->sources, 0)};
    complete_sources(self);
    AUTO_VEC u32_vec reach = list_reach(self, &self->sources);
    vec_each (object, &reach)
        rival.covered += bits_has(self->is_member, *object);
    rival.reach = reach.len;
    return rival;
}

static void contest_open(struct contest *self, const struct tree *tree, const u32_vec *objects,
                         const uint64_t *is_inside)
{
    *self = (struct contest){tree, objects, bits_new(tree->graph->count), is_inside, false, {0}};
    bits_add_all(self->is_member, objects->at, objects->len);
}

static void contest_close(struct contest *self)
{
    alloc_free(self->is_member);
    vec_free(&self->sources);
}

static struct rival hold_contest(struct contest *self, uint32_t needed)
{
    find_sources(self, needed);
    struct rival rival = self->sources.len ? measure(self) : (struct rival){.owner = NONE};
    if (100 * rival.covered < MIN_COVERED * self->objects->len)
        rival.owner = NONE;
    return rival;
}

/* Gives the objects to the sources, except those that the sources themselves hang from. Returns
 * whether any has a new owner. */
static bool hand_over(struct graph *graph, const u32_vec *objects, const u32_vec *sources)
{
    AUTO_FREE uint64_t *is_offered = bits_new(graph->count), *is_above = bits_new(graph->count);
    vec_each (source, sources)
        for (uint32_t object = *source; object < graph->count && bits_add(is_above, object);)
            object = graph->owner[object];
    vec_each (object, objects)
        if (!bits_has(is_above, *object))
            bits_add(is_offered, *object);
    bool has_changed = false;
    vec_each (source, sources) {
        graph_each_edge (edge, graph, *source) {
            uint32_t target = edge_target(*edge);
            if (!is_firm(*edge) || !bits_has(is_offered, target))
                continue;
            bits_remove(is_offered, target);
            has_changed |= graph->owner[target] != *source;
            owners_change(graph, target, *source);
        }
    }
    return has_changed;
}

/* Nothing that is lost can be an owner, and what the members own cannot be theirs. */
static void add_unreachable(const struct graph *graph, uint64_t *set)
{
    for (uint32_t i = graph->reached; i < graph->count; i++)
        bits_add(set, graph->order[i]);
}

/* A container's type says who owns its elements, and that is not to be argued with. */
static bool is_owned_by_type(const struct graph *graph, uint32_t object)
{
    uint32_t owner = graph->owner[object];
    return graph_type_info(graph, object)->evidence == EVIDENCE_CONTAINER ||
           (owner < graph->count && graph_type_info(graph, owner)->evidence == EVIDENCE_CONTAINER);
}

/* Returns the array among the chain's contents that has the most pointers, or NONE. */
static uint32_t find_largest_array(const struct graph *graph, const uint64_t *contents,
                                   const struct level *top, size_t min_edges)
{
    uint32_t largest = NONE;
    for (uint32_t object = 0; object < graph->count; object++) {
        uint32_t edges = graph->first_edge[object + 1] - graph->first_edge[object];
        if (edges >= min_edges && bits_has(contents, object) && object != top->objects.at[0]) {
            largest = object;
            min_edges = edges + 1;
        }
    }
    return largest;
}

/* An element points back at its container's owner. So whoever has one element may have come to own
 * the true container through it. This gives that container to another way from a root. */
static bool free_true_container(const struct tree *tree, const struct chain *chain)
{
    enum { MAX_STEPS_UP = 4 };
    struct graph *graph = tree->graph;
    const struct level *many = &vec_at(&chain->levels, chain->many);
    if (!many->is_in_array || is_owned_by_type(graph, many->objects.at[0]))
        return false;
    AUTO_FREE uint64_t *is_inside = chain_contents(chain, tree);
    uint32_t array = find_largest_array(graph, is_inside, chain_top_of_contents(chain),
                                        many->entries / 100 * MIN_REACH + MIN_MANY);
    CLEANUP(contest_close) struct contest self;
    contest_open(&self, tree, &many->objects, is_inside);
    if (array == NONE || 2 * count_hits(&self, array) < many->entries)
        return false;
    add_unreachable(graph, is_inside);
    for (uint32_t object = array, steps = 0;
         object < graph->count && !bits_has(self.is_member, object) && steps < MAX_STEPS_UP;
         object = graph->owner[object], steps++) {
        AUTO_VEC referrer_vec referrers = {0};
        graph_referrers(graph, object, SIZE_MAX, &referrers);
        vec_each (each, &referrers) {
            if (each->strength != EDGE_START ||
                (each->root ? each->root->class > ROOT_LOCAL : bits_has(is_inside, each->object)))
                continue;
            owners_change(graph, object,
                          each->root ? graph->count + (uint32_t)(each->root - graph->roots.at)
                                     : each->object);
            return true;
        }
    }
    return false;
}

/* With `may_settle`, the elements go to the first rival that has more of their like, and the result
 * has no owner unless that happened. */
static struct rival compare_elements(const struct tree *tree, const struct chain *chain,
                                     bool may_settle)
{
    const struct graph *graph = tree->graph;
    struct rival best = {.owner = NONE};
    if (chain->root_name == NONE || vec_at(&chain->levels, chain->many).objects.len < MIN_MANY)
        return best;
    AUTO_FREE uint64_t *is_inside = chain_contents(chain, tree);
    add_unreachable(graph, is_inside);
    size_t end = MIN(chain->levels.len, chain_end_of_elements(chain) + MAX_LEVELS_COMPARED);
    for (size_t i = chain->many; i < end; i++) {
        const struct level *level = &chain->levels.at[i];
        if (may_settle && is_owned_by_type(graph, vec_at(&level->objects, 0)))
            continue;
        CLEANUP(contest_close) struct contest self;
        contest_open(&self, tree, &level->objects, is_inside);
        struct rival rival = hold_contest(&self, NONE);
        if (rival.owner == NONE)
            continue;
        if (may_settle && 100 * rival.reach >= MIN_REACH * level->objects.len) {
            AUTO_VEC u32_vec reach = list_reach(&self, &self.sources);
            return hand_over(tree->graph, &reach, &self.sources) ? rival : best;
        }
        if (!may_settle && 2 * rival.covered >= level->objects.len)
            return rival;
    }
    return best;
}

struct rival rivals_find(const struct tree *tree, const struct chain *chain)
{
    return compare_elements(tree, chain, false);
}

/* An array may point to many more elements than it owns, since nearer roots have taken some each.
 * It gets them back, unless another structure has nearly all of them too. */
static bool reclaim_elements(const struct tree *tree, const struct chain *chain)
{
    struct graph *graph = tree->graph;
    const struct level *many = &vec_at(&chain->levels, chain->many);
    if (!chain->many || !many->is_in_array || many->linkage || many[-1].objects.len >= MIN_MANY)
        return false;
    const u32_vec *arrays = &many[-1].objects;
    uint64_t edges = 0;
    vec_each (array, arrays)
        edges += graph->first_edge[*array + 1] - graph->first_edge[*array];
    if (100 * edges < MIN_REACH * many->objects.len)
        return false;
    AUTO_FREE uint64_t *is_inside = chain_contents(chain, tree);
    add_unreachable(graph, is_inside);
    CLEANUP(contest_close) struct contest self;
    contest_open(&self, tree, &many->objects, is_inside);
    AUTO_VEC u32_vec reach = list_reach(&self, arrays);
    if (100 * reach.len < MIN_REACH * many->objects.len ||
        is_owned_by_type(graph, vec_at(&reach, reach.len - 1)))
        return false;
    CLEANUP(contest_close) struct contest wider;
    contest_open(&wider, tree, &reach, is_inside);
    wider.counts_owners = true;
    return hold_contest(&wider, NONE).covered * MIN_REACH < 100 * reach.len &&
           hand_over(graph, &reach, arrays);
}

bool objects_like(const struct tree *tree, uint32_t object, u32_vec *peers)
{
    const struct graph *graph = tree->graph;
    uint32_t kind = kind_of(graph, object);
    AUTO_VEC u32_vec candidates = {0};
    for (uint32_t other = 0; other < graph->count; other++)
        if (kind_of(graph, other) == kind)
            vec_push(&candidates, other);
    if (has_known_type(graph, object)) {
        vec_append(peers, candidates.at, candidates.len);
        return true;
    }
    if (candidates.len > MAX_PEERS_READ)
        return false;
    struct object_words model, words;
    object_words_read(&model, graph, object);
    vec_each (other, &candidates) {
        object_words_read(&words, graph, *other);
        if (*other == object || shapes_are_alike(graph, &model, &words, WORDS_COMPARED))
            vec_push(peers, *other);
    }
    return true;
}

static bool is_distinct(const struct graph *graph, uint32_t object)
{
    const struct type_info *type = graph_type_info(graph, object);
    if (has_known_type(graph, object))
        return type->evidence != EVIDENCE_CONTAINER && !type->is_array;
    uint64_t size = graph_size(graph, object);
    return size >= MIN_DISTINCT_SIZE && size <= MAX_DISTINCT_SIZE;
}

const struct level *chain_subject(const struct chain *chain, const struct graph *graph)
{
    const struct level *outliers = chain_outliers(chain),
                       *many = &vec_at(&chain->levels, chain->many);
    if (outliers) {
        for (const struct level *level = outliers; level < many && level < outliers + 3; level++)
            if (is_distinct(graph, vec_at(&level->objects, 0)) && !level[1].is_in_array)
                return level;
        return outliers;
    }
    for (const struct level *level = many; level-- > chain->levels.at;)
        if (level->objects.len == 1 && is_distinct(graph, level->objects.at[0]) &&
            !level[1].is_in_array)
            return level;
    return NULL;
}

/* A global such as `current_client` is nearer than the list of all clients, but does not own one.
 */
static bool settle_subject(const struct tree *tree, const struct chain *chain)
{
    const struct graph *graph = tree->graph;
    const struct level *subject = chain_outliers(chain) ? NULL : chain_subject(chain, graph);
    AUTO_VEC u32_vec peers = {0};
    if (!subject || is_owned_by_type(graph, subject->objects.at[0]) ||
        !objects_like(tree, subject->objects.at[0], &peers) || peers.len < 3)
        return false;
    uint32_t object = subject->objects.at[0];
    AUTO_FREE uint64_t *is_inside = bits_new(graph->count);
    bits_add(is_inside, object);
    tree_add_descendants(tree, is_inside, NULL);
    add_unreachable(graph, is_inside);
    CLEANUP(contest_close) struct contest self;
    contest_open(&self, tree, &(u32_vec){&object, 1, 1}, is_inside);
    self.objects = &peers;
    find_sources(&self, object);
    if (!self.sources.len)
        return false;
    uint32_t source = self.sources.at[0];
    vec_each (peer, &peers)
        bits_add(self.is_member, *peer);
    if (kind_of(graph, source) == kind_of(graph, object) || 2 * measure(&self).covered <= peers.len)
        return false;
    owners_change(tree->graph, object, source);
    return true;
}

bool rivals_settle(struct tree *tree, const struct chain *chain)
{
    if (!shortcuts_settle(tree, chain) && !headers_settle(tree, chain) &&
        compare_elements(tree, chain, true).owner == NONE && !reclaim_elements(tree, chain) &&
        !free_true_container(tree, chain) && !settle_subject(tree, chain))
        return false;
    if (!owners_reorder(tree->graph))
        return false;
    tree_add_up(tree);
    return true;
}

/* An object may keep a weak pointer to itself, as std::enable_shared_from_this does. */
static bool has_weak_pointers(const struct graph *graph, struct vtable_reader *reader,
                              uint32_t object)
{
    struct object_words words;
    struct vtable_description class;
    object_words_read(&words, graph, object);
    if (!words.count || !graph->runtimes.vtables->describe(reader, words.at[0], &class))
        return false;
    alloc_free(class.own_name);
    alloc_free(class.object_name);
    uint64_t own = 0;
    for (size_t i = 0; i < words.count; i++)
        own += words.at[i] == words.address;
    return class.role != DYNAMIC_PLAIN && graph->runtimes.vtables->count_weak_pointers(
                                              graph->memory, words.address, class.header) > own;
}

uint32_t rivals_find_weakly_held(const struct tree *tree, const struct chain *chain)
{
    const struct graph *graph = tree->graph;
    if (!graph->runtimes.has_vtables)
        return NONE;
    struct vtable_reader *reader = graph->runtimes.vtables->open(graph_image(graph));
    uint32_t kind = NONE;
    for (size_t i = chain->many; kind == NONE && i < chain->levels.len; i++) {
        const u32_vec *objects = &chain->levels.at[i].objects;
        uint32_t object = objects->at[objects->len / 2], owner = graph->owner[object];
        bool is_declared = graph_class(graph, object)->label || is_owned_by_type(graph, object);
        if (objects->len >= MIN_MANY && !is_declared && owner < graph->count &&
            has_weak_pointers(graph, reader, object))
            kind = kind_of(graph, object);
    }
    graph->runtimes.vtables->close(reader);
    return kind != NONE && rivals_find(tree, chain).owner != NONE ? kind : NONE;
}
