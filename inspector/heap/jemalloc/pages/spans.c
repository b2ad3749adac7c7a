#include "heap/jemalloc/pages/spans.h"

#include "base/sort.h"
#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/pages/double_frees.h"
#include "heap/jemalloc/pages/page_map.h"
#include "heap/jemalloc/pages/reconcile.h"

struct listing {
    struct inventory *inventory;
    struct ledger *ledger;
    uint64_t torn_slabs;
    u64_vec arenas;  /* their addresses */
    u64_vec at_hand; /* sorted: the registers of the threads that are running jemalloc's code */
    struct double_frees double_frees;
};

static void list_arena(void *context, const struct arena *arena)
{
    struct listing *self = context;
    ledger_add_arena(self->ledger, arena);
    vec_push(&self->arenas, arena->address);
}

static void list_block(void *context, struct range pages)
{
    struct listing *self = context;
    inventory_claim(self->inventory, pages);
    vec_push(&self->ledger->blocks, pages);
}

static void list_cached(void *context, uint64_t place, uint64_t size, uint64_t address)
{
    struct listing *self = context;
    self->ledger->stray_cached += !address;
    vec_push(&self->inventory->freed, address);
    double_frees_add_cached(&self->double_frees, place, size, address);
}

static void list_cache(void *context, uint64_t address)
{
    struct inventory *inventory = ((struct listing *)context)->inventory;
    vec_push(&inventory->own, address);
    vec_push(&inventory->caches, address);
}

/* jemalloc has four size classes for each doubling (SC_LG_NGROUP is 2), which lie at least a
 * quantum of 16 bytes apart. Only the classes of 8 and 16 bytes lie closer. */
static struct rounding rounding_of_size_class(uint64_t size)
{
    int doubling = size <= 16 ? 0 : 63 - __builtin_clzll(size - 1);
    uint8_t shift = size <= 16 ? 3 : (uint8_t)MAX(4, doubling - 2);
    return (struct rounding){shift, shift};
}

static u64_vec list_words_at_hand(const struct heap *heap)
{
    const struct target *target = heap->scope->target;
    u64_vec words = {0};
    vec_each (thread, &target->threads)
        if (range_has(heap->module, thread_instruction(thread, target->machine)) &&
            !thread_is_in_system_call(thread, target->machine))
            vec_append(&words, thread->registers, MAX_REGISTERS);
    sort_unique(&words);
    return words;
}

/* A new slab is in the page map before its map of free regions and their count are set. Until then
 * it looks full, or disagrees with the count, and its regions would look lost. */
static void excuse_if_new(struct listing *self, const struct extent *extent, uint64_t used)
{
    bool may_be_new = extent->size_class < self->ledger->reader.layout->classes.small &&
                      (used == extent->regions || used != extent->used);
    if (may_be_new && sorted_has(&self->at_hand, extent->record))
        for (uint64_t i = 0; i < extent->regions; i++)
            vec_push(&self->inventory->in_flight, extent->address + i * extent->usable);
}

static void list_extent(void *context, const struct extent *extent)
{
    struct listing *self = context;
    inventory_claim(self->inventory, extent->pages);
    ledger_add_extent(self->ledger, extent);
    if (extent->state != EXTENT_ACTIVE)
        return;
    uint64_t *live =
        inventory_add(self->inventory, extent->address, extent->usable, (uint32_t)extent->regions,
                      rounding_of_size_class(extent->usable));
    uint64_t used = 0;
    for (uint64_t word = 0; word * 64 < extent->regions; word++) {
        uint64_t left = extent->regions - 64 * word,
                 all = left < 64 ? (1ULL << left) - 1 : UINT64_MAX;
        live[word] =
            extent->is_slab ? all & ~extent_free_bits(self->ledger->reader, extent, word) : all;
        used += (uint64_t)__builtin_popcountll(live[word]);
    }
    self->torn_slabs += used != extent->used;
    excuse_if_new(self, extent, used);
    double_frees_add_extent(&self->double_frees, extent, live);
}

/* Up to 5.2, tsd_s has `iarena`, `arena`, and then `arenas_tdata`, which is an object of the heap.
 */
static bool list_arenas_tdata(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct listing *self = context;
    bool is_found = sorted_has(&self->arenas, words[0]) && sorted_has(&self->arenas, words[1]);
    if (is_found)
        vec_push(&self->inventory->own, words[2]);
    return !is_found;
}

static void list_threads_own(struct listing *self, const struct memory *memory,
                             const struct target *target)
{
    sort_unique(&self->arenas);
    vec_each (thread, &target->threads)
        memory_scan(memory, target_thread_storage(target, thread), list_arenas_tdata, self);
    vec_each (pointer, &target->vanished)
        memory_scan(memory,
                    target_thread_storage(target, &(struct thread){.thread_pointer = *pointer}),
                    list_arenas_tdata, self);
}

void spans_list(const struct heap *heap, const struct memory *memory, struct inventory *inventory)
{
    struct layout layout;
    struct reader reader = jemalloc_extent_reader(heap, memory, &layout);
    CLEANUP(ledger_close) struct ledger *ledger = ledger_open(reader, heap->scope->target);
    struct listing self = {
        .inventory = inventory, .ledger = ledger, .at_hand = list_words_at_hand(heap)};
    /* A fork may have caught any of the parent's other threads in the middle of a flush. */
    if (!heap->scope->target->runs_on && !target_is_in_flux(heap->scope->target) &&
        !heap->scope->target->vanished.len)
        self.double_frees.damage = &inventory->damage;
    struct shortfall shortfall = {0};
    ledger->read = arenas_each(
        reader, heap->scope->target,
        &(struct arena_visitor){list_arena,
                                list_block,
                                {.stacks = list_cache, .context = &self, .listed = list_cached}});
    ledger->losses = extents_each(reader, list_extent, &self);
    if (layout_has(&layout, BIN_AVAIL))
        list_threads_own(&self, memory, heap->scope->target);
    vec_free(&self.arenas);
    vec_free(&self.at_hand);
    double_frees_close(&self.double_frees);
    /* Each entry of a thread's rtree_ctx_t is a leafkey, which is an address rounded down to what
     * one leaf covers, and then the leaf. With pages of 4 KiB and 48 bits of address, a leaf covers
     * 1 GiB. */
    page_map_list_leaves(memory, layout.map, &inventory->after_keys);
    inventory->key_alignment = 1ULL << 30;
    ledger_reconcile(ledger, &inventory->notes, &shortfall);
    if (self.torn_slabs && !target_is_in_flux(heap->scope->target))
        notes_add(&inventory->notes, NOTE_UNRECONCILED,
                  "in %llu of jemalloc's slabs the map of free regions disagrees with their count, "
                  "so objects there may be missing or long freed; a thread was changing them, or "
                  "they are damaged",
                  (unsigned long long)self.torn_slabs);
    inventory->faults += shortfall.fingerprint + self.torn_slabs;
}
