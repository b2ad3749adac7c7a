#include "graph/owners.h"

#include "base/sort.h"
#include "graph/doubts.h"
#include "graph/flood.h"

enum { HASHED_BYTES = 256, POINTERS_OF_STATE = 16 };

static void claim_for_roots(struct flood *flood, size_t first, size_t end, enum grade grade)
{
    const struct graph *graph = flood->graph;
    for (size_t i = first; i < end; i++) {
        const struct root *root = &graph->roots.at[i];
        enum grade own = flood_grade(flood, graph->count + (uint32_t)i, root->edge);
        if (own == grade || (own == GRADE_SLACK && grade == GRADE_INTERIOR))
            flood_claim(flood, edge_target(root->edge), graph->count + (uint32_t)i);
        if (i + 1 == end || root[1].turn != root->turn)
            flood_spread(flood, MAX(grade, GRADE_SLACK));
    }
}

bool *owners_find_state(const struct graph *graph)
{
    AUTO_FREE uint32_t *pointers = alloc_zeroed(graph->root_names.entries.len, sizeof *pointers);
    bool *is_state = alloc_zeroed(graph->root_names.entries.len, sizeof *is_state);
    vec_each (root, &graph->roots)
        if (root->class == ROOT_VARIABLE && root->thread == NONE)
            is_state[root->name] = ++pointers[root->name] >= POINTERS_OF_STATE;
    return is_state;
}

/* What a variable points at directly is its own in any case. */
static void give_head_start(struct flood *flood)
{
    struct graph *graph = flood->graph;
    AUTO_FREE bool *is_state = owners_find_state(graph);
    AUTO_VEC u32_vec late = {0};
    for (uint32_t i = 0; i < graph->roots.len && graph->roots.at[i].class == ROOT_VARIABLE; i++)
        if (is_state[graph->roots.at[i].name] &&
            flood_grade(flood, graph->count + i, graph->roots.at[i].edge) == GRADE_START)
            flood_claim(flood, edge_target(graph->roots.at[i].edge), graph->count + i);
    for (uint32_t i = 0; i < graph->roots.len && graph->roots.at[i].class == ROOT_VARIABLE; i++) {
        uint32_t edge = graph->roots.at[i].edge, object = edge_target(edge);
        if (flood_grade(flood, graph->count + i, edge) != GRADE_START ||
            !bits_add(flood->claimed, object))
            continue;
        graph->owner[object] = graph->count + i;
        vec_push(&late, object);
    }
    for (int step = 0; step < HEAD_START; step++)
        flood_follow_starts(flood, flood->count);
    vec_each (object, &late)
        graph->order[flood->count++] = *object;
}

static void claim_by_class(struct flood *flood, size_t first)
{
    const root_vec *roots = &flood->graph->roots;
    for (size_t end = first; first < roots->len; first = end) {
        while (end < roots->len && roots->at[end].class == roots->at[first].class)
            end++;
        claim_for_roots(flood, first, end, GRADE_START);
        claim_for_roots(flood, first, end, GRADE_INTERIOR);
    }
}

static void release_from(struct flood *flood, uint32_t position)
{
    for (; flood->count > position; flood->count--)
        bits_remove(flood->claimed, flood->graph->order[flood->count - 1]);
    flood->expanded = position;
    flood->waiting[GRADE_DOUBTFUL].len = 0;
}

static void add_targets(const struct graph *graph, uint32_t object, uint64_t *targets)
{
    graph_each_edge (edge, graph, object)
        if (edge_grade(*edge) != GRADE_DOUBTFUL)
            bits_add(targets, edge_target(*edge));
}

uint64_t *owners_find_targets(const struct graph *graph, uint32_t first, uint32_t end)
{
    uint64_t *targets = bits_new(graph->count);
    for (uint32_t i = first; i < end; i++)
        add_targets(graph, graph->order[i], targets);
    return targets;
}

/* A list that is read while it moves comes apart at another node each time. */
static struct suspect describe(const struct graph *graph, uint32_t object, const uint64_t *targets)
{
    uint8_t bytes[HASHED_BYTES] = {0};
    struct range range = index_range(&graph->index, object);
    size_t size = MIN(sizeof bytes, range.end - range.start);
    memory_read(graph->memory, range.start, bytes, size);
    return (struct suspect){range.start, hash_bytes(bytes, size) + bits_has(targets, object)};
}

static u32_vec list_unclaimed(const struct flood *flood)
{
    u32_vec unclaimed = {0};
    for (uint32_t object = 0; object < flood->graph->count; object++)
        if (!bits_has(flood->claimed, object))
            vec_push(&unclaimed, object);
    return unclaimed;
}

/* What is lost stays where it is, and never changes. Anything else was caught in passing. */
static void claim_unsettled(struct flood *flood, const suspect_vec *earlier)
{
    struct graph *graph = flood->graph;
    size_t first = graph->roots.len;
    uint32_t name = intern_text(&graph->root_names, "[changed while it was read]");
    AUTO_VEC u32_vec unclaimed = list_unclaimed(flood);
    AUTO_FREE uint64_t *targets = bits_new(graph->count);
    vec_each (object, &unclaimed)
        add_targets(graph, *object, targets);
    vec_each (object, &unclaimed) {
        struct suspect now = describe(graph, *object, targets);
        size_t rank = vec_rank(earlier, address, now.address);
        if (!rank || memcmp(&earlier->at[rank - 1], &now, sizeof now) != 0)
            vec_push(&graph->roots,
                     {0, edge_make(*object, GRADE_START), name, NONE, 0, ROOT_UNSETTLED});
    }
    claim_by_class(flood, first);
}

/* An object that starts a flood cannot be reached from those that started earlier ones. So in the
 * reverse order, each that is still unclaimed is reached by nothing outside its own cycle. */
static void claim_from_heads(struct flood *flood, const u32_vec *objects)
{
    uint32_t position = flood->count;
    AUTO_VEC u32_vec starts = {0};
    vec_each (object, objects) {
        if (bits_has(flood->claimed, *object))
            continue;
        vec_push(&starts, *object);
        flood_claim(flood, *object, NONE);
        flood_spread(flood, GRADE_INTERIOR);
    }
    release_from(flood, position);
    for (size_t i = starts.len; i--;) {
        flood_claim(flood, starts.at[i], NONE);
        flood_spread(flood, GRADE_INTERIOR);
    }
}

/* The doubtful edges only tell which objects are possibly lost. Their own links order them. */
static void claim_doubtful(struct flood *flood, const struct typing *typing)
{
    struct graph *graph = flood->graph;
    if (flood->count == graph->count)
        return;
    doubts_add_roots(graph, typing, flood->claimed);
    claim_for_roots(flood, 0, graph->roots.len, GRADE_DOUBTFUL);
    flood_spread(flood, GRADE_DOUBTFUL);
    AUTO_VEC u32_vec doubtful = {0};
    vec_append(&doubtful, graph->order + graph->reached, flood->count - graph->reached);
    release_from(flood, graph->reached);
    claim_from_heads(flood, &doubtful);
}

void owners_doubt_until(struct graph *graph, uint32_t end)
{
    uint32_t name = intern_text(&graph->root_names, ROOT_POSSIBLY_LOST);
    for (; graph->lost < end; graph->lost++) {
        uint32_t object = graph->order[graph->lost];
        if (graph->owner[object] != NONE)
            continue;
        graph->owner[object] = graph->count + (uint32_t)graph->roots.len;
        vec_push(&graph->roots, {0, edge_make(object, GRADE_START), name, NONE, 0, ROOT_DOUBTFUL});
    }
}

void owners_assign(struct graph *graph, const struct typing *typing, const suspect_vec *earlier)
{
    struct flood flood = {
        .graph = graph, .claimants = typing->claimants, .claimed = bits_new(graph->count)};
    graph->owner = alloc_full_table(graph->count, sizeof *graph->owner);
    graph->order = alloc_full_table(graph->count, sizeof *graph->order);
    give_head_start(&flood);
    claim_by_class(&flood, 0);
    if (earlier)
        claim_unsettled(&flood, earlier);
    graph->lost = graph->reached = flood.count;
    claim_doubtful(&flood, typing);
    owners_doubt_until(graph, flood.count);
    AUTO_VEC u32_vec lost = list_unclaimed(&flood);
    claim_from_heads(&flood, &lost);
    free(flood.claimed);
    for (enum grade grade = 0; grade < GRADES; grade++)
        vec_free(&flood.waiting[grade]);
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
