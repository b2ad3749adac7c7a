#include "graph/typing/typing.h"

#include "base/ranges.h"
#include "graph/described/described.h"
#include "graph/typing/boxes.h"
#include "graph/typing/pointers.h"
#include "graph/typing/queues.h"
#include "graph/typing/walk.h"

/* The budget of steps is far above what sound DWARF needs, and ends a walk that wrong DWARF would
 * make endless. */
enum { MAX_CACHED = 128 << 20, STEPS_FOR_A_BYTE = 16, STEPS_FOR_THE_ROOTS = 1 << 28 };

static int by_priority(const void *left, const void *right)
{
    const struct typed_root *a = left, *b = right;
    /* What a frame moved from one variable to another is in the later one. */
    return a->priority != b->priority ? COMPARE(a->priority, b->priority)
           : a->priority              ? COMPARE(b->first_piece, a->first_piece)
                                      : COMPARE(a->first_piece, b->first_piece);
}

static void walk_root(struct typer *typer, const struct typed_roots *roots,
                      const struct typed_root *root)
{
    struct graph *graph = typer->graph;
    struct plan *plan = plan_of(&typer->planner, root->type);
    uint64_t address = read_cache_join(&typer->cache, &vec_at(&roots->pieces, root->first_piece),
                                       root->piece_count, plan->size);
    const struct root_name *name = &vec_at(&graph->root_names.list, root->name);
    /* This is the name by which --type refers to the variable. */
    uint32_t field = name->function
                         ? classes_name(&graph->classes, "%s in %s", name->subject, name->function)
                         : classes_name(&graph->classes, "%s", name->subject);
    struct source source = {graph->count + root->name, field & INT32_MAX, root->priority != 0};
    claim_values(typer, (struct values){address, address != 0, plan, source});
    walk_owned(typer);
}

static void walk_all(struct typer *typer, enum queue last)
{
    while (queues_walk_first(typer, last))
        continue;
}

/* The pointer that gives an object its type is preferred as its owner. So the variables are walked
 * by the priorities and head starts that roots_order gave them, or a cursor would take over what it
 * points into. */
static void walk_roots(struct typer *typer, struct typed_roots *roots)
{
    const struct graph *graph = typer->graph;
    const struct root_name *names = graph->root_names.list.at;
    AUTO_FREE bool *is_typed = alloc_zeroed(graph->root_names.list.len, sizeof *is_typed);
    vec_each (root, &roots->list)
        is_typed[root->name] = true;
    for (uint32_t i = (uint32_t)graph->roots.len; i--;) {
        const struct root *root = &graph->roots.at[i];
        if (!is_typed[root->name])
            continue;
        /* The end of one vector is often the start of the next one's buffer, and owns nothing. */
        uint32_t *best =
            map_at(&typer->root_of_pair, key_pair(root->name, edge_target(root->edge)));
        if (*best == NONE ||
            edge_strength(root->edge) <= edge_strength(graph->roots.at[*best].edge))
            *best = i;
    }
    vec_sort(&roots->list, by_priority);
    vec_each (root, &roots->list)
        if (names[root->name].has_head_start)
            walk_root(typer, roots, root);
    for (int step = 0; step < HEAD_START; step++) {
        queues_walk(typer, QUEUE_DOUBTFUL);
        queues_walk_first(typer, QUEUE_PLAIN);
    }
    uint32_t priority = 0;
    vec_each (root, &roots->list) {
        if (root->priority != priority)
            walk_all(typer, QUEUE_DOUBTFUL);
        priority = root->priority;
        if (!names[root->name].has_head_start)
            walk_root(typer, roots, root);
    }
    walk_all(typer, QUEUE_WEAK);
}

static void walk_vtables(struct typer *typer)
{
    vec_each (start, &typer->vtables.starts) {
        struct slot slot = index_find(&typer->graph->index, *start);
        struct dynamic_type *dynamic =
            typer->ranks[slot.object] < RANK_LIKELY
                ? claim_by_vtable(typer, (struct claim){.slot = slot, .source.holder = NONE})
                : NULL;
        if (dynamic)
            control_follow(typer, slot, dynamic);
        walk_owned(typer);
        walk_all(typer, QUEUE_WEAK);
    }
}

/* A plain pointer somewhere in the heap is no better than a variable that has no DWARF. */
static void yield_to_variables(struct typer *typer)
{
    struct graph *graph = typer->graph;
    for (uint32_t i = 0; i < graph->roots.len && graph->roots.at[i].class == ROOT_VARIABLE; i++) {
        const struct root *root = &graph->roots.at[i];
        uint32_t object = edge_target(root->edge), *claimant = &typer->result->claimants[object];
        if (edge_strength(root->edge) != EDGE_START || *claimant >= graph->count ||
            typer->ranks[object] == RANK_OWNED || graph_type_info(graph, object)->kind ||
            stale_words_has(&graph->stale, root->address))
            continue;
        *claimant = graph->count + i;
        graph->class_of[object] = classes_change(&graph->classes, graph->class_of[object],
                                                 graph_class(graph, object)->type_info, 0);
    }
}

/* The roots were found before any word was known to be stale, so the rule of stale_words.h is
 * applied to them here. A stale root is no claimant either. */
static void drop_stale_roots(struct typing *typing, struct graph *graph)
{
    size_t count = graph->roots.len;
    AUTO_FREE uint32_t *moved = alloc_zeroed(count, sizeof *moved);
    bool has_changed = false;
    graph->roots.len = 0;
    for (size_t i = 0; i < count; i++) {
        struct root root = graph->roots.at[i];
        bool is_stale = stale_words_has(&graph->stale, root.address);
        moved[i] = is_stale ? NONE : graph->count + (uint32_t)graph->roots.len;
        has_changed |= is_stale;
        if (is_stale)
            root.edge = edge_make(edge_target(root.edge), EDGE_DOUBTFUL);
        if (!ranges_find(&graph->stale.proved, root.address))
            graph->roots.at[graph->roots.len++] = root;
    }
    for (uint32_t object = 0; has_changed && object < graph->count; object++)
        if (typing->claimants[object] - graph->count < count)
            typing->claimants[object] = moved[typing->claimants[object] - graph->count];
}

static void typer_close(struct typer *typer)
{
    read_cache_close(&typer->cache);
    planner_close(&typer->planner);
    vtables_close(&typer->vtables);
    given_close(&typer->given);
    alloc_free(typer->ranks);
    alloc_free(typer->sieve.marks);
    map_free(&typer->root_of_pair);
    map_free(&typer->type_info_of_field);

    vec_free(&typer->work);
    vec_free(&typer->busy);
    vec_free(&typer->spare_queue);
    for (enum queue queue = 0; queue < QUEUES; queue++)
        vec_free(&typer->queues[queue]);
}

bool typing_run(struct typing *typing, struct graph *graph, struct typed_roots *roots,
                const name_vec *given, struct error *error)
{
    CLEANUP(typer_close)
    struct typer typer = {.graph = graph,
                          .result = typing,
                          .planner.classes = &graph->classes,
                          .vtables.graph = graph,
                          .budget = STEPS_FOR_THE_ROOTS + STEPS_FOR_A_BYTE * graph->index.bytes};
    if (!given_open(&typer.given, graph, given, error))
        return false;
    read_cache_open(&typer.cache, graph, roots->list.len ? MAX_CACHED : 0);
    if (graph->runtimes.has_vtables)
        vtables_scan(&typer.vtables, &typer.cache);
    if (graph->described) {
        typing->claimants = graph->described->claimants;
        graph->described->claimants = NULL;
    }
    if (roots->list.len || typer.vtables.starts.len) {
        typer.ranks = alloc_scattered_table(graph->count, sizeof *typer.ranks);
        typer.sieve.marks = alloc_scattered_table(graph->count, sizeof *typer.sieve.marks);
        if (!typing->claimants) {
            typing->claimants = alloc_scattered_table(graph->count, sizeof *typing->claimants);
            memset(typing->claimants, 0xff, graph->count * sizeof *typing->claimants);
        }
        typing->has_proved_spare = bits_new(graph->count);
        typer.busy = busy_list(graph);
        walk_roots(&typer, roots);
        walk_vtables(&typer);
        walk_all(&typer, QUEUE_UNTYPED);
        provisional_settle(typing, graph);
        yield_to_variables(&typer);
        drop_stale_roots(typing, graph);
    }
    given_note(&typer.given, &graph->notes);
    if (!typer.budget)
        notes_add(&graph->notes, NOTE_TYPES_CUT,
                  "the DWARF describes far more than this process holds, so some objects were left "
                  "untyped; check that the debug files are the program's own");
    return true;
}

/* Another word of the same variable is as good as the one that made the claim. */
static bool is_with_claimant(const struct graph *graph, uint32_t object, uint32_t claimant)
{
    const struct root *root = graph_root_of(graph, object);
    return graph->owner[object] == claimant ||
           (root && claimant >= graph->count && claimant != NONE &&
            root->name == vec_at(&graph->roots, claimant - graph->count).name);
}

void typing_finish(const struct typing *typing, struct graph *graph)
{
    for (uint32_t object = 0; typing->claimants && object < graph->count; object++) {
        const struct object_class *class = graph_class(graph, object);
        if (class->label && !is_with_claimant(graph, object, typing->claimants[object]))
            graph->class_of[object] =
                classes_change(&graph->classes, class->bare, class->type_info, 0);
    }
}
