#include "graph/typing/typing.h"

#include "base/ranges.h"
#include "graph/owners.h"
#include "graph/typing/boxes.h"
#include "graph/typing/pointers.h"
#include "graph/typing/python_names.h"
#include "graph/typing/queues.h"
#include "graph/typing/walk.h"

enum { MAX_CACHED = 128 << 20, STEPS_FOR_A_BYTE = 16, STEPS_FOR_THE_ROOTS = 1 << 28 };

static int by_turn(const void *left, const void *right)
{
    const struct typed_root *a = left, *b = right;
    /* What a frame moved from one variable to another is in the later one. */
    return a->turn != b->turn ? COMPARE(a->turn, b->turn)
           : a->turn          ? COMPARE(b->first_piece, a->first_piece)
                              : COMPARE(a->first_piece, b->first_piece);
}

static void walk_root(struct typer *typer, const struct typed_roots *roots,
                      const struct typed_root *root)
{
    struct graph *graph = typer->graph;
    struct plan *plan = plan_of(&typer->planner, root->type);
    uint64_t address = peeker_join(&typer->peeker, &vec_at(&roots->pieces, root->first_piece),
                                   root->piece_count, plan->size);
    const char *name = intern_get(&graph->root_names, root->name), *remark = strrchr(name, '(');
    int length =
        remark && remark > name && remark[-1] == ' ' ? (int)(remark - name) - 1 : INT32_MAX;
    struct source source = {graph->count + root->name,
                            kinds_name(&graph->kinds, "%.*s", length, name) & INT32_MAX,
                            root->turn != 0};
    claim_values(typer, (struct values){address, address != 0, plan, source});
    walk_owned(typer);
}

static void walk_all(struct typer *typer, enum queue last)
{
    while (queues_walk_first(typer, last))
        continue;
}

/* In the order in which the roots will claim owners. */
static void walk_roots(struct typer *typer, struct typed_roots *roots)
{
    const struct graph *graph = typer->graph;
    AUTO_FREE bool *is_state = owners_find_state(graph);
    AUTO_FREE bool *is_typed = alloc_zeroed(graph->root_names.entries.len, sizeof *is_typed);
    vec_each (root, &roots->list)
        is_typed[root->name] = true;
    for (uint32_t i = (uint32_t)graph->roots.len; i--;) {
        const struct root *root = &graph->roots.at[i];
        if (is_typed[root->name])
            *map_at(&typer->root_of_pair, key_pair(root->name, edge_target(root->edge))) = i;
    }
    vec_sort(&roots->list, by_turn);
    vec_each (root, &roots->list)
        if (is_state[root->name])
            walk_root(typer, roots, root);
    for (int step = 0; step < HEAD_START; step++) {
        queues_walk(typer, QUEUE_DOUBTFUL);
        queues_walk_first(typer, QUEUE_PLAIN);
    }
    uint32_t turn = 0;
    vec_each (root, &roots->list) {
        if (root->turn != turn)
            walk_all(typer, QUEUE_DOUBTFUL);
        turn = root->turn;
        if (!is_state[root->name])
            walk_root(typer, roots, root);
    }
    walk_all(typer, QUEUE_WEAK);
}

static void walk_vtables(struct typer *typer)
{
    vec_each (start, &typer->vtables.starts) {
        struct slot slot = index_find(&typer->graph->index, *start);
        struct class *class =
            typer->ranks[slot.object] < RANK_LIKELY
                ? claim_by_vtable(typer, (struct claim){.slot = slot, .source.holder = NONE})
                : NULL;
        if (class)
            control_follow(typer, slot, class);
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
        if (edge_grade(root->edge) != GRADE_START || *claimant >= graph->count ||
            typer->ranks[object] == RANK_OWNED || ranges_find(&graph->dead, root->address))
            continue;
        *claimant = graph->count + i;
        graph->kind[object] = kinds_change(&graph->kinds, graph->kind[object],
                                           graph_kind(graph, object)->identity, 0);
    }
}

static void drop_dead_roots(struct typing *typing, struct graph *graph)
{
    size_t count = graph->roots.len;
    AUTO_FREE uint32_t *moved = alloc_zeroed(count, sizeof *moved);
    graph->roots.len = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_dead = ranges_find(&graph->dead, graph->roots.at[i].address);
        moved[i] = is_dead ? NONE : graph->count + (uint32_t)graph->roots.len;
        if (!is_dead)
            graph->roots.at[graph->roots.len++] = graph->roots.at[i];
    }
    for (uint32_t object = 0; graph->roots.len < count && object < graph->count; object++)
        if (typing->claimants[object] - graph->count < count)
            typing->claimants[object] = moved[typing->claimants[object] - graph->count];
}

static void typer_close(struct typer *typer)
{
    peeker_close(&typer->peeker);
    planner_close(&typer->planner);
    vtables_close(&typer->vtables);
    given_close(&typer->given);
    free(typer->ranks);
    free(typer->last_queued);
    map_free(&typer->root_of_pair);
    map_free(&typer->identity_of_field);
    map_free(&typer->loan_of_object);
    vec_free(&typer->work);
    vec_free(&typer->in_hand);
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
                          .planner.kinds = &graph->kinds,
                          .vtables.graph = graph,
                          .budget = STEPS_FOR_THE_ROOTS + STEPS_FOR_A_BYTE * graph->index.bytes};
    if (!given_open(&typer.given, graph, given, error))
        return false;
    peeker_open(&typer.peeker, graph, roots->list.len ? MAX_CACHED : 0);
    if (graph->has_cxx)
        vtables_scan(&typer.vtables, &typer.peeker);
    if (roots->list.len || typer.vtables.starts.len) {
        typer.ranks = alloc_table(graph->count, sizeof *typer.ranks);
        typing->claimants = alloc_full_table(graph->count, sizeof *typing->claimants);
        memset(typing->claimants, 0xff, graph->count * sizeof *typing->claimants);
        typing->has_dead_room = bits_new(graph->count);
        typer.in_hand = in_hand_list(graph);
        walk_roots(&typer, roots);
        walk_vtables(&typer);
        walk_all(&typer, QUEUE_UNTYPED);
        loans_settle(typing, graph);
        yield_to_variables(&typer);
        drop_dead_roots(typing, graph);
    }
    if (graph->runs_python)
        python_name_objects(graph, &typer.peeker);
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
        const struct kind *kind = graph_kind(graph, object);
        if (kind->label && !is_with_claimant(graph, object, typing->claimants[object]))
            graph->kind[object] = kinds_change(&graph->kinds, kind->bare, kind->identity, 0);
    }
}

void typing_free(struct typing *typing)
{
    free(typing->claimants);
    vec_free(&typing->loans);
    vec_free(&typing->lent);
    vec_free(&typing->unproved);
    free(typing->has_dead_room);
}
