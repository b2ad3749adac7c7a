#include "graph/annotate.h"

#include "graph/typing/contents.h"

void answer_add_type(struct address_answer *answer, const struct graph *graph)
{
    uint32_t object = index_find(&graph->index, answer->address).object;
    const struct type_info *type_info = object == NONE ? NULL : graph_type_info(graph, object);
    if (!type_info || !type_info->name || answer->place.kind != PLACE_OBJECT)
        return;
    answer->type = classes_text(&graph->classes, type_info->name);
    answer->evidence = type_info->evidence;
}

void census_add_types(struct census *census, const struct graph *graph)
{
    const struct object_classes *classes = &graph->classes;
    AUTO_FREE uint64_t *counts = graph_count_by_class(graph);
    CLEANUP(map_free) struct map first_like = {0}, largest = {0};
    for (uint32_t i = 0; i < classes->list.len; i++) {
        const struct object_class *class = &classes->list.at[i];
        const struct type_info *type_info = &vec_at(&classes->type_infos, class->type_info);
        if (!type_info->name || !counts[i])
            continue;
        uint32_t *first = map_at(&first_like,
                                 key_pair(class->name, 2 * class->bare + (type_info->evidence ==
                                                                          EVIDENCE_LIKENESS))),
                 *best = map_at(&largest, class->size);
        if (*first == NONE)
            *first = i;
        else
            counts[*first] += counts[i];
        *best = *best == NONE || counts[*first] > counts[*best] ? *first : *best;
    }
    vec_each (part, &census->by_class) {
        uint32_t best = map_get(&largest, part->size);
        /* A type that has under a tenth of the objects is not what the size class is made of. */
        if (best == NONE || counts[best] < part->usage.live_objects / 10)
            continue;
        const struct object_class *class = &classes->list.at[best];
        part->main_type = intern_take(
            &census->strings,
            text_format("%s%s", classes_text(classes, class->name),
                        evidence_mark(classes->type_infos.at[class->type_info].evidence)));
        part->main_type_objects = counts[best];
    }
}

static void examples_add_contents(struct examples *examples, const struct graph *graph,
                                  struct intern *strings)
{
    for (size_t i = 0; i < examples->count; i++)
        examples->contents[i] =
            intern_take(strings, contents_describe(graph, examples->addresses[i]));
}

void type_groups_add_contents(struct type_groups *groups, const struct graph *graph,
                              const struct view *view)
{
    for (size_t i = 0; i < view_rows(view, groups->list.len); i++)
        examples_add_contents(&groups->list.at[i].examples, graph, &groups->strings);
}

void leaks_add_contents(struct leaks *leaks, const struct graph *graph, const struct view *view)
{
    leak_group_vec *lists[] = {&leaks->lost.groups, &leaks->doubtful.groups};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < view_rows(view, lists[list]->len); i++)
            examples_add_contents(&lists[list]->at[i].examples, graph, &leaks->strings);
}
