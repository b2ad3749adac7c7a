#include "graph/owners.h"

#include <assert.h>

#include "base/sort.h"
#include "graph/bfs.h"
#include "graph/described/described.h"
#include "graph/doubts.h"
#include "graph/edges.h"

/* Two passes over a running process compare this much of an object. */
enum { HASHED_BYTES = 256 };

struct assignment {
    struct bfs bfs;
    struct typing *typing;
    uint32_t checked; /* the objects before this place in the order have had their claims checked */
    struct scanner scanner;
};

/* Checks the provisional claims on the objects that have just got their owners. Returns whether
 * that made any edges stronger, in which case the search has more to do. */
static bool check_provisional_claims(struct assignment *self)
{
    struct graph *graph = self->bfs.graph;
    bool has_changed = false;
    for (; self->typing->is_provisional && self->checked < self->bfs.count; self->checked++) {
        uint32_t object = graph->order[self->checked];
        if (!provisional_check_owner(self->typing, graph, object))
            continue;
        edges_rescan(graph, &self->scanner, object);
        bfs_revisit(&self->bfs, object);
        has_changed = true;
    }
    return has_changed;
}

/* Lets those roots of a range that have this strength claim their targets, and all that those lead
 * to. Roots of one priority set out together. */
static void claim_for_roots(struct assignment *self, size_t first, size_t end,
                            enum edge_strength strength)
{
    struct bfs *bfs = &self->bfs;
    const struct graph *graph = bfs->graph;
    for (size_t i = first; i < end; i++) {
        const struct root *root = &graph->roots.at[i];
        enum edge_strength own = bfs_strength(bfs, graph->count + (uint32_t)i, root->edge);
        if (own == strength || (own == EDGE_SLACK && strength == EDGE_INTERIOR))
            bfs_claim(bfs, edge_target(root->edge), graph->count + (uint32_t)i);
        if (i + 1 < end && root[1].priority == root->priority)
            continue;
        /* An object that is only possibly reachable contradicts no claim. */
        do
            bfs_spread(bfs, MAX(strength, EDGE_SLACK));
        while (strength != EDGE_DOUBTFUL && check_provisional_claims(self));
    }
}

/* Where the program is an interpreter, native code works for the interpreted program. */
static bool is_script(const struct graph *graph)
{
    if (graph->described)
        vec_each (module, &graph->scope->modules->list)
            if (module->is_main)
                return image_only_borrows(module);
    return false;
}

/* A local variable is better than any weak edge, even one that a global leads to. */
static void claim_for_script_locals(struct bfs *bfs)
{
    const struct graph *graph = bfs->graph;
    for (uint32_t i = 0; i < graph->roots.len; i++) {
        const struct root *root = &graph->roots.at[i];
        if (root->class == ROOT_LOCAL && graph->root_names.list.at[root->name].is_of_runtime &&
            edge_strength(root->edge) == EDGE_START)
            bfs_claim(bfs, edge_target(root->edge), graph->count + i);
    }
    bfs_spread(bfs, EDGE_SLACK);
}

/* Lets the variables with a head start go HEAD_START steps before the others set out. Those of a
 * script go all the way. An object that another variable points at directly is claimed first, so it
 * stays that variable's own. */
static void give_head_start(struct bfs *bfs)
{
    struct graph *graph = bfs->graph;
    bool of_script = is_script(graph);
    AUTO_VEC u32_vec late = {0};
    for (uint32_t i = 0; i < graph->roots.len && graph->roots.at[i].class == ROOT_VARIABLE; i++) {
        const struct root_name *name = &graph->root_names.list.at[graph->roots.at[i].name];
        if ((of_script ? name->is_of_runtime : name->has_head_start) &&
            bfs_strength(bfs, graph->count + i, graph->roots.at[i].edge) == EDGE_START)
            bfs_claim(bfs, edge_target(graph->roots.at[i].edge), graph->count + i);
    }
    for (uint32_t i = 0; i < graph->roots.len && graph->roots.at[i].class == ROOT_VARIABLE; i++) {
        uint32_t edge = graph->roots.at[i].edge, object = edge_target(edge);
        if (bfs_strength(bfs, graph->count + i, edge) != EDGE_START ||
            !bits_add(bfs->claimed, object))
            continue;
        graph->owner[object] = graph->count + i;
        vec_push(&late, object);
    }
    for (int step = 0; step < HEAD_START; step++)
        bfs_follow_starts(bfs, of_script ? NONE : bfs->count);
    if (of_script)
        claim_for_script_locals(bfs);
    vec_each (object, &late)
        graph->order[bfs->count++] = *object;
}

static size_t end_of_class(const root_vec *roots, size_t first)
{
    size_t end = first;
    while (end < roots->len && roots->at[end].class == roots->at[first].class)
        end++;
    return end;
}

/* The variables of a script lead to native memory of all kinds, where chance makes words that point
 * into other objects. So those words wait until the interpreter has claimed what it points at. */
static void claim_starts_of_script(struct assignment *self)
{
    const root_vec *roots = &self->bfs.graph->roots;
    for (size_t first = 0, end; first < roots->len && roots->at[first].class <= ROOT_LIBRARY;
         first = end)
        claim_for_roots(self, first, end = end_of_class(roots, first), EDGE_START);
}

static void claim_by_class(struct assignment *self, size_t first)
{
    const root_vec *roots = &self->bfs.graph->roots;
    for (size_t end; first < roots->len; first = end) {
        end = end_of_class(roots, first);
        claim_for_roots(self, first, end, EDGE_START);
        claim_for_roots(self, first, end, EDGE_INTERIOR);
    }
}

static void release_from(struct bfs *bfs, uint32_t position)
{
    for (; bfs->count > position; bfs->count--)
        bits_remove(bfs->claimed, bfs->graph->order[bfs->count - 1]);
    bfs->expanded = position;
    bfs->waiting[EDGE_DOUBTFUL].len = 0;
}

static void add_targets(const struct graph *graph, uint32_t object, uint64_t *targets)
{
    graph_each_edge (edge, graph, object)
        if (edge_strength(*edge) != EDGE_DOUBTFUL)
            bits_add(targets, edge_target(*edge));
}

uint64_t *owners_find_targets(const struct graph *graph, uint32_t first, uint32_t end)
{
    uint64_t *targets = bits_new(graph->count);
    for (uint32_t i = first; i < end; i++)
        add_targets(graph, graph->order[i], targets);
    return targets;
}

/* A list that is read while it moves comes apart at another node each time. So whether another
 * unreached object points at this one is part of its description. */
static struct suspect describe(const struct graph *graph, uint32_t object, const uint64_t *targets)
{
    uint8_t bytes[HASHED_BYTES] = {0};
    struct range range = index_range(&graph->index, object);
    size_t size = MIN(sizeof bytes, range.end - range.start);
    memory_read(graph->memory, range.start, bytes, size);
    return (struct suspect){range.start, hash_bytes(bytes, size) + bits_has(targets, object)};
}

static u32_vec list_unclaimed(const struct bfs *bfs)
{
    u32_vec unclaimed = {0};
    for (uint32_t object = 0; object < bfs->graph->count; object++)
        if (bfs->claimed[object / 64] == UINT64_MAX)
            object |= 63;
        else if (!bits_has(bfs->claimed, object))
            vec_push(&unclaimed, object);
    return unclaimed;
}

/* A lost object stays where it is, and never changes. So an unreached object that the earlier pass
 * did not see just so was caught while the process moved it. */
static void claim_unsettled(struct assignment *self, const suspect_vec *earlier)
{
    struct bfs *bfs = &self->bfs;
    struct graph *graph = bfs->graph;
    size_t first = graph->roots.len;
    uint32_t name = root_names_add(&graph->root_names, STORAGE_OTHER, ROOT_CHANGED, NULL);
    AUTO_VEC u32_vec unclaimed = list_unclaimed(bfs);
    AUTO_FREE uint64_t *targets = bits_new(graph->count);
    vec_each (object, &unclaimed)
        add_targets(graph, *object, targets);
    vec_each (object, &unclaimed) {
        struct suspect now = describe(graph, *object, targets);
        size_t rank = vec_rank(earlier, address, now.address);
        if (!rank || memcmp(&earlier->at[rank - 1], &now, sizeof now) != 0)
            vec_push(&graph->roots,
                     {0, edge_make(*object, EDGE_START), name, NONE, 0, ROOT_UNSETTLED});
    }
    claim_by_class(self, first);
}

/* An unreached object on a changing page may have been made or freed around the pause. */
static void claim_uncertain(struct assignment *self, const range_vec *uncertain)
{
    struct graph *graph = self->bfs.graph;
    size_t first = graph->roots.len;
    uint32_t name = root_names_add(&graph->root_names, STORAGE_OTHER, ROOT_CHANGED, NULL);
    AUTO_VEC u32_vec unclaimed = list_unclaimed(&self->bfs);
    vec_each (object, &unclaimed)
        if (ranges_overlap(uncertain, index_range(&graph->index, *object)))
            vec_push(&graph->roots,
                     {0, edge_make(*object, EDGE_START), name, NONE, 0, ROOT_UNSETTLED});
    claim_by_class(self, first);
}

/* Gives unreached objects owners among themselves, so that each group hangs from a head that
 * nothing outside its own cycle points to. An object that starts a search cannot be reached from
 * those that started earlier ones. So a first round finds the starts, and a second takes them in
 * reverse, where each that is still unclaimed is such a head. */
static void claim_from_heads(struct bfs *bfs, const u32_vec *objects)
{
    uint32_t position = bfs->count;
    AUTO_VEC u32_vec starts = {0};
    vec_each (object, objects) {
        if (bits_has(bfs->claimed, *object))
            continue;
        vec_push(&starts, *object);
        bfs_claim(bfs, *object, NONE);
        bfs_spread(bfs, EDGE_INTERIOR);
    }
    release_from(bfs, position);
    for (size_t i = starts.len; i--;) {
        bfs_claim(bfs, starts.at[i], NONE);
        bfs_spread(bfs, EDGE_INTERIOR);
    }
}

/* The doubtful edges only tell which objects are possibly lost. Those objects then get their owners
 * from their own links, as lost ones do. */
static void claim_doubtful(struct assignment *self)
{
    struct bfs *bfs = &self->bfs;
    struct graph *graph = bfs->graph;
    if (bfs->count == graph->count)
        return;
    doubts_add_roots(graph, self->typing, bfs->claimed);
    if (graph->described)
        bfs_forget(bfs, graph->described->weak_table);
    claim_for_roots(self, 0, graph->roots.len, EDGE_DOUBTFUL);
    bfs_spread(bfs, EDGE_DOUBTFUL);
    AUTO_VEC u32_vec doubtful = {0};
    vec_append(&doubtful, graph->order + graph->reached, bfs->count - graph->reached);
    release_from(bfs, graph->reached);
    claim_from_heads(bfs, &doubtful);
}

void owners_doubt_until(struct graph *graph, uint32_t end)
{
    uint32_t name = root_names_add(&graph->root_names, STORAGE_OTHER, ROOT_POSSIBLY_LOST, NULL);
    for (; graph->lost < end; graph->lost++) {
        uint32_t object = graph->order[graph->lost];
        if (graph->owner[object] != NONE)
            continue;
        graph->owner[object] = graph->count + (uint32_t)graph->roots.len;
        vec_push(&graph->roots, {0, edge_make(object, EDGE_START), name, NONE, 0, ROOT_DOUBTFUL});
    }
}

void owners_assign(struct graph *graph, const struct link_options *options)
{
    struct typing untyped = {0};
    struct assignment self = {.typing = options->typing ? options->typing : &untyped};
    struct bfs *bfs = &self.bfs;
    *bfs = (struct bfs){.graph = graph,
                        .claimants = self.typing->claimants,
                        .claimed = bits_new(graph->count),
                        .objects_in_a_job = options->objects_in_a_job ? options->objects_in_a_job
                                                                      : USUAL_OBJECTS_IN_A_JOB};
    graph->owner = alloc_scattered_table(graph->count, sizeof *graph->owner);
    graph->order = alloc_full_table(graph->count, sizeof *graph->order);

    give_head_start(bfs);
    if (is_script(graph))
        claim_starts_of_script(&self);
    claim_by_class(&self, 0);
    if (options->earlier)
        claim_unsettled(&self, options->earlier);
    if (graph->scope && graph->scope->target->is_torn)
        claim_uncertain(&self, &graph->scope->target->changing);
    if (graph->described) {
        size_t first = graph->roots.len;
        described_judge_unreached(graph, bfs->claimed);
        claim_by_class(&self, first);
    }
    graph->lost = graph->reached = bfs->count;
    bfs_sort_waves(bfs);

    claim_doubtful(&self);
    owners_doubt_until(graph, bfs->count);

    AUTO_VEC u32_vec lost = list_unclaimed(bfs);
    claim_from_heads(bfs, &lost);
    assert(bfs->count == graph->count);

    scanner_close(&self.scanner);
    alloc_free(bfs->claimed);
    vec_free(&bfs->waves);
    for (enum edge_strength strength = 0; strength < EDGE_STRENGTHS; strength++)
        vec_free(&bfs->waiting[strength]);
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct suspect *)left)->address,
                   ((const struct suspect *)right)->address);
}

suspect_vec owners_list_suspects(const struct graph *graph)
{
    suspect_vec suspects = {0};
    AUTO_FREE uint64_t *targets = owners_find_targets(graph, graph->reached, graph->count);
    for (uint32_t i = graph->reached; i < graph->count; i++)
        vec_push(&suspects, describe(graph, graph->order[i], targets));
    vec_sort(&suspects, by_address);
    return suspects;
}

void owners_change(struct graph *graph, uint32_t object, uint32_t owner)
{
    const struct object_class *class = graph_class(graph, object);
    if (graph->owner[object] == owner)
        return;
    vec_push(&graph->former_owners, {object, graph->owner[object], graph->class_of[object]});
    /* The field in its name was the old owner's. */
    if (class->label)
        graph->class_of[object] =
            classes_change(&graph->classes, graph->class_of[object], class->type_info, 0);
    graph->owner[object] = owner;
}

/* Lists what the roots own, each after its owner, and returns how many objects that is. */
static uint32_t order_by_owners(const struct graph *graph, uint32_t *order)
{
    AUTO_FREE uint64_t *is_placed = bits_new(graph->count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < graph->reached; i++)
        if (graph->owner[graph->order[i]] >= graph->count)
            order[count++] = graph->order[i];
    for (uint32_t i = 0; i < count; i++)
        graph_each_edge (edge, graph, order[i])
            if (graph->owner[edge_target(*edge)] == order[i] &&
                bits_add(is_placed, edge_target(*edge)))
                order[count++] = edge_target(*edge);
    return count;
}

static bool has_changed_unreached(const struct graph *graph)
{
    AUTO_FREE uint64_t *is_changed = bits_new(graph->count);
    vec_each (former, &graph->former_owners)
        bits_add(is_changed, former->object);
    for (uint32_t i = graph->reached; i < graph->count; i++)
        if (bits_has(is_changed, graph->order[i]))
            return true;
    return false;
}

bool owners_reorder(struct graph *graph)
{
    AUTO_FREE uint32_t *order = alloc_full_table(graph->count, sizeof *order);
    bool is_tree = !has_changed_unreached(graph) && order_by_owners(graph, order) == graph->reached;
    if (is_tree)
        memcpy(graph->order, order, graph->reached * sizeof *order);
    for (size_t i = graph->former_owners.len; !is_tree && i--;) {
        struct former_owner former = graph->former_owners.at[i];
        graph->owner[former.object] = former.owner;
        graph->class_of[former.object] = former.class;
    }
    vec_free(&graph->former_owners);
    return is_tree;
}
