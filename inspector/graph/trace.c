#include "graph/trace.h"

#include "base/bits.h"
#include "graph/annotate.h"
#include "graph/sharing.h"

/* Of a run of objects in one frame, a path shows this many at each end. */
enum { SHOWN_OF_A_RUN = 4, MAX_STEPS = 1000, MAX_REFERRERS = 1000 };

static const char *const strength_names[EDGE_STRENGTHS] = {"its start", "it, perhaps stale",
                                                           "its inside", "it, likely stale"};

static struct trace_step describe_object(struct trace *trace, const struct graph *graph,
                                         uint32_t object)
{
    return (struct trace_step){
        .name = intern_copy(&trace->strings,
                            classes_text(&graph->classes, graph_class(graph, object)->path_name)),
        .address = index_range(&graph->index, object).start};
}

static struct trace_step describe_root(struct trace *trace, const struct graph *graph,
                                       const struct root *root)
{
    const char *name = root ? root_names_text(&graph->root_names, root->name) : ROOT_UNREACHABLE;
    return (struct trace_step){.name = intern_copy(&trace->strings, name),
                               .address = root ? root->address : 0};
}

static void find_path(struct trace *trace, const struct paths *paths, uint32_t object)
{
    const struct graph *graph = paths->graph;
    AUTO_VEC u32_vec chain = {0};
    for (; object < graph->count; object = graph->owner[object])
        vec_push(&chain, object);
    const struct root *root = graph_root_of(graph, vec_at(&chain, chain.len - 1));
    trace->is_lost = !root;
    trace->doubt = root && root->class == ROOT_DOUBTFUL ? graph_doubt(graph) : NULL;
    vec_push(&trace->path, describe_root(trace, graph, root));
    uint64_t skipped = 0;
    for (size_t i = chain.len; i--;) {
        uint32_t node = paths->of_object[chain.at[i]];
        bool is_inside_run = i + SHOWN_OF_A_RUN < chain.len && i >= SHOWN_OF_A_RUN &&
                             (trace->path.len >= MAX_STEPS ||
                              (paths->of_object[chain.at[i + SHOWN_OF_A_RUN]] == node &&
                               paths->of_object[chain.at[i - SHOWN_OF_A_RUN]] == node));
        if (is_inside_run) {
            skipped++;
            continue;
        }
        vec_push(&trace->path, describe_object(trace, graph, chain.at[i]));
        vec_last(&trace->path)->skipped = skipped;
        skipped = 0;
    }
}

static void add_referrer(struct trace *trace, struct trace_step step, char *holder, uint32_t edge)
{
    step.holder = intern_take(&trace->strings, holder);
    step.grade = strength_names[edge_strength(edge)];
    vec_push(&trace->referrers, step);
}

static void find_referrers(struct trace *trace, const struct paths *paths, uint32_t target)
{
    const struct graph *graph = paths->graph;
    vec_each (root, &graph->roots) {
        if (edge_target(root->edge) != target ||
            (root->class >= ROOT_UNSETTLED && !root->address) ||
            trace->referrer_count++ >= MAX_REFERRERS)
            continue;
        struct trace_step step = describe_root(trace, graph, root);
        add_referrer(trace, step, text_copy(step.name), root->edge);
    }
    for (uint32_t object = 0; object < graph->count; object++) {
        uint32_t strongest = NONE;
        graph_each_edge (edge, graph, object)
            strongest = edge_target(*edge) == target ? MIN(strongest, *edge) : strongest;
        if (strongest != NONE && object != target && trace->referrer_count++ < MAX_REFERRERS)
            add_referrer(trace, describe_object(trace, graph, object),
                         paths_join(paths, paths->of_object[object], 0), strongest);
    }
}

struct retention {
    struct sharing_rule rule;
    uint32_t object;
    uint64_t *is_retained;
    u32_vec escaped;
};

static void let_escape(struct retention *self, uint32_t target)
{
    if (target != self->object && bits_has(self->is_retained, target)) {
        bits_remove(self->is_retained, target);
        vec_push(&self->escaped, target);
    }
}

static void follow_edges(struct retention *self, uint32_t object)
{
    graph_each_edge (edge, self->rule.paths->graph, object)
        if (edge_shares(&self->rule, object, *edge))
            let_escape(self, edge_target(*edge));
}

/* It retains what it owns, less all that can be reached around it. */
static void measure_retained(struct trace *trace, const struct paths *paths, uint32_t object)
{
    const struct graph *graph = paths->graph;
    struct retention self = {.object = object, .is_retained = bits_new(graph->count)};
    sharing_rule_open(&self.rule, paths);
    for (uint32_t i = 0; i < graph->count; i++) {
        uint32_t each = graph->order[i], owner = graph->owner[each];
        if (each == object || (owner < graph->count && bits_has(self.is_retained, owner)))
            bits_add(self.is_retained, each);
    }
    vec_each (root, &graph->roots)
        if (root_shares(&self.rule, root->class, root->edge))
            let_escape(&self, edge_target(root->edge));
    for (uint32_t each = 0; each < graph->count; each++) {
        if (!bits_has(self.is_retained, each))
            follow_edges(&self, each);
        while (self.escaped.len)
            follow_edges(&self, self.escaped.at[--self.escaped.len]);
    }
    for (uint32_t each = 0; each < graph->count; each++) {
        trace->retained_objects += bits_has(self.is_retained, each);
        trace->retained += bits_has(self.is_retained, each) ? graph_size(graph, each) : 0;
    }
    sharing_rule_close(&self.rule);
    free(self.is_retained);
    vec_free(&self.escaped);
}

void trace_object(struct trace *trace, struct address_answer answer, const struct paths *paths,
                  struct origins *origins)
{
    uint32_t object = index_find(&paths->graph->index, answer.address).object;
    *trace = (struct trace){.answer = answer};
    if (object == NONE) {
        if (answer.place.kind == PLACE_OBJECT)
            trace->answer.place.kind = PLACE_METADATA;
        return;
    }
    trace->answer.place.kind = PLACE_OBJECT;
    trace->answer.place.range = index_range(&paths->graph->index, object);
    answer_add_type(&trace->answer, paths->graph);
    find_path(trace, paths, object);
    find_referrers(trace, paths, object);
    measure_retained(trace, paths, object);
    const struct origin *origin = origins_find(origins, object);
    struct stack stack = origin ? origins_stack(origins, origin->sample) : (struct stack){0};
    for (size_t i = 0; i < stack.len; i++)
        vec_push(&trace->stack,
                 intern_copy(&trace->strings, names_text(&origins->names, stack.at[i])));
}
