#include "graph/owners.h"

#include "base/bits.h"
#include "base/sort.h"

enum { HASHED_BYTES = 256, EDGES_FETCHED = 4 };
enum { POINTERS_OF_STATE = 16 };

struct flood {
    struct graph *graph;
    const uint32_t *claimants;
    uint64_t *claimed;
    uint32_t count, expanded; /* of `order` */
    u32_vec waiting[GRADES];  /* objects that have edges of this grade yet to follow */
};

static inline void claim(struct flood *flood, uint32_t object, uint32_t owner)
{
    if (!bits_add(flood->claimed, object))
        return;
    flood->graph->owner[object] = owner;
    flood->graph->order[flood->count++] = object;
}

/* The pointer that gave an object its type comes before any other. */
static inline enum grade grade_from(const struct flood *flood, uint32_t source, uint32_t edge)
{
    uint32_t claimant = flood->claimants ? flood->claimants[edge_target(edge)] : NONE;
    return claimant == NONE     ? edge_grade(edge)
           : claimant == source ? GRADE_START
                                : MAX(edge_grade(edge), GRADE_INTERIOR);
}

/* GCC drops a call that only prefetches, unless it is inlined first. */
__attribute__((always_inline)) static inline void fetch_ahead(const struct flood *flood,
                                                              const uint32_t *next)
{
    const struct graph *graph = flood->graph;
    __builtin_prefetch(&graph->first_edge[next[3 * AHEAD]]);
    __builtin_prefetch(&graph->edges[graph->first_edge[next[2 * AHEAD]]]);
    uint32_t first = graph->first_edge[next[AHEAD]],
             end = MIN(graph->first_edge[next[AHEAD] + 1], first + EDGES_FETCHED);
    for (uint32_t i = first; i < end; i++) {
        uint32_t target = edge_target(graph->edges[i]);
        __builtin_prefetch(&flood->claimed[target / 64]);
        __builtin_prefetch(&graph->owner[target], 1);
        if (flood->claimants)
            __builtin_prefetch(&flood->claimants[target]);
    }
}

/* Up to that place in the order. */
static void follow_starts(struct flood *flood, uint32_t end)
{
    const struct graph *graph = flood->graph;
    for (; flood->expanded < MIN(flood->count, end); flood->expanded++) {
        if (flood->expanded + 3 * AHEAD < flood->count)
            fetch_ahead(flood, graph->order + flood->expanded);
        uint32_t object = graph->order[flood->expanded];
        graph_each_edge (edge, graph, object) {
            if (bits_has(flood->claimed, edge_target(*edge)))
                continue;
            enum grade grade = grade_from(flood, object, *edge);
            u32_vec *waiting = &flood->waiting[grade];
            if (grade == GRADE_START)
                claim(flood, edge_target(*edge), object);
            else if (!(waiting->len && *vec_last(waiting) == object))
                vec_push(waiting, object);
        }
    }
}

static void follow_waiting(struct flood *flood, enum grade grade)
{
    vec_each (object, &flood->waiting[grade])
        graph_each_edge (edge, flood->graph, *object)
            if (!bits_has(flood->claimed, edge_target(*edge)) &&
                grade_from(flood, *object, *edge) == grade)
                claim(flood, edge_target(*edge), *object);
    flood->waiting[grade].len = 0;
}

/* Goes on until no edge is left that is at least as strong as `weakest`. */
static void spread(struct flood *flood, enum grade weakest)
{
    for (;;) {
        follow_starts(flood, NONE);
        enum grade grade = GRADE_SLACK;
        while (grade <= weakest && !flood->waiting[grade].len)
            grade++;
        if (grade > weakest)
            return;
        follow_waiting(flood, grade);
    }
}

static void claim_for_roots(struct flood *flood, size_t first, size_t end, enum grade grade)
{
    const struct graph *graph = flood->graph;
    for (size_t i = first; i < end; i++) {
        const struct root *root = &graph->roots.at[i];
        enum grade own = grade_from(flood, graph->count + (uint32_t)i, root->edge);
        if (own == grade || (own == GRADE_SLACK && grade == GRADE_INTERIOR))
            claim(flood, edge_target(root->edge), graph->count + (uint32_t)i);
        if (i + 1 == end || root[1].turn != root->turn)
            spread(flood, MAX(grade, GRADE_SLACK));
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
            grade_from(flood, graph->count + i, graph->roots.at[i].edge) == GRADE_START)
            claim(flood, edge_target(graph->roots.at[i].edge), graph->count + i);
    for (uint32_t i = 0; i < graph->roots.len && graph->roots.at[i].class == ROOT_VARIABLE; i++) {
        uint32_t edge = graph->roots.at[i].edge, object = edge_target(edge);
        if (grade_from(flood, graph->count + i, edge) != GRADE_START ||
            !bits_add(flood->claimed, object))
            continue;
        graph->owner[object] = graph->count + i;
        vec_push(&late, object);
    }
    for (int step = 0; step < HEAD_START; step++)
        follow_starts(flood, flood->count);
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

static struct suspect describe(const struct graph *graph, uint32_t object)
{
    uint8_t bytes[HASHED_BYTES] = {0};
    struct range range = index_range(&graph->index, object);
    size_t size = MIN(sizeof bytes, range.end - range.start);
    memory_read(graph->memory, range.start, bytes, size);
    return (struct suspect){range.start, hash_bytes(bytes, size)};
}

/* What is lost stays where it is, and never changes. Anything else was caught in passing. */
static void claim_unsettled(struct flood *flood, const suspect_vec *earlier)
{
    struct graph *graph = flood->graph;
    size_t first = graph->roots.len;
    uint32_t name = intern_text(&graph->root_names, "[changed while it was read]");
    for (uint32_t object = 0; object < graph->count; object++) {
        if (bits_has(flood->claimed, object))
            continue;
        struct suspect now = describe(graph, object);
        size_t rank = vec_rank(earlier, address, now.address);
        if (!rank || memcmp(&earlier->at[rank - 1], &now, sizeof now) != 0)
            vec_push(&graph->roots,
                     {0, edge_make(object, GRADE_START), name, NONE, 0, ROOT_UNSETTLED});
    }
    claim_by_class(flood, first);
}

/* An object that starts a flood cannot be reached from those that started earlier ones. So in the
 * reverse order, each that is still unclaimed is reached by nothing outside its own cycle. */
static void claim_lost(struct flood *flood)
{
    struct graph *graph = flood->graph;
    AUTO_VEC u32_vec starts = {0};
    for (uint32_t object = 0; object < graph->count; object++) {
        if (bits_has(flood->claimed, object))
            continue;
        vec_push(&starts, object);
        claim(flood, object, NONE);
        spread(flood, GRADE_INTERIOR);
    }
    release_from(flood, graph->reached);
    for (size_t i = starts.len; i--;) {
        claim(flood, starts.at[i], NONE);
        spread(flood, GRADE_INTERIOR);
    }
}

void owners_assign(struct graph *graph, const uint32_t *claimants, const suspect_vec *earlier)
{
    /* In C++, a start, a last and an end are a vector. Elsewhere they may be chance. */
    bool ends_are_dead = graph->has_cxx;
    struct flood flood = {
        .graph = graph, .claimants = claimants, .claimed = bits_new(graph->count)};
    graph->owner = alloc_table(graph->count, sizeof *graph->owner);
    graph->order = alloc_table(graph->count, sizeof *graph->order);
    give_head_start(&flood);
    claim_by_class(&flood, 0);
    if (earlier)
        claim_unsettled(&flood, earlier);

    uint32_t certain = flood.count;
    claim_for_roots(&flood, 0, graph->roots.len, GRADE_DOUBTFUL);
    for (uint32_t i = certain; ends_are_dead && i < flood.count; i++) {
        graph->doubtful.objects++;
        graph->doubtful.bytes += graph_size(graph, graph->order[i]);
    }
    if (ends_are_dead)
        release_from(&flood, certain);
    graph->reached = flood.count;
    claim_lost(&flood);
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
    for (uint32_t i = graph->reached; i < graph->count; i++)
        vec_push(&suspects, describe(graph, graph->order[i]));
    vec_sort(&suspects, by_address);
    return suspects;
}
