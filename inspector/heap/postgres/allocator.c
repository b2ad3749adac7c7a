/* PostgreSQL's row of functions. Its memory contexts are a tree of pools inside malloc's objects.
 *
 * A context frees its chunks all at once, so none of them can be lost by itself. The graph
 * therefore keeps the blocks as its objects, and only learns which context owns each. */
#include "heap/postgres/allocator.h"

#include "base/text.h"
#include "base/window.h"
#include "heap/fault_log.h"
#include "heap/module_search.h"
#include "heap/postgres/blocks.h"

/* Deeper contexts, and those of further names, are added to their parents. */
enum { MAX_DEPTH = 24, MAX_POOLS = 1 << 14, MAX_NAME_LEN = 80, MAX_IDENTIFIER_LEN = 80 };
/* A backend of 100 GiB has fewer blocks and free chunks than this. */
#define MAX_LINKS (1ULL << 28)

/* Beside the states of `terms`. */
enum { STATE_FREE_CHUNKS = STATE_LIVE + 1, STATE_UNUSED, STATE_HEADERS };

static const struct census_terms terms = {
    {{"live", "used", "live chunks", MEMORY_LIVE, true},
     {"free_chunks", "free chunks", "freed, but kept by their context", MEMORY_FREE, true},
     {"unused", "unused", "the ends of blocks", MEMORY_FREE, true},
     {"headers", "headers", "of chunks, blocks and contexts", MEMORY_OVERHEAD, true}},
    "blocks",
    "memory context"};

/* The heap's anchor is the address of the variable TopMemoryContext. */
struct postgres {
    struct heap heap;
    struct context_layout layout;
};

struct proof {
    struct context_layout layout;
    const struct memory *memory;
    size_t fitting, blocks;
};

static void check_block(void *context, struct range block, struct range chunks)
{
    (void)block;
    struct proof *proof = context;
    proof->blocks++;
    proof->fitting += block_each_chunk(proof->layout, proof->memory, chunks, NULL, NULL);
}

/* The top context is an AllocSet, and its chunks fill all its blocks only under the right layout. A
 * wrong one may take a block for a single chunk. */
static void find(const struct heap_scope *scope, heap_vec *heaps)
{
    static const struct context_layout layouts[] = {{0, 8, 4}, {0, 8, 3}, {0, 16, 0}};
    const struct memory *memory = &scope->target->memory;
    vec_each (module, &scope->modules->list) {
        bool is_named = module->is_main && (strstr(path_base(module->path), "postgres") ||
                                            strstr(path_base(module->path), "postmaster"));
        struct postgres self = {
            .heap = {.module = module->range,
                     .anchor = is_named ? module_symbol(scope, module, "TopMemoryContext") : 0,
                     .is_proved = true}};
        uint64_t top = memory_pointer(memory, self.heap.anchor), budget = 1 << 20;
        struct context context;
        if (!memory_read(memory, top, &context, sizeof context))
            continue;
        for (size_t i = 0, best = 0; i < COUNT_OF(layouts); i++) {
            struct proof proof = {.layout = layouts[i], .memory = memory};
            proof.layout.set_tag = context.tag;
            context_each_block(proof.layout, memory, top,
                               &(struct block_visitor){check_block, NULL, &proof}, &budget,
                               &(struct context_usage){0});
            if (proof.fitting <= best)
                continue;
            best = proof.fitting;
            self.layout = proof.layout;
            self.heap.has_census = 2 * proof.fitting > proof.blocks;
        }
        /* A server has one malloc, and to ask it for an address would walk all of its heap. */
        vec_each (heap, heaps)
            if (!self.heap.parent && (*heap)->has_census)
                self.heap.parent = (*heap)->anchor;
        if (self.heap.parent)
            heaps_add_copy(heaps, &self.heap, sizeof self);
    }
}

static void describe(const struct heap *heap, struct heap_info *info)
{
    struct context_layout layout = ((const struct postgres *)heap)->layout;
    if (heap->has_census)
        info->layout = text_format("that of %s", layout.kind_bits == 4 ? "17 and 18"
                                                 : layout.kind_bits    ? "16"
                                                                       : "15");
    vec_push(&info->roots, {text_copy("TopMemoryContext"), heap->anchor});
}

static void explain_no_census(const struct heap *heap, struct error *why)
{
    error_set(
        why, ERROR_OTHER,
        "the memory contexts of %s are overwritten, or it is built with assertions, or is not "
        "of release 15 to 18; --allocator with the name of its malloc still works",
        path_base(heap_module_path(heap)));
}

/* A walk of the tree, in which like contexts are added up. */
struct walk {
    const struct postgres *self;
    const struct memory *memory;
    struct block_visitor visitor;
    struct fault_log log;
    struct intern *strings; /* For the names and the identifiers. */
    pool_vec pools;
    uint32_t pool; /* That of the context whose blocks are being visited. */

    struct map name_of_address, pool_of_key;
    word_vec largest; /* Beside `pools`: the identifier of the largest context, and its bytes. */
    uint64_t unused_bytes;
};

/* A name is a constant of the program, so it is no contents. */
static uint32_t name_at(struct walk *walk, uint64_t address)
{
    uint32_t *name = map_at(&walk->name_of_address, address);
    if (*name == NONE) {
        AUTO_FREE char *text = module_text(walk->self->heap.scope, walk->memory, address);
        AUTO_FREE char *clean = text && *text ? text_as_utf8(text, MIN(strlen(text), MAX_NAME_LEN))
                                              : text_copy("(no name)");
        *name = intern_text(walk->strings, clean);
    }
    return *name;
}

/* A context that is yet to be visited. */
struct pending {
    uint64_t address, parent, identifier;
    uint32_t parent_pool, depth;
};

static uint32_t pool_for(struct walk *walk, struct pending pending, uint64_t name_address)
{
    uint32_t name = name_at(walk, name_address),
             pool = map_get(&walk->pool_of_key, key_pair(pending.parent_pool, name));
    if (pool != NONE)
        return pool;
    if (pending.depth >= MAX_DEPTH || walk->pools.len == MAX_POOLS)
        return pending.parent_pool;
    vec_push(&walk->pools,
             {.name = intern_get(walk->strings, name), .parent = pending.parent_pool});
    vec_push(&walk->largest, {0});
    return *map_at(&walk->pool_of_key, key_pair(pending.parent_pool, name)) =
               (uint32_t)walk->pools.len - 1;
}

static void visit_context(struct walk *walk, struct pending pending, uint64_t *budget)
{
    struct context_usage usage;
    if (!context_each_block(walk->self->layout, walk->memory, pending.address, &walk->visitor,
                            budget, &usage))
        fault_log_add(&walk->log, "memory context", pending.address);
    struct census_pool *pool = &vec_at(&walk->pools, walk->pool);
    pool->count++;
    pool->bytes += usage.bytes;
    pool->blocks += usage.blocks;
    pool->free_bytes += MIN(usage.free_bytes, usage.bytes);
    pool->free_objects += usage.free_chunks;
    walk->unused_bytes += usage.unused_bytes;
    if (usage.bytes > vec_at(&walk->largest, walk->pool).value)
        walk->largest.at[walk->pool] = (struct word_at){pending.identifier, usage.bytes};
}

static void walk_tree(struct walk *walk)
{
    AUTO_VEC VEC(struct pending) stack = {0};
    CLEANUP(map_free) struct map seen = {0};
    uint64_t budget = MAX_LINKS;
    vec_push(&stack, {.address = memory_pointer(walk->memory, walk->self->heap.anchor),
                      .parent_pool = NONE});
    while (stack.len) {
        struct pending pending = stack.at[--stack.len];
        struct context context;
        if (!map_add(&seen, pending.address) ||
            !memory_read(walk->memory, pending.address, &context, sizeof context) ||
            context.parent != pending.parent) {
            fault_log_add(&walk->log, "memory context", pending.address);
            continue;
        }
        if (context.next && pending.parent)
            vec_push(&stack, {context.next, pending.parent, pending.identifier, pending.parent_pool,
                              pending.depth});
        walk->pool = pool_for(walk, pending, context.name);
        pending.identifier = context.identifier ? context.identifier : pending.identifier;
        visit_context(walk, pending, &budget);
        if (context.first_child)
            vec_push(&stack, {context.first_child, pending.address, pending.identifier, walk->pool,
                              pending.depth + 1});
    }
}

static void walk_free(struct walk *walk)
{
    fault_log_free(&walk->log);
    vec_free(&walk->pools);
    vec_free(&walk->largest);
    map_free(&walk->name_of_address);
    map_free(&walk->pool_of_key);
}

struct counting {
    struct walk walk;
    struct census *census;
    struct window window;
    uint64_t told; /* The bytes of the chunks that have been counted by size, with their headers. */
};

static void count_chunk(void *context, uint64_t size)
{
    struct counting *self = context;
    struct usage *usage = census_cell(self->census, 0, size);
    usage->live_objects++;
    usage->bytes[STATE_LIVE] += size;
    usage->bytes[STATE_HEADERS] += self->walk.self->layout.header_size;
    self->told += size + self->walk.self->layout.header_size;
}

/* The chunks were counted as live when their blocks were visited. */
static void count_free_chunks(void *context, uint64_t size, uint64_t count)
{
    struct counting *self = context;
    struct usage *usage = census_cell(self->census, 0, size);
    uint64_t header = self->walk.self->layout.header_size;
    count = MIN(count, usage->live_objects);
    usage->live_objects -= count;
    usage->bytes[STATE_LIVE] -= count * size;
    usage->bytes[STATE_HEADERS] -= count * header;
    usage->bytes[STATE_FREE_CHUNKS] += count * (size + header);
}

/* The chunks of the other kinds of context are not told apart, and have no size class. */
static void count_block(void *context, struct range block, struct range chunks)
{
    struct counting *self = context;
    struct census *census = self->census;
    census->extents++;
    census_offer_extent(census,
                        (struct census_extent){block.start, block.end - block.start, 0, "block"});
    if (!chunks.end)
        return;
    census_cell(census, 0, 0)->bytes[STATE_HEADERS] += chunks.start - block.start;
    self->told += chunks.start - block.start;
    if (!block_each_chunk(self->walk.self->layout, &self->window.memory, chunks, count_chunk, self))
        fault_log_add(&self->walk.log, "block", block.start);
}

static void finish_pools(struct walk *walk)
{
    for (size_t i = walk->pools.len; i--;) {
        struct census_pool *pool = &walk->pools.at[i];
        char text[MAX_IDENTIFIER_LEN + 1];
        pool->held += pool->bytes;
        if (pool->parent != NONE)
            walk->pools.at[pool->parent].held += pool->held;
        if (memory_string(walk->memory, vec_at(&walk->largest, i).address, text, sizeof text) &&
            *text)
            pool->identifier = intern_take(walk->strings, text_as_utf8(text, strlen(text)));
    }
}

static void count(const struct heap *heap, const struct memory *memory, struct census *census)
{
    struct counting self = {.census = census};
    self.walk = (struct walk){(const struct postgres *)heap,
                              memory,
                              {count_block, count_free_chunks, &self},
                              .log.heap = heap,
                              .strings = &census->strings};
    window_open(&self.window, memory);
    walk_tree(&self.walk);
    finish_pools(&self.walk);
    uint64_t all = self.walk.pools.len ? self.walk.pools.at->held : 0;
    struct usage *rest = census_cell(census, 0, 0);
    rest->bytes[STATE_UNUSED] = self.walk.unused_bytes;
    rest->bytes[STATE_LIVE] = all - MIN(all, self.told + self.walk.unused_bytes);
    vec_each (cell, &census->cells)
        cell->usage.allocated = cell->usage.bytes[STATE_LIVE];
    vec_append(&census->pools, self.walk.pools.at, self.walk.pools.len);
    vec_push(&census->statistics, {"total_bytes", all});
    fault_log_to_census(&self.walk.log, census);
    census_add_up(census);
    walk_free(&self.walk);
}

/* The answer for an address is malloc's: the block. */
static struct place find_address(const struct heap *heap, const struct memory *memory,
                                 uint64_t address, note_vec *notes)
{
    (void)heap, (void)memory, (void)address, (void)notes;
    return (struct place){.kind = PLACE_OUTSIDE};
}

struct listing {
    struct walk walk;
    struct inventory *inventory;
};

static void list_block(void *context, struct range block, struct range chunks)
{
    (void)chunks;
    struct listing *self = context;
    vec_push(&self->inventory->pool_blocks, {block.start, self->walk.pool});
}

/* A new string. A whole path would be cut in a table, and its end says the most. */
static char *path_of(const pool_vec *pools, uint32_t index)
{
    const struct census_pool *pool = &vec_at(pools, index);
    return pool->parent == NONE || !pool->parent
               ? text_copy(pool->name)
               : text_format("%s > %s", pools->at[pool->parent].name, pool->name);
}

static void take_inventory(const struct heap *heap, const struct memory *memory,
                           struct inventory *inventory)
{
    CLEANUP(intern_free) struct intern strings = {0};
    struct listing self = {.inventory = inventory};
    self.walk = (struct walk){(const struct postgres *)heap,
                              memory,
                              {list_block, NULL, &self},
                              .log.heap = heap,
                              .strings = &strings};
    size_t first = inventory->pool_blocks.len;
    walk_tree(&self.walk);
    AUTO_VEC u32_vec names = {0};
    for (uint32_t i = 0; i < self.walk.pools.len; i++) {
        AUTO_FREE char *path = path_of(&self.walk.pools, i);
        vec_push(&names, intern_text(&inventory->pool_names, path));
    }
    for (; first < inventory->pool_blocks.len; first++)
        inventory->pool_blocks.at[first].pool =
            vec_at(&names, inventory->pool_blocks.at[first].pool);
    fault_log_to_inventory(&self.walk.log, inventory);
    walk_free(&self.walk);
}

const struct allocator postgres_allocator = {
    .name = "PostgreSQL",
    .terms = &terms,
    .heap_bytes = sizeof(struct postgres),
    .find = find,
    .lists_no_objects = true,
    .describe = describe,
    .explain_no_census = explain_no_census,
    .count = count,
    .find_address = find_address,
    .take_inventory = take_inventory,
};
