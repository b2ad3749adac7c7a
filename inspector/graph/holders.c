#include "graph/holders.h"

#include "graph/holder_tree.h"

/* All are in percent. A node gets a row as a container if it holds MIN_OF_CONTAINER of the heap, or
 * MIN_OF_EACH if a field names it, and if each of its entries holds MIN_OF_EACH on average. A node
 * whose child keeps MAX_OF_PARENT of it is passed over for that child, as Eclipse's Memory Analyzer
 * does. An unnamed node with ALL_OF_ROOT of its root would only repeat the root's row. */
enum { MIN_OF_CONTAINER = 5, MIN_OF_EACH = 1, MAX_OF_PARENT = 70, ALL_OF_ROOT = 95 };

struct node_facts {
    uint32_t root,
        heaviest; /* `heaviest` is the node at or below this one with the most bytes of its own */
    bool is_container, is_passed_through;
    uint32_t row; /* or NONE */
};

struct ranking {
    struct holders *holders;
    const struct paths *paths;
    struct node_facts *facts;
    const uint64_t *examples; /* for each node */
};

static void classify_nodes(struct ranking *self)
{
    const struct path_node *nodes = self->paths->nodes.at;
    uint64_t hundredth = self->holders->live_bytes / 100;
    for (uint32_t i = 0; i < self->paths->nodes.len; i++) {
        uint32_t parent = nodes[i].parent;
        uint64_t held = nodes[i].held.bytes;
        struct node_facts *facts = &self->facts[i];
        *facts = (struct node_facts){parent == NONE ? i : self->facts[parent].root, i,
                                     parent == NONE, false, NONE};
        if (parent == NONE || !nodes[i].entries)
            continue;
        facts->is_container =
            self->facts[parent].is_container &&
            held >= (nodes[i].label ? MIN_OF_EACH : MIN_OF_CONTAINER) * hundredth &&
            held / nodes[i].entries >= MIN_OF_EACH * hundredth;
        self->facts[parent].is_passed_through |=
            facts->is_container && held / MAX_OF_PARENT >= nodes[parent].held.bytes / 100;
    }
    for (size_t i = self->paths->nodes.len; i--;) {
        uint32_t *above = nodes[i].parent == NONE ? NULL : &self->facts[nodes[i].parent].heaviest;
        if (above && nodes[self->facts[i].heaviest].own.bytes > nodes[*above].own.bytes)
            *above = self->facts[i].heaviest;
    }
}

static bool deserves_row(const struct ranking *self, uint32_t index)
{
    const struct node_facts *facts = &self->facts[index];
    const struct path_node *node = &self->paths->nodes.at[index],
                           *root = &self->paths->nodes.at[facts->root];
    bool says_nothing_new = node->depth == 1 && !node->label &&
                            node->held.bytes / ALL_OF_ROOT >= root->held.bytes / 100;
    return node->held.objects && (node == root || (facts->is_container &&
                                                   !facts->is_passed_through && !says_nothing_new));
}

struct row {
    uint64_t root_bytes, bytes;
    uint32_t root, node;
};

static int by_size(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->root != b->root)
        return a->root_bytes != b->root_bytes ? COMPARE(b->root_bytes, a->root_bytes)
                                              : COMPARE(a->root, b->root);
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->node, b->node);
}

static void add_rows(struct ranking *self, const struct dominators *dominators)
{
    const struct paths *paths = self->paths;
    const struct path_node *nodes = paths->nodes.at;
    struct intern *strings = &self->holders->strings;
    AUTO_VEC VEC(struct row) rows = {0};
    for (uint32_t i = 0; i < paths->nodes.len; i++)
        if (deserves_row(self, i))
            vec_push(&rows, {nodes[self->facts[i].root].held.bytes, nodes[i].held.bytes,
                             self->facts[i].root, i});
    vec_sort(&rows, by_size);
    vec_each (row, &rows) {
        uint32_t heaviest = self->facts[row->node].heaviest;
        self->facts[row->node].row = (uint32_t)self->holders->list.len;
        vec_push(&self->holders->list,
                 {.name = intern_take(strings, paths_join(paths, row->node, 0)),
                  .inner = row->node == row->root
                               ? NULL
                               : intern_take(strings, paths_join_briefly(paths, row->node)),
                  .objects = nodes[row->node].held.objects,
                  .bytes = row->bytes,
                  .released = dominators->released[row->node],
                  .main_type = nodes[heaviest].is_mixed
                                   ? intern_take(strings, paths_name(paths, heaviest))
                                   : intern_copy(strings, classes_text(&paths->graph->classes,
                                                                       nodes[heaviest].main_type)),
                  .main_objects = nodes[heaviest].own.objects - nodes[heaviest].inside,
                  .example = self->examples[heaviest]});
    }
}

/* Bytes by row and name. */
struct tallies {
    struct map index;
    VEC(struct {
        uint32_t row;
        struct share share;
    }) list;
};

/* Adds to the row of each node from `node` up to, but not including, `end`. `name` is a number in
 * the holders' strings. */
static void tally(const struct ranking *self, struct tallies *tallies, uint32_t node, uint32_t end,
                  uint32_t name, uint64_t bytes)
{
    for (; node != end; node = self->paths->nodes.at[node].parent) {
        uint32_t row = self->facts[node].row,
                 *index = row == NONE ? NULL : map_at(&tallies->index, key_pair(row, name));
        if (index && *index == NONE) {
            *index = (uint32_t)tallies->list.len;
            vec_push(&tallies->list, {row, {intern_get(&self->holders->strings, name), 0}});
        }
        if (index)
            vec_at(&tallies->list, *index).share.bytes += bytes;
    }
}

static void tallies_free(struct tallies *tallies)
{
    map_free(&tallies->index);
    vec_free(&tallies->list);
}

/* A sharer is named up to the node at which its path parts from the holder's. */
static void add_sharers(struct ranking *self, const struct dominators *dominators)
{
    const struct paths *paths = self->paths;
    CLEANUP(tallies_free) struct tallies tallies = {0};
    vec_each (sharing, &dominators->sharings) {
        uint32_t common = paths_common(paths, sharing->from, sharing->to), branch = sharing->from;
        while (branch != common && paths->nodes.at[branch].parent != common)
            branch = paths->nodes.at[branch].parent;
        AUTO_FREE char *name =
            branch == NONE
                ? text_copy(root_names_text(&paths->graph->root_names, sharing->root_name))
                : paths_join(paths, branch, 0);
        tally(self, &tallies, paths->nodes.at[sharing->to].parent,
              common == sharing->to ? paths->nodes.at[common].parent : common,
              intern_text(&self->holders->strings, name), sharing->bytes);
    }
    vec_each (each, &tallies.list)
        shares_offer(vec_at(&self->holders->list, each->row).sharers, each->share);
}

static void add_sites(struct ranking *self, struct origins *origins)
{
    CLEANUP(tallies_free) struct tallies tallies = {0};
    CLEANUP(map_free) struct map site_of_sample = {0};
    vec_each (origin, &origins->list) {
        uint32_t *site = map_at(&site_of_sample, origin->sample), object = (uint32_t)origin->object;
        if (*site == NONE)
            *site = intern_text(&self->holders->strings,
                                names_text(&origins->names,
                                           origins_stack_from_site(origins, origin->sample).at[0]));
        tally(self, &tallies, self->paths->of_object[object], NONE, *site,
              (uint64_t)(origin->weight * (double)graph_size(self->paths->graph, object)));
    }
    vec_each (each, &tallies.list)
        shares_offer(vec_at(&self->holders->list, each->row).sites, each->share);
}

void holders_rank(struct holders *holders, const struct paths *paths,
                  const struct dominators *dominators, struct origins *origins,
                  const regex_t *focus)
{
    *holders = (struct holders){.live_objects = paths->graph->count,
                                .live_bytes = paths->graph->index.bytes,
                                .allocators = allocator_totals_copy(&paths->graph->allocators)};
    AUTO_FREE struct node_facts *facts = alloc_zeroed(paths->nodes.len, sizeof *facts);
    AUTO_FREE uint64_t *examples = holder_tree_examples(paths);
    struct ranking self = {holders, paths, facts, examples};

    holder_tree_build(&holders->tree, paths, dominators, examples, focus);
    classify_nodes(&self);
    add_rows(&self, dominators);
    add_sharers(&self, dominators);
    add_sites(&self, origins);
}
