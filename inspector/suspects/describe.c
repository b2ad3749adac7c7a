#include "suspects/describe.h"

#include "base/sort.h"
#include "suspects/anchor.h"
#include "suspects/clue.h"
#include "suspects/collection.h"
#include "suspects/interior.h"
#include "suspects/rivals.h"
#include "suspects/shape.h"
#include "suspects/texts.h"
#include "suspects/waste.h"

enum {
    SAMPLE_SIZE = 512,
    OBJECTS_LABELLED = 24,
    ELEMENTS_NAMED = 4,
    /* A smaller block has no room for a pool's objects. */
    MIN_BLOCK_SIZE = 2048,
    MIN_BYTES_INSPECTED = 48 << 20,
};

struct description {
    const struct tree *tree;
    const struct graph *graph;
    const struct chain *chain;
    struct intern *strings;
    struct suspect_summary *suspect;
};

/* Takes objects at even steps of weight, so one that is heavy may be taken several times. */
static u32_vec sample_by_weight(const struct tree *tree, const struct level *level, size_t count)
{
    u32_vec sample = {0};
    if (level->objects.len > 64 * count) {
        /* To weigh all of a large level would take as long as to find it, so a part stands for it.
         */
        struct level part = {0};
        for (size_t i = 0; i < 16 * count; i++) {
            vec_push(&part.objects, level->objects.at[hash_word(i) % level->objects.len]);
            part.own += tree_weight(tree, *vec_last(&part.objects));
        }
        sample = sample_by_weight(tree, &part, count);
        vec_free(&part.objects);
        return sample;
    }
    count = MIN(count, level->objects.len);
    uint64_t step = MAX(level->own / count, 1), next = step / 2, sum = 0;
    vec_each (object, &level->objects)
        for (sum += tree_weight(tree, *object); next < sum; next += step)
            vec_push(&sample, *object);
    if (!sample.len)
        vec_push(&sample, vec_at(&level->objects, 0));
    return sample;
}

static range_vec ranges_of(const struct graph *graph, const u32_vec *objects)
{
    range_vec ranges = {0};
    vec_each (object, objects)
        vec_push(&ranges, index_range(&graph->index, *object));
    return ranges;
}

/* The owner of a Rust trait object keeps the vtable in the word after its pointer. */
static struct clue clue_by_owners(const struct description *self, const u32_vec *sample)
{
    const struct graph *graph = self->graph;
    AUTO_VEC range_vec words = {0};
    vec_each (object, sample) {
        uint32_t owner = graph->owner[*object],
                 offset = owner < graph->count ? offset_of_pointer(graph, owner, *object) : NONE;
        if (offset == NONE)
            continue;
        uint64_t after = address_of_object(graph, owner) + offset + WORD;
        vec_push(&words, {after, after + WORD});
    }
    struct clue clue = clue_of_objects(graph_image(graph), &words, self->strings);
    return clue.kind == CLUE_TABLE ? clue : (struct clue){0};
}

static struct group describe_group(const struct description *self, const struct level *level)
{
    const struct graph *graph = self->graph;
    AUTO_VEC u32_vec sample = sample_by_weight(self->tree, level, OBJECTS_LABELLED);
    uint32_t typical = sample.at[sample.len / 2];
    const struct object_class *class = graph_class(graph, typical);
    const struct type_info *type = graph_type_info(graph, typical);
    struct group group = {.count = level->objects.len,
                          .bytes = level->own,
                          .size = class->size,
                          .example = address_of_object(graph, typical)};
    size_t of_kind = 0, of_size = 0, texts = 0, with_pointers = 0;
    vec_each (object, &sample) {
        of_kind += kind_of(graph, *object) == kind_of(graph, typical);
        of_size += llabs((long long)(graph_size(graph, *object) - class->size)) <=
                   (long long)class->size / 16;
        texts += graph_type_info(graph, *object)->is_text;
        with_pointers += graph->first_edge[*object + 1] > graph->first_edge[*object];
    }
    group.has_pointers = 2 * with_pointers > sample.len;
    group.is_buffer = type->is_array;
    group.is_text = 2 * texts > sample.len && (type->is_array || !group.has_pointers);

    group.sizes_vary = 5 * of_size < 4 * sample.len;
    group.size = group.sizes_vary ? level->own / group.count : group.size;
    if (class->label)
        group.field = intern_copy(
            self->strings, strrchr(classes_text(&graph->classes, class->label), '.')
                               ? strrchr(classes_text(&graph->classes, class->label), '.') + 1
                               : classes_text(&graph->classes, class->label));
    bool is_node = type->evidence == EVIDENCE_CONTAINER && type->shown && type->shown != type->name;
    if (has_known_type(graph, typical) && !is_node && !group.is_text &&
        5 * of_kind >= 4 * sample.len) {
        group.type = intern_copy(self->strings, classes_text(&graph->classes, class->name));
    } else if (graph->scope && !group.is_text && !is_node) {
        AUTO_VEC range_vec ranges = ranges_of(graph, &sample);
        group.clue = clue_of_objects(graph_image(graph), &ranges, self->strings);
        if (group.clue.kind < CLUE_TABLE && group.count >= MIN_MANY) {
            struct clue other = clue_by_owners(self, &sample);
            group.clue = other.kind ? other : group.clue;
        }
    }
    return group;
}

/* How much a group's name tells a reader. A library's own plumbing tells the least of the types. */
static int tells(const struct group *group)
{
    if (group->type)
        return runtimes_is_library_type(group->type) ? CLUE_MODULE : CLUE_FUNCTION + 1;
    return (int)group->clue.kind;
}

static bool is_better(const struct group *a, const struct group *b)
{
    return tells(a) != tells(b) ? tells(a) > tells(b) : a->bytes > b->bytes;
}

/* Returns the level that has the most bytes of its own. */
static const struct level *describe_contents(const struct description *self)
{
    const struct chain *chain = self->chain;
    struct suspect_summary *suspect = self->suspect;
    size_t end = chain_end_of_elements(chain), elements = chain->many, bulk = chain->many;
    for (size_t i = chain->many; i < chain->levels.len; i++)
        bulk = chain->levels.at[i].own > chain->levels.at[bulk].own ? i : bulk;
    for (size_t i = chain->many; i <= MAX(bulk, end - 1); i++) {
        struct group group = describe_group(self, &chain->levels.at[i]);
        if (i < end && (i == chain->many || is_better(&group, &suspect->elements))) {
            suspect->elements = group;
            elements = i;
        } else if (i >= end && i != bulk &&
                   tells(&group) > MAX(tells(&suspect->middle), CLUE_MODULE)) {
            suspect->middle = group;
        }
        if (i == bulk)
            suspect->bulk = group;
    }
    if (bulk == elements)
        suspect->bulk.count = 0;
    return &chain->levels.at[bulk];
}

/* The descent follows the heaviest way, and the elements may have more of the same on other ways.
 */
static void count_all_bulk(const struct description *self, const uint64_t *contents,
                           const struct level *bulk)
{
    const struct graph *graph = self->graph;
    struct group *group = &self->suspect->bulk;
    if (!group->count || group->sizes_vary || (!group->type && group->size < MIN_BLOCK_SIZE))
        return;
    uint32_t kind = kind_of(graph, index_find(&graph->index, group->example).object);
    uint64_t count = 0, bytes = 0;
    for (uint32_t object = 0; object < graph->count; object++) {
        if (bits_has(contents, object) && kind_of(graph, object) == kind) {
            count++;
            bytes += tree_weight(self->tree, object);
        }
    }
    if (count > bulk->objects.len) {
        group->count = count;
        group->bytes = bytes;
    }
}

static void describe_subject(const struct description *self)
{
    const struct chain *chain = self->chain;
    struct suspect_summary *suspect = self->suspect;
    const struct level *subject = chain_subject(chain, self->graph),
                       *outliers = chain_outliers(chain);
    if (!subject)
        return;
    suspect->subject = describe_group(self, subject);
    AUTO_VEC u32_vec like = {0};
    uint32_t object = subject->objects.at[0];
    bool is_distinct = suspect->subject.type || suspect->subject.size >= MIN_DISTINCT_SIZE;
    if (is_distinct && objects_like(self->tree, object, &like))
        suspect->peers = like.len;
    if (outliers) {
        struct collection around =
            collection_describe(self->graph, chain, outliers - 1, self->strings);
        suspect->around_peers = around.kind;
        /* The container has its own count, unless some of its objects went to other owners. */
        if (around.length >= MIN_MANY &&
            (around.is_checked || around.is_rough || around.length > suspect->peers))
            suspect->peers = around.length;
        if (around.length < MIN_MANY)
            suspect->around_peers = CONTAINER_NONE;
    }
}

static void look_inside(const struct description *self, const struct level *bulk,
                        const u32_vec *sample)
{
    const struct graph *graph = self->graph;
    const struct type_info *type = graph_type_info(graph, sample->at[sample->len / 2]);
    if (bulk->own / bulk->objects.len < MIN_BLOCK_SIZE || type->is_text)
        return;
    if (type->type && type->type->size && type->is_array && type->type->form != TYPE_CHARACTER &&
        type->type->size > 1) {
        self->suspect->interior.stride = type->type->size;
        self->suspect->interior.records =
            (bulk->own - MIN(type->spare, bulk->own / 2)) / type->type->size;
        return;
    }
    if (type->type && !type->is_array && 2 * type->type->size > bulk->own / bulk->objects.len)
        return;
    AUTO_VEC range_vec blocks = ranges_of(graph, &bulk->objects);
    vec_sort(&blocks, range_compare);
    self->suspect->interior = interior_inspect(
        graph_image(graph), &blocks, MAX(MIN_BYTES_INSPECTED, bulk->own / 4), false, self->strings);
    struct interior *interior = &self->suspect->interior;
    interior->records = interior->stride ? bulk->own / interior->stride : 0;
}

static void find_texts(const struct description *self, const uint64_t *contents,
                       const u32_vec *bulk_sample, bool shows_contents)
{
    const struct chain *chain = self->chain;
    struct suspect_summary *suspect = self->suspect;
    struct intern *strings = shows_contents ? self->strings : NULL;
    const struct level *many = &chain->levels.at[chain->many], *outliers = chain_outliers(chain);
    const struct level *subject = chain_subject(chain, self->graph);
    AUTO_VEC u32_vec near = {0};
    for (const struct level *level = outliers ? outliers : subject; level && level < many; level++)
        vec_append(&near, level->objects.at, level->objects.len);
    if (near.len)
        texts_find_names(&suspect->texts, self->graph, &near, contents, false, strings);
    /* The name of the one owner says more than that of any element. */
    if (!suspect->texts.exists || suspect->peers <= 1) {
        struct texts of_owner = suspect->texts;
        suspect->texts = (struct texts){.exists = of_owner.exists};
        near.len = 0;
        /* The keys of a table lie beside its elements. */
        uint32_t owner = self->graph->owner[many->objects.at[0]];
        if (owner < self->graph->count && many->is_in_array)
            vec_push(&near, owner);
        /* The heaviest element of each part of the container is the likeliest to be typical. */
        for (size_t part = 0; part < ELEMENTS_NAMED; part++) {
            size_t first = part * many->objects.len / ELEMENTS_NAMED, best = first;
            for (size_t i = first; i < MIN(first + OBJECTS_LABELLED, many->objects.len); i++)
                best =
                    self->tree->held[many->objects.at[i]] > self->tree->held[many->objects.at[best]]
                        ? i
                        : best;
            vec_push(&near, many->objects.at[best]);
        }
        texts_find_names(&suspect->texts, self->graph, &near, contents, true, strings);
        /* Two examples are enough, and leave room for the owner's name. */
        size_t examples = !suspect->texts.names[0] ? 0 : suspect->texts.names[1] ? 2 : 1;
        suspect->texts.names[examples] = of_owner.names[0];
    }
    AUTO_VEC range_vec starts = ranges_of(self->graph, bulk_sample);
    uint64_t stride = suspect->interior.stride;
    for (size_t i = 0; stride && i < starts.len; i++)
        starts.at[i].start +=
            hash_word(i) % ((starts.at[i].end - starts.at[i].start) / stride / 2 + 1) * stride;
    texts_find_prefix(&suspect->texts, graph_image(self->graph), &starts, strings);
}

static void add_steps(const struct description *self)
{
    const struct graph *graph = self->graph;
    vec_each (level, &self->chain->levels) {
        uint32_t first = level->objects.at[0], owner = graph->owner[first];
        bool has_offset = owner < graph->count && !level->is_in_array && !level->is_outlier;
        vec_push(&self->suspect->steps,
                 {intern_copy(self->strings,
                              classes_text(&graph->classes, graph_class(graph, first)->path_name)),
                  has_offset ? offset_of_pointer(graph, owner, first) : NONE, level->objects.len,
                  level->held, address_of_object(graph, first)});
    }
}

struct suspect_summary describe_chain(const struct tree *tree, const struct chain *chain,
                                      const uint64_t *contents, bool shows_contents,
                                      struct intern *strings)
{
    const struct graph *graph = tree->graph;
    const struct level *many = &vec_at(&chain->levels, chain->many),
                       *outliers = chain_outliers(chain);
    struct suspect_summary suspect = {.root_name = chain->root_name};
    struct description self = {tree, graph, chain, strings, &suspect};

    suspect.bytes = chain_top_of_contents(chain)->held;
    suspect.collection = collection_describe(graph, chain, many, strings);
    const struct level *bulk = describe_contents(&self);
    count_all_bulk(&self, contents, bulk);
    describe_subject(&self);
    add_steps(&self);

    uint32_t first = many->objects.at[0], owner = graph->owner[first];
    suspect.address = suspect.subject.count ? suspect.subject.example
                      : owner < graph->count && chain->root_name != NONE
                          ? address_of_object(graph, owner)
                          : suspect.elements.example;
    if (chain->root_name != NONE)
        suspect.anchor =
            anchor_of_object(graph, outliers ? outliers[-1].objects.at[0] : first, strings);
    struct rival rival = rivals_find(tree, chain);
    if (rival.owner != NONE)
        suspect.rival = anchor_of_object(graph, rival.owner, strings);

    AUTO_VEC u32_vec sample = sample_by_weight(tree, bulk, SAMPLE_SIZE);
    waste_measure(&suspect, tree, bulk, &sample);
    if (!graph->scope)
        return suspect;

    if (!suspect.spare_bytes)
        look_inside(&self, bulk, &sample);
    /* Blocks that are full of objects are a pool, and the pointers among them are their objects'.
     */
    if (suspect.interior.classes[0].name && bulk == many && many->linkage) {
        suspect.collection.kind = CONTAINER_POOL;
        suspect.elements.clue = (struct clue){0};
    }
    find_texts(&self, contents, &sample, shows_contents);
    return suspect;
}
