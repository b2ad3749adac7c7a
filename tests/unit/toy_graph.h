/* A graph from objects, words and roots, without a process:
 *
 *     struct toy *toy = toy_new();
 *     uint64_t head = toy_object(toy, 32), tail = toy_object(toy, 32);
 *     toy_store(toy, head, tail);
 *     toy_root(toy, "list", ROOT_VARIABLE, head);
 *     toy_link(toy);
 *     assert_int_equal(toy_owner(toy, tail), head);
 */
#pragma once

#include "unit.h"

#include "graph/graph.h"

enum { TOY_START = 0x10000000, TOY_BYTES = 4 << 20, TOY_GLOBALS = 0x400000 };
/* Objects lie this far apart, so that the end of one is not the start of the next. */
enum { TOY_GAP = 16 };

struct toy_root {
    const char *name;
    enum root_class class;
    uint32_t priority;
    uint64_t word;
};

struct toy {
    uint8_t *bytes; /* those from TOY_START on */
    uint64_t next;  /* where the next object goes */
    struct memory memory;
    struct inventory inventory;
    VEC(struct toy_root) roots;
    struct link_options options;
    bool runs_on;
    struct graph graph;
};

static inline bool toy_read(void *self, uint64_t address, void *buffer, size_t size)
{
    const struct toy *toy = self;
    if (address < TOY_START || address + size > TOY_START + TOY_BYTES)
        return false;
    memcpy(buffer, toy->bytes + (address - TOY_START), size);
    return true;
}

static inline struct toy *toy_new(void)
{
    struct toy *toy = alloc_zeroed(1, sizeof *toy);
    *toy = (struct toy){.bytes = alloc_zeroed(TOY_BYTES, 1),
                        .next = TOY_START,
                        .memory = {.read = toy_read, .self = toy}};
    inventory_begin(&toy->inventory, "toy");
    return toy;
}

static inline void toy_free(struct toy **toy)
{
    graph_free(&(*toy)->graph);
    inventory_free(&(*toy)->inventory);
    vec_free(&(*toy)->roots);
    free((*toy)->bytes);
    free(*toy);
}

#define TOY(name) CLEANUP(toy_free) struct toy *name = toy_new()

/* Adds a live object of zeros, and returns its address. */
static inline uint64_t toy_object(struct toy *toy, uint64_t size)
{
    uint64_t address = toy->next;
    toy->next += size + TOY_GAP;
    assert_true(toy->next <= TOY_START + TOY_BYTES);
    *inventory_add(&toy->inventory, address, size, 1, ROUNDING_TO_WORDS) = 1;
    return address;
}

static inline void toy_store(struct toy *toy, uint64_t address, uint64_t word)
{
    memcpy(toy->bytes + (address - TOY_START), &word, sizeof word);
}

/* Adds a word outside the heap. Words of one name are one variable. */
static inline void toy_root(struct toy *toy, const char *name, enum root_class class, uint64_t word)
{
    vec_push(&toy->roots, {.name = name, .class = class, .word = word});
}

/* Indexes the objects and adds the roots. A test may then give objects types, or mark words stale.
 */
static inline void toy_open(struct toy *toy)
{
    struct graph *graph = &toy->graph;
    graph_free(graph);
    assert_true(graph_open(graph, &toy->memory, &toy->inventory, toy->runs_on, &(struct error){0}));
    CLEANUP(scanner_close) struct scanner scanner;
    scanner_open(&scanner, &graph->index, graph->memory, &graph->runtimes);
    for (size_t i = 0; i < toy->roots.len; i++) {
        const struct toy_root *root = &toy->roots.at[i];
        uint64_t address = TOY_GLOBALS + 8 * i;
        scanner.edges.len = 0;
        scan_words(&scanner, address, &root->word, 1, NONE);
        vec_each (edge, &scanner.edges)
            vec_push(&graph->roots,
                     {address, *edge,
                      root_names_add(&graph->root_names, STORAGE_GLOBAL, root->name, NULL), NONE,
                      root->priority, root->class});
    }
    roots_order(&graph->roots, &graph->root_names);
}

static inline void toy_finish(struct toy *toy)
{
    assert_true(graph_link(&toy->graph, &toy->options, &(struct error){0}));
    graph_finish(&toy->graph, NULL);
}

/* Builds the graph, or builds it again. */
static inline void toy_link(struct toy *toy)
{
    toy_open(toy);
    toy_finish(toy);
}

/* The number of the live object around the address. */
static inline uint32_t toy_number(const struct toy *toy, uint64_t address)
{
    uint32_t object = index_find(&toy->graph.index, address).object;
    assert_int_not_equal(object, NONE);
    return object;
}

/* The address of the object's owner, or 0 if that is no object. */
static inline uint64_t toy_owner(const struct toy *toy, uint64_t address)
{
    uint32_t owner = toy->graph.owner[toy_number(toy, address)];
    return owner < toy->graph.count ? index_range(&toy->graph.index, owner).start : 0;
}

/* The name of the root at the top of the object's path. */
static inline const char *toy_holder(const struct toy *toy, uint64_t address)
{
    const struct graph *graph = &toy->graph;
    uint32_t object = toy_number(toy, address);
    while (graph->owner[object] < graph->count)
        object = graph->owner[object];
    const struct root *root = graph_root_of(graph, object);
    return root ? root_names_text(&graph->root_names, root->name) : ROOT_UNREACHABLE;
}

/* Adds a list of `length` objects that ends in a pointer to `last`, and returns its head. */
static inline uint64_t toy_chain(struct toy *toy, size_t length, uint64_t size, uint64_t last)
{
    while (length--) {
        uint64_t node = toy_object(toy, size);
        toy_store(toy, node, last);
        last = node;
    }
    return last;
}

/* Adds objects of a few sizes with pointers to random others, and a few variables that point at two
 * each. With `has_weak_edges`, some pointers lead into an object or just past it. */
static inline void toy_randomize(struct toy *toy, uint64_t seed, size_t count, bool has_weak_edges)
{
    static const char *const names[] = {"a", "b", "c"};
    AUTO_VEC range_vec objects = {0};
    while (objects.len < count) {
        uint64_t size = 32 + 16 * (next_random(&seed) % 4), start = toy_object(toy, size);
        vec_push(&objects, {start, start + size});
    }
    vec_each (object, &objects) {
        for (uint64_t at = object->start; at < object->end; at += 8) {
            struct range target = vec_at(&objects, next_random(&seed) % count);
            uint64_t dice = next_random(&seed) % 32;
            if (dice < 7)
                toy_store(toy, at, target.start);
            else if (dice < 10 && has_weak_edges)
                toy_store(toy, at, dice == 9 ? target.end : target.start + 8);
        }
    }
    for (size_t i = 0; i < 2 * COUNT_OF(names); i++)
        toy_root(toy, names[i / 2], ROOT_VARIABLE, vec_at(&objects, i * count / 6).start);
}
