/* Asks the runtime what each block is. */
#include "graph/described/described.h"

/* The parts of objects that were made together lie together, so a small cache serves. */
enum { CACHE_BYTES = 16 << 20, MAX_EXTENT = INT32_MAX, MAX_STRIDE = 3 };

struct classifier {
    struct graph *graph;
    VEC(struct object_part) parts; /* Of the object at hand. */
};

uint32_t described_type_info(struct graph *graph, const struct object_kind *kind,
                             enum object_form form, uint8_t stride)
{
    struct object_classes *classes = &graph->classes;
    uint64_t key = ((uintptr_t)kind * OBJECT_FORMS + form) * (MAX_STRIDE + 1) + stride;
    uint32_t *known = map_at(&graph->described->type_info_of_kind, key);
    if (*known != NONE)
        return *known;
    const char *suffix = form == OBJECT_PART ? " storage" : "";
    return *known = classes_add_type_info(
               classes,
               (struct type_info){.name = classes_name(classes, "%s%s", kind->type, suffix),
                                  .shown = classes_name(
                                      classes, "%s%s", *suffix ? kind->brief : kind->shown, suffix),
                                  .charged_to = classes_name(classes, "%s", kind->type),
                                  .evidence = graph->described->rules->evidence,
                                  .kind = kind,
                                  .form = form,
                                  .stride = stride});
}

static void set_type(struct graph *graph, struct slot slot, uint32_t type_info, struct range words,
                     bool rest_is_data)
{
    uint64_t end = MIN(MAX(words.start, words.end), slot.start + slot.size);
    graph->class_of[slot.object] =
        classes_change(&graph->classes, graph->class_of[slot.object], type_info, 0);
    graph->described->extents[slot.object] =
        2 * (uint32_t)MIN((end - words.start) / WORD, MAX_EXTENT) + rest_is_data;
}

/* A buffer may look like an object by chance, so its owner has the last word. */
static void take_part(struct graph *graph, uint32_t object, const struct object_kind *kind,
                      struct object_part part)
{
    struct slot slot = index_find(&graph->index, part.address);
    uint32_t holder = index_find(&graph->index, part.holder).object,
             *claimants = graph->described->claimants;
    if (slot.object == NONE || slot.object == object || slot.object == holder || holder == NONE ||
        claimants[slot.object] != NONE)
        return;
    bool fits = part.end <= slot.start + slot.size && part.stride <= MAX_STRIDE;
    claimants[slot.object] = holder;
    graph->index.entries[slot.object] = 0;
    set_type(graph, slot, described_type_info(graph, kind, OBJECT_PART, fits ? part.stride : 0),
             (struct range){slot.start, part.end}, false);
}

static void note_part(void *context, struct object_part part)
{
    vec_push(&((struct classifier *)context)->parts, part);
}

static void note_stale(void *context, struct range words)
{
    stale_words_add(&((struct classifier *)context)->graph->stale, words, false);
}

static void classify(struct classifier *self, struct slot slot)
{
    struct graph *graph = self->graph;
    struct described *described = graph->described;
    struct object_description found;
    self->parts.len = 0;
    if (described->claimants[slot.object] != NONE ||
        !described->rules->describe(described->reader,
                                    (struct range){slot.start, slot.start + slot.size},
                                    &(struct part_visitor){note_part, note_stale, self}, &found))
        return;
    set_type(graph, slot, described_type_info(graph, found.kind, OBJECT_WHOLE, 0),
             (struct range){found.start, found.end}, found.rest_is_data);
    /* If there are too many classes, the object goes by its size. */
    if (!graph_type_info(graph, slot.object)->kind)
        return;
    graph->index.entries[slot.object] = (uint8_t)(found.start - slot.start + 1);
    vec_each (part, &self->parts)
        take_part(graph, slot.object, found.kind, *part);
    struct slot numbered = index_find(&graph->index, found.number);
    if (numbered.object != NONE && numbered.start == found.number)
        vec_push(&described->numbered, numbered.object);
}

static bool read_through_cache(void *cache, uint64_t address, void *buffer, size_t size)
{
    uint64_t word;
    if (size != WORD)
        return cache_bytes(cache, address, buffer, size);
    bool is_read = cache_uint(cache, address, WORD, &word);
    memcpy(buffer, &word, WORD);
    return is_read;
}

static struct range object_at(const void *index, uint64_t address)
{
    struct slot slot = index_find(index, address);
    return slot.object == NONE ? (struct range){0}
                               : (struct range){slot.start, slot.start + slot.size};
}

void described_open(struct graph *graph)
{
    struct described *self = graph->described = alloc_zeroed(1, sizeof *self);
    self->rules = graph->runtimes.objects;
    read_cache_open(&self->cache, graph, CACHE_BYTES);
    self->cached = (struct memory){.read = read_through_cache, .self = &self->cache};
    self->reader = self->rules->open(
        &(struct object_source){graph_image(graph), &self->cached, object_at, &graph->index},
        &graph->notes);
    if (!self->reader) {
        described_close(graph);
        return;
    }
    graph->index.entries = alloc_table(graph->count, sizeof *graph->index.entries);
    self->extents = alloc_table(graph->count, sizeof *self->extents);
    self->claimants = alloc_full_table(graph->count, sizeof *self->claimants);
    memset(self->claimants, 0xff, graph->count * sizeof *self->claimants);
    self->weak_table = NONE;
    self->is_scope = bits_new(graph->count);
    struct classifier classifier = {.graph = graph};
    index_each (each, &graph->index)
        classify(&classifier, each.slot);
    vec_free(&classifier.parts);
    stale_words_sort(&graph->stale);
}

void described_close(struct graph *graph)
{
    struct described *self = graph->described;
    if (self->reader)
        self->rules->close(self->reader);
    read_cache_close(&self->cache);
    map_free(&self->type_info_of_kind);
    alloc_free(self->extents);
    alloc_free(self->claimants);
    alloc_free(self->is_scope);
    vec_free(&self->numbered);
    alloc_free(self);
    graph->described = NULL;
}
