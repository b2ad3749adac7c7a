#include "suspects/makeup.h"

/* A type goes by a detail, such as an array's shape, that this percentage of its bytes has. */
enum { MIN_OF_DETAIL = 80 };

struct total {
    uint64_t count, bytes;
    uint32_t example;
};

/* Totals by the name of a type or a size, and by each detailed kind within a type. */
struct tally {
    const struct graph *graph;
    struct total *of_name;
    struct map index_of_kind;
    VEC(struct total) of_kind;
};

static struct tally tally_open(const struct graph *graph)
{
    return (struct tally){.graph = graph,
                          .of_name =
                              alloc_zeroed(graph->classes.names.entries.len, sizeof(struct total))};
}

static void tally_close(struct tally *self)
{
    alloc_free(self->of_name);
    map_free(&self->index_of_kind);
    vec_free(&self->of_kind);
}

static uint32_t name_of(const struct graph *graph, uint32_t object)
{
    const struct type_info *type_info = graph_type_info(graph, object);
    return type_info->kind ? type_info->charged_to : kind_of(graph, object);
}

static void add_to(struct total *total, uint32_t object, uint64_t bytes, bool is_part)
{
    total->example = total->count ? total->example : object;
    total->count += !is_part;
    total->bytes += bytes;
}

static void tally_add(struct tally *self, uint32_t object, uint64_t bytes)
{
    const struct type_info *type_info = graph_type_info(self->graph, object);
    bool is_part = type_info->form == OBJECT_PART;
    add_to(&self->of_name[name_of(self->graph, object)], object, bytes, is_part);
    if (!type_info->kind || !type_info->kind->is_telling)
        return;
    uint32_t *index = map_at(&self->index_of_kind, (uintptr_t)type_info->kind);
    if (*index == NONE) {
        *index = (uint32_t)self->of_kind.len;
        vec_push(&self->of_kind, {0});
    }
    add_to(&vec_at(&self->of_kind, *index), object, bytes, is_part);
}

static struct group group_of(const struct graph *graph, struct total total, bool is_detailed,
                             struct intern *strings)
{
    const struct type_info *type_info = graph_type_info(graph, total.example);
    struct group group = {.count = total.count,
                          .bytes = total.bytes,
                          .size = graph_size(graph, total.example),
                          .example = address_of_object(graph, total.example),
                          .is_text = type_info->is_text};
    if (type_info->kind)
        group.type =
            intern_copy(strings, is_detailed ? type_info->kind->shown : type_info->kind->brief);
    else if (has_known_type(graph, total.example))
        group.type = intern_copy(strings, classes_text(&graph->classes, type_info->name));
    return group;
}

static struct group group_named(const struct tally *self, uint32_t name, struct intern *strings)
{
    struct total all = self->of_name[name];
    if (!all.count)
        return (struct group){0};
    vec_each (total, &self->of_kind)
        if (total->count && name_of(self->graph, total->example) == name &&
            total->bytes / MIN_OF_DETAIL >= all.bytes / 100)
            return group_of(self->graph, *total, true, strings);
    return group_of(self->graph, all, false, strings);
}

static uint32_t heaviest_name(const struct tally *self)
{
    uint32_t heaviest = 0;
    for (uint32_t name = 0; name < self->graph->classes.names.entries.len; name++)
        heaviest = self->of_name[name].bytes > self->of_name[heaviest].bytes ? name : heaviest;
    return heaviest;
}

struct group makeup_main_group(const struct tree *tree, const u32_vec *objects,
                               struct intern *strings)
{
    CLEANUP(tally_close) struct tally tally = tally_open(tree->graph);
    vec_each (object, objects)
        tally_add(&tally, *object, tree->held[*object]);
    return group_named(&tally, heaviest_name(&tally), strings);
}

/* Where the elements have a name of no use, such as that of a tuple, the telling kind that holds
 * the most is named too. */
static struct group find_middle(const struct tree *tree, const uint64_t *contents,
                                const uint32_t named[2], uint64_t min_bytes, struct intern *strings)
{
    const struct graph *graph = tree->graph;
    CLEANUP(tally_close) struct tally tally = tally_open(graph);
    for (uint32_t object = 0; object < graph->count; object++)
        if (bits_has(contents, object) && graph_type_info(graph, object)->kind &&
            graph_type_info(graph, object)->kind->is_telling && !graph_is_inside(graph, object))
            tally_add(&tally, object, tree->held[object]);
    struct total best = {0};
    vec_each (total, &tally.of_kind) {
        uint32_t name = name_of(graph, total->example);
        if (total->count > 1 && name != named[0] && name != named[1] &&
            total->bytes > MAX(best.bytes, min_bytes))
            best = *total;
    }
    return best.count ? group_of(graph, best, true, strings) : (struct group){0};
}

void makeup_describe_below(const struct tree *tree, const uint64_t *contents, bool is_linked,
                           struct suspect_summary *suspect, struct intern *strings)
{
    const struct graph *graph = tree->graph;
    CLEANUP(tally_close) struct tally tally = tally_open(graph);
    for (uint32_t object = 0; object < graph->count; object++)
        if (bits_has(contents, object) && tree_weight(tree, object))
            tally_add(&tally, object, tree_weight(tree, object));
    /* Without a name for its elements, it is the container that has been named. */
    uint64_t example = suspect->elements.count ? suspect->elements.example : suspect->address;
    uint32_t first = index_find(&graph->index, example).object,
             named[] = {name_of(graph, first), heaviest_name(&tally)};
    if (is_linked) {
        suspect->elements = group_named(&tally, named[0], strings);
        suspect->collection = (struct collection){
            .kind = CONTAINER_MESH, .count = 1, .length = suspect->elements.count};
    }
    struct group bulk = group_named(&tally, named[1], strings);
    if (named[1] != named[0] || bulk.count > 3 * MAX(suspect->elements.count, 1))
        suspect->bulk = bulk;
    const struct object_kind *kind = graph_type_info(graph, first)->kind;
    bool tells_enough = suspect->elements.count > 1 && kind && kind->is_telling &&
                        !strcmp(suspect->elements.type, kind->shown);
    if (!tells_enough)
        suspect->middle = find_middle(tree, contents, named, suspect->bytes / 10, strings);
}
