#include "graph/typing/described.h"

/* Nearly every object has a few unused words, and few of those point anywhere. So a range of up to
 * this many bytes is looked at before it is recorded, which keeps the list of stale words short. */
enum { MAX_BYTES_LOOKED_AT = 256 };

struct describer {
    struct graph *graph;
    const struct object_rules *rules;
    struct object_reader *reader;
    struct read_cache *cache;
    struct map type_info_of_name; /* by the address of the runtime's string */
};

static struct heap_object object_in(struct slot slot)
{
    return (struct heap_object){slot.start, slot.size, slot_rounding(slot)};
}

static void give_type(struct describer *self, uint32_t object, const char *name)
{
    struct graph *graph = self->graph;
    if (!name)
        return;
    uint32_t *type_info = map_at(&self->type_info_of_name, (uintptr_t)name);
    if (*type_info == NONE)
        *type_info = classes_add_type_info(
            &graph->classes, (struct type_info){.name = classes_name(&graph->classes, "%s", name),
                                                .evidence = self->rules->evidence});
    graph->class_of[object] = classes_change(&graph->classes, graph->class_of[object], *type_info,
                                             graph_class(graph, object)->label);
}

static void guess_stale(struct describer *self, struct range unused)
{
    if (unused.start >= unused.end)
        return;
    bool may_point = unused.end - unused.start > MAX_BYTES_LOOKED_AT;
    for (uint64_t at = align_up(unused.start, WORD); !may_point && at + WORD <= unused.end;
         at += WORD)
        may_point = scan_may_point_into(&self->graph->index, cache_word(self->cache, at));
    if (may_point)
        stale_words_add(&self->graph->stale, unused, false);
}

static void describe_items(struct describer *self, const struct object_description *owner)
{
    struct slot slot = index_find(&self->graph->index, owner->items);
    if (slot.object == NONE ||
        (owner->items != slot.start &&
         owner->items != self->rules->payload_start(self->reader, object_in(slot))))
        return;
    give_type(self, slot.object, owner->items_type);
    if (owner->knows_items_used && owner->items_used < slot.size)
        guess_stale(self, (struct range){owner->items + owner->items_used, slot.start + slot.size});
}

/* A runtime reads a few words of every object, and word by word those take the cache's quick path.
 */
static bool read_through_cache(void *cache, uint64_t address, void *buffer, size_t size)
{
    if (size % WORD)
        return cache_bytes(cache, address, buffer, size);
    for (size_t done = 0; done < size; done += WORD) {
        uint64_t word;
        if (!cache_uint(cache, address + done, WORD, &word))
            return false;
        memcpy((char *)buffer + done, &word, WORD);
    }
    return true;
}

void described_objects_type(struct graph *graph, const struct object_rules *rules,
                            struct read_cache *cache)
{
    struct memory cached = {.read = read_through_cache, .self = cache};
    struct describer self = {graph, rules, rules->open(graph_image(graph), &cached), cache, {0}};
    index_each (each, &graph->index) {
        struct slot slot = each.slot;
        struct object_description found;
        if (!rules->describe(self.reader, object_in(slot), &found))
            continue;
        give_type(&self, slot.object, found.type);
        if (found.used && found.used < slot.size)
            guess_stale(&self, (struct range){slot.start + found.used, slot.start + slot.size});
        if (found.items)
            describe_items(&self, &found);
    }
    rules->close(self.reader);
    map_free(&self.type_info_of_name);
    stale_words_sort(&graph->stale);
}
