#include "graph/typing/python_names.h"

#include "base/units.h"
#include "graph/python.h"
#include "graph/typing/images.h"

enum { MAX_NAME_LEN = 128, MAX_CLASSES = 1 << 18 };

struct python_class {
    struct python_type type;
    uint32_t type_info; /* 0 if this is no class */
    uint32_t of_items;
};

struct namer {
    struct graph *graph;
    struct read_cache *cache;
    struct map index;
    VEC(struct python_class) classes;
};

static uint32_t read_type_info(struct graph *graph, uint64_t address, const char *suffix)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    char text[MAX_NAME_LEN];
    AUTO_FREE char *name = memory_string(graph->memory, address, text, sizeof text)
                               ? text_copy(text)
                               : image_text(graph, address);
    if (!name || !*name || name[strspn(name, letters)])
        return 0;
    return classes_add_type_info(
        &graph->classes,
        (struct type_info){.name = classes_name(&graph->classes, "Python %s%s", name, suffix),
                           .evidence = EVIDENCE_PYTHON});
}

static struct python_class find_class(struct namer *self, uint64_t address)
{
    uint32_t index = map_get(&self->index, address);
    if (index != NONE)
        return vec_at(&self->classes, index);
    /* Most words that get here point at some object, whose class is not a class of classes. */
    struct python_class class = {0};
    if (self->classes.len == MAX_CLASSES ||
        !python_is_class_of_classes(
            cache_word(self->cache, cache_word(self->cache, address + WORD) + PYTHON_FLAGS_OFFSET)))
        return class;
    class.type = python_read_type(self->graph->memory, address);
    class.type_info = class.type.size ? read_type_info(self->graph, class.type.name, "") : 0;
    class.of_items = python_items_offset(class.type)
                         ? read_type_info(self->graph, class.type.name, " items")
                         : 0;
    *map_at(&self->index, address) = (uint32_t)self->classes.len;
    vec_push(&self->classes, class);
    return class;
}

static void give_type_info(struct graph *graph, uint32_t object, uint32_t type_info)
{
    graph->class_of[object] = classes_change(&graph->classes, graph->class_of[object], type_info,
                                             graph_class(graph, object)->label);
}

/* A debug build puts the size, a letter and seven guard bytes before each allocation, and does so
 * again where one of its allocators passes a request on to another. */
static uint64_t skip_guard(struct namer *self, uint64_t start)
{
    for (int i = 0; i < 2 && cache_word(self->cache, start + WORD) >> 8 == 0xfdfdfdfdfdfdfd; i++)
        start += 2 * WORD;
    return start;
}

static void name_items(struct namer *self, struct python_class class, uint64_t object)
{
    uint64_t items = cache_word(self->cache, object + python_items_offset(class.type));
    struct slot slot = index_find(&self->graph->index, items);
    if (slot.object != NONE && (items == slot.start || items == skip_guard(self, slot.start)))
        give_type_info(self->graph, slot.object, class.of_items);
}

static void identify(struct namer *self, uint32_t object, struct range range)
{
    uint64_t start = skip_guard(self, range.start), size = range.end - MIN(start, range.end);
    for (uint64_t header = 0; header <= PYTHON_LONGEST_HEADER && header + 2 * WORD <= size;
         header += 2 * WORD) {
        uint64_t references = cache_word(self->cache, start + header),
                 type = cache_word(self->cache, start + header + WORD);
        if (!references || references > UINT32_MAX || type < PAGE || type >= ADDRESS_LIMIT ||
            type % WORD)
            continue;
        struct python_class class = find_class(self, type);
        if (!class.type_info || !python_fits(class.type, header, size))
            continue;
        give_type_info(self->graph, object, class.type_info);
        if (class.of_items)
            name_items(self, class, start + header);
        return;
    }
}

void python_name_objects(struct graph *graph, struct read_cache *cache)
{
    struct namer self = {.graph = graph, .cache = cache};
    index_each (each, &graph->index)
        identify(&self, each.slot.object,
                 (struct range){each.slot.start, each.slot.start + each.slot.size});
    map_free(&self.index);
    vec_free(&self.classes);
}
