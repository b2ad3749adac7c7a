#include "graph/excerpt.h"

#include "base/sort.h"
#include "base/text.h"
#include "graph/query.h"
#include "graph/references.h"
#include "graph/retained_sizes.h"

enum {
    /* Together these keep an excerpt under about 5 MB of a page. */
    MAX_OPEN = 4000,
    MAX_EXAMPLES_OPEN = 1200,
    MAX_LARGEST_OPEN = 800,
    MAX_REFERENCES = 12,
    MAX_REFERRERS = 6,
    /* The nodes of one long list would otherwise be all of the largest objects. */
    LARGEST_OF_A_NODE = 4,
    /* From each open object, the surroundings grow by its owner and this many references. */
    REFERENCES_FOLLOWED = 3,
    /* Retained sizes take about a second for each million objects, and the report after a crash
     * has two minutes. */
    MAX_OBJECTS_FOR_RETAINED = 30000000,
};

struct taker {
    struct excerpt *excerpt;
    const struct paths *paths;
    const struct graph *graph;
    uint64_t *held, *retained; /* `retained` may be null */
    struct map index_of_object;
    u32_vec open; /* objects, in the order in which they were chosen */
    uint64_t *is_open;
};

static uint64_t weight_of(const struct taker *self, uint32_t object)
{
    return self->retained ? self->retained[object] : self->held[object];
}

static uint32_t text_id(struct taker *self, const char *text)
{
    return intern_text(&self->excerpt->strings, text);
}

/* Returns the object's index in the excerpt, to which it is added if it is new. */
static uint32_t include(struct taker *self, uint32_t object)
{
    const struct graph *graph = self->graph;
    uint32_t *index = map_at(&self->index_of_object, object);
    if (*index != NONE)
        return *index;
    AUTO_FREE char *name =
        text_format("%s%s", classes_text(&graph->classes, graph_class(graph, object)->path_name),
                    evidence_mark(graph_type_info(graph, object)->evidence));
    *index = (uint32_t)self->excerpt->objects.len;
    vec_push(&self->excerpt->objects, {.address = index_range(&graph->index, object).start,
                                       .size = graph_size(graph, object),
                                       .held = self->held[object],
                                       .retained = self->retained ? self->retained[object] : 0,
                                       .name = text_id(self, name)});
    return *index;
}

static struct excerpt_object *entry_of(struct taker *self, uint32_t object)
{
    uint32_t index = include(self, object);
    return &vec_at(&self->excerpt->objects, index);
}

static void choose(struct taker *self, uint32_t object, size_t limit)
{
    if (object < self->graph->count && self->open.len < limit && bits_add(self->is_open, object))
        vec_push(&self->open, object);
}

struct candidate {
    uint64_t weight;
    uint32_t object;
};

static int by_weight(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->object, b->object);
}

static void choose_largest(struct taker *self)
{
    size_t count = self->paths->nodes.len * LARGEST_OF_A_NODE,
           limit = self->open.len + MAX_LARGEST_OPEN;
    AUTO_FREE struct candidate *best = alloc_zeroed(count, sizeof *best);
    for (uint32_t object = 0; object < self->graph->count; object++) {
        struct candidate *own = best + (size_t)self->paths->of_object[object] * LARGEST_OF_A_NODE,
                         offer = {weight_of(self, object), object};
        for (size_t i = LARGEST_OF_A_NODE; i && offer.weight > own[i - 1].weight; i--) {
            if (i < LARGEST_OF_A_NODE)
                own[i] = own[i - 1];
            own[i - 1] = offer;
        }
    }
    qsort(best, count, sizeof *best, by_weight);
    for (size_t i = 0; i < count && best[i].weight; i++)
        choose(self, best[i].object, limit);
}

static uint32_t verdict_on(struct taker *self, uint32_t object)
{
    enum root_class class = self->paths->nodes.at[self->paths->of_object[object]].class;
    if (class < ROOT_DOUBTFUL)
        return 0;
    AUTO_FREE char *verdict = class == ROOT_DOUBTFUL
                                  ? text_format("It is possibly lost: no root leads to it, but %s.",
                                                graph_doubt(self->graph))
                                  : text_copy("No root leads to it, so it is lost.");
    return text_id(self, verdict);
}

/* Opens an object, and chooses its nearest surroundings. */
static void open_object(struct taker *self, uint32_t object)
{
    const struct graph *graph = self->graph;
    AUTO_VEC ranked_reference_vec references = {0};
    AUTO_FREE char *path = paths_join(self->paths, self->paths->of_object[object], 0);
    struct excerpt_object *entry = entry_of(self, object);
    entry->is_open = true;
    entry->holder = text_id(self, path);
    entry->verdict = verdict_on(self, object);
    entry->reference_count =
        references_of_object(graph, self->held, object, MAX_REFERENCES, &references);
    choose(self, graph->owner[object], MAX_OPEN);
    for (size_t i = 0; i < references.len; i++) {
        const struct ranked_reference *each = &references.at[i];
        struct excerpt_link link = {include(self, each->object), 0,
                                    text_id(self, edge_strength_phrase(each->strength)),
                                    each->offset, graph->owner[each->object] == object};
        entry = entry_of(self, object);
        vec_push(&entry->references, link);
        if (i < REFERENCES_FOLLOWED)
            choose(self, each->object, MAX_OPEN);
    }
}

/* `source` is an object, or the count of objects plus the index of a root. There is always room for
 * the owner. */
static void add_referrer(struct taker *self, uint32_t source, uint32_t edge)
{
    const struct graph *graph = self->graph;
    uint32_t target = edge_target(edge);
    struct excerpt_link link = {
        .object = NONE, .offset = NO_OFFSET, .is_owning = graph->owner[target] == source};
    struct excerpt_object *entry = entry_of(self, target);
    entry->referrer_count++;
    if (entry->referrers.len >= MAX_REFERRERS && !link.is_owning)
        return;
    link.grade = text_id(self, edge_strength_phrase(edge_strength(edge)));
    if (source < graph->count)
        link.object = include(self, source);
    else
        link.root =
            text_id(self, root_names_text(&graph->root_names,
                                          vec_at(&graph->roots, source - graph->count).name));
    entry = entry_of(self, target);
    vec_push(&entry->referrers, link);
}

static void add_referrers(struct taker *self)
{
    const struct graph *graph = self->graph;
    for (uint32_t i = 0; i < graph->roots.len; i++)
        if (root_is_a_word(&graph->roots.at[i]) &&
            bits_has(self->is_open, edge_target(graph->roots.at[i].edge)))
            add_referrer(self, graph->count + i, graph->roots.at[i].edge);
    CLEANUP(map_free) struct map last_source = {0};
    for (uint32_t source = 0; source < graph->count; source++) {
        graph_each_edge (edge, graph, source) {
            if (!bits_has(self->is_open, edge_target(*edge)))
                continue;
            uint32_t *last = map_at(&last_source, edge_target(*edge));
            if (*last != source)
                add_referrer(self, source, *edge);
            *last = source;
        }
    }
}

void excerpt_take(struct excerpt *excerpt, const struct paths *paths, const u64_vec *examples)
{
    const struct graph *graph = paths->graph;
    struct taker self = {
        .excerpt = excerpt,
        .paths = paths,
        .graph = graph,
        .retained = graph->count <= MAX_OBJECTS_FOR_RETAINED ? retained_sizes(paths) : NULL,
        .is_open = bits_new(graph->count)};
    self.held = graph_held_sizes(graph);
    *excerpt = (struct excerpt){.all_objects = graph->count, .has_retained = self.retained};
    text_id(&self, "");
    vec_each (address, examples)
        choose(&self, graph_locate(graph, *address).object, MAX_EXAMPLES_OPEN);
    choose_largest(&self);
    for (size_t i = 0; i < self.open.len; i++)
        open_object(&self, self.open.at[i]);
    add_referrers(&self);
    alloc_free(self.held);
    alloc_free(self.retained);
    alloc_free(self.is_open);
    map_free(&self.index_of_object);
    vec_free(&self.open);
}
