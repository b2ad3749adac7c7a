#include "graph/trace.h"

#include "graph/annotate.h"
#include "graph/query.h"
#include "graph/references.h"
#include "graph/retained_sizes.h"
#include "graph/word_search.h"
#include "unwind/names/type_names.h"

/* Of a run of objects in one node, a path shows SHOWN_OF_A_RUN at each end. The others bound the
 * output. */
enum { SHOWN_OF_A_RUN = 4, MAX_STEPS = 1000, MAX_REFERRERS = 1000, MAX_REFERENCES = 1000 };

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

/* Whether the step has SHOWN_OF_A_RUN others of its own node on either side, as within a long list.
 */
static bool is_inside_run(const struct paths *paths, const u32_vec *objects, size_t i,
                          bool is_path_full)
{
    if (i < SHOWN_OF_A_RUN || i + SHOWN_OF_A_RUN >= objects->len)
        return false;
    uint32_t node = paths->of_object[objects->at[i]];
    return is_path_full || (paths->of_object[objects->at[i - SHOWN_OF_A_RUN]] == node &&
                            paths->of_object[objects->at[i + SHOWN_OF_A_RUN]] == node);
}

static void add_path(struct trace *trace, const struct paths *paths, uint32_t object)
{
    const struct graph *graph = paths->graph;
    struct graph_path path = graph_path(graph, object);
    trace->is_lost = path.reachability == OBJECT_LOST;
    trace->doubt = path.reachability == OBJECT_POSSIBLY_LOST ? graph_doubt(graph) : NULL;
    vec_push(&trace->path, describe_root(trace, graph, path.root));
    uint64_t skipped = 0;
    for (size_t i = 0; i < path.objects.len; i++) {
        if (is_inside_run(paths, &path.objects, i, trace->path.len >= MAX_STEPS)) {
            skipped++;
            continue;
        }
        vec_push(&trace->path, describe_object(trace, graph, path.objects.at[i]));
        vec_last(&trace->path)->skipped = skipped;
        skipped = 0;
    }
    vec_free(&path.objects);
}

static void add_referrers(struct trace *trace, const struct paths *paths, uint32_t object)
{
    const struct graph *graph = paths->graph;
    AUTO_VEC referrer_vec referrers = {0};
    trace->referrer_count = graph_referrers(graph, object, MAX_REFERRERS, &referrers);
    vec_each (each, &referrers) {
        struct trace_step step = each->root ? describe_root(trace, graph, each->root)
                                            : describe_object(trace, graph, each->object);
        step.holder = each->root
                          ? step.name
                          : intern_take(&trace->strings,
                                        paths_join(paths, paths->of_object[each->object], 0));
        step.grade = edge_strength_phrase(each->strength);
        vec_push(&trace->referrers, step);
    }
}

/* Lists what the variable points to, or without one what the object does. */
static void add_references(struct trace *trace, const struct paths *paths, uint32_t object,
                           const struct variable *variable)
{
    const struct graph *graph = paths->graph;
    if (!variable && graph->first_edge[object] == graph->first_edge[object + 1])
        return;
    AUTO_FREE uint64_t *retained = retained_sizes(paths), *held = graph_held_sizes(graph);
    AUTO_VEC ranked_reference_vec references = {0};
    trace->reference_count =
        variable ? references_of_roots(graph, held, &variable->roots, variable->address,
                                       MAX_REFERENCES, &references)
                 : references_of_object(graph, held, object, MAX_REFERENCES, &references);
    vec_each (each, &references) {
        struct trace_step step = describe_object(trace, graph, each->object);
        step.grade = edge_strength_phrase(each->strength);
        step.offset = each->offset;
        step.size = graph_size(graph, each->object);
        step.held = each->held;
        step.retained = retained ? retained[each->object] : 0;
        vec_push(&trace->references, step);
    }
}

void trace_add_variable(struct trace *trace, const struct paths *paths,
                        const struct variable *variable)
{
    trace->variable =
        intern_copy(&trace->strings, root_names_text(&paths->graph->root_names, variable->name));
    if (!trace->path.len)
        add_references(trace, paths, NONE, variable);
}

/* Free space may be of many blocks that were merged, so there only the address itself counts. */
static void add_dangling_referrers(struct trace *trace, const struct paths *paths,
                                   struct range slot)
{
    enum { MAX_SLOT_SEARCHED = 64 << 10 };
    const struct graph *graph = paths->graph;
    uint64_t address = trace->answer.address;
    if (!slot.end || slot.end - slot.start > MAX_SLOT_SEARCHED)
        slot = (struct range){address, address + 1};
    AUTO_VEC found_word_vec words = {0};
    word_search(graph, &(range_vec){&slot, 1, 1}, false, MAX_REFERRERS, &words);
    trace->referrer_count = words.len;
    vec_each (word, &words) {
        struct word_name name = word_name(paths, *word);
        struct trace_step step = word->place == WORD_IN_OBJECT
                                     ? describe_object(trace, graph, word->object)
                                     : (struct trace_step){.address = word->address};
        step.holder = intern_take(&trace->strings, name.holder);
        step.name = step.name ? step.name : step.holder;
        bool is_at_start = word->value == slot.start;
        step.grade = edge_strength_phrase(is_at_start ? EDGE_START : EDGE_INTERIOR);
        vec_push(&trace->referrers, step);
        if (is_at_start && !trace->answer.type && name.pointee &&
            name.pointee->form == TYPE_STRUCT) {
            trace->answer.type =
                intern_take(&trace->strings, type_name_tidy(type_name(name.pointee)));
            trace->answer.evidence = EVIDENCE_DWARF;
        }
    }
}

void trace_object(struct trace *trace, struct address_answer answer, const struct paths *paths,
                  struct origins *origins)
{
    struct graph_location location = graph_locate(paths->graph, answer.address);
    uint32_t object = location.object;
    *trace = (struct trace){.answer = answer};
    if (object == NONE) {
        /* The allocator calls any slot in use an object, even one that it uses itself. */
        if (answer.place.kind == PLACE_OBJECT)
            trace->answer.place.kind = PLACE_METADATA;
        if (answer.place.kind == PLACE_CACHE || answer.place.kind == PLACE_FREE ||
            answer.place.kind == PLACE_DAMAGED)
            add_dangling_referrers(trace, paths, location.slot);
        return;
    }
    trace->answer.place.kind = PLACE_OBJECT;
    trace->answer.place.range = location.slot;
    answer_add_type(&trace->answer, paths->graph);
    add_path(trace, paths, object);
    add_referrers(trace, paths, object);
    add_references(trace, paths, object, NULL);
    struct amount retained = graph_retained(paths, object);
    trace->retained = retained.bytes;
    trace->retained_objects = retained.objects;
    const struct origin *origin = origins_find(origins, object);
    struct stack stack = origin ? origins_stack(origins, origin->sample) : (struct stack){0};
    for (size_t i = 0; i < stack.len; i++)
        vec_push(&trace->stack,
                 intern_copy(&trace->strings, names_text(&origins->names, stack.at[i])));
}
