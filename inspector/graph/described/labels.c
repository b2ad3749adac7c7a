/* Gives each object the label by which its owner knows it. */
#include "graph/described/described.h"

/* An attribute lies in a part of a table that is folded into its object, and none lies deeper than
 * a step beyond that. */
enum { MAX_STEPS_INSIDE = 4, NAME_BITS = 20 };

struct labeller {
    struct graph *graph;
    uint32_t object;
    struct map label_of_text;
};

/* Returns the described object at the address if the one at hand owns it, or else NONE. */
static uint32_t find_owned(const struct labeller *self, uint64_t address)
{
    const struct graph *graph = self->graph;
    uint32_t target = index_find(&graph->index, address).object, at = target;
    if (target == NONE || !is_described(graph, target))
        return NONE;
    for (int step = 0; step < MAX_STEPS_INSIDE; step++) {
        at = graph->owner[at];
        if (at == self->object)
            return target;
        if (at >= graph->count || !graph_is_inside(graph, at))
            break;
    }
    return NONE;
}

/* One name in two classes makes two labels, so that it does not pass for a recursion. */
static void set_label(struct labeller *self, uint32_t target, const char *text)
{
    struct graph *graph = self->graph;
    uint32_t type = graph_class(graph, self->object)->name,
             *label = map_at(&self->label_of_text, (uintptr_t)text << (NAME_BITS - 3) ^ type);
    if (*label == NONE)
        *label = classes_label_in(&graph->classes, text, type);
    uint32_t class = classes_change(&graph->classes, graph->class_of[target],
                                    graph_class(graph, target)->type_info, *label);
    /* If there are too many classes, the object keeps its type and goes without a label. */
    if (graph->classes.list.at[class].type_info)
        graph->class_of[target] = class;
}

static void give_label(void *context, uint64_t address, const char *text)
{
    uint32_t target = find_owned(context, address);
    if (target != NONE)
        set_label(context, target, text);
}

/* Without a label, a container in one of its own kind would share that one's place in a path. */
static void label_if_nested(struct labeller *self)
{
    const struct graph *graph = self->graph;
    uint32_t object = self->object, owner = graph->owner[object];
    if (owner < graph->count && !graph_class(graph, object)->label &&
        graph_type_info(graph, owner)->kind == graph_type_info(graph, object)->kind)
        set_label(self, object, LABEL_OF_ELEMENT);
}

static bool fold(void *context, uint64_t address)
{
    struct labeller *self = context;
    struct graph *graph = self->graph;
    uint32_t target = find_owned(self, address);
    if (target == NONE)
        return false;
    uint32_t type_info =
                 described_type_info(graph, graph_type_info(graph, target)->kind, OBJECT_FOLDED, 0),
             class = classes_change(&graph->classes, graph->class_of[target], type_info, 0);
    if (graph->classes.list.at[class].type_info)
        graph->class_of[target] = class;
    return graph->class_of[target] == class;
}

void described_label(struct graph *graph)
{
    struct described *described = graph->described;
    struct labeller self = {.graph = graph};
    const struct label_visitor visitor = {give_label, fold, &self};
    alloc_free(described->extents);
    described->extents = NULL;
    index_each (each, &graph->index) {
        self.object = each.slot.object;
        const struct type_info *type_info = graph_type_info(graph, self.object);
        const struct object_kind *kind = type_info->form == OBJECT_WHOLE ? type_info->kind : NULL;
        if (kind && kind->is_container)
            label_if_nested(&self);
        if (kind && kind->has_labels)
            described->rules->list_labels(
                described->reader, described_start(graph, self.object, each.slot.start), &visitor);
    }
    map_free(&self.label_of_text);
}
