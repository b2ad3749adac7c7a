/* musl's row of functions. */
#include "heap/musl/allocator.h"

#include "base/text.h"
#include "heap/module_search.h"
#include "heap/musl/walk.h"
#include "heap/slab_census.h"

/* Beside the states of `terms`. */
enum { STATE_FREE_SLOTS = STATE_LIVE + 1, STATE_PADDING, STATE_METADATA };

static const struct census_terms terms = {
    {{"live", "allocated", "live objects, at the sizes asked for", MEMORY_LIVE, true},
     {"free_slots", "free slots", "free, in groups that have live objects", MEMORY_FREE, true},
     {"padding", "padding", "headers, and rounding up to a slot", MEMORY_OVERHEAD, true},
     {"bookkeeping", "meta areas", "the allocator's bookkeeping", MEMORY_OVERHEAD, false}},
    .runs = "groups"};

struct search {
    const struct memory *memory;
    struct musl *musl;
};

static bool is_area(const struct memory *memory, uint64_t address, uint64_t secret)
{
    return address && address % AREA_BYTES == 0 && memory_pointer(memory, address) == secret;
}

/* The context starts with a random word, and points at two meta areas that start with the same. It
 * has one more word before those where the size of a page is not fixed, as on aarch64. */
static bool match_context(void *context, uint64_t address, const uint64_t *words)
{
    struct search *search = context;
    for (size_t extra = 0; extra < 2; extra++) {
        const uint64_t *areas = words + CONTEXT_AREAS / sizeof *words + extra;
        if ((uint32_t)words[1 + extra] != 1 || !is_area(search->memory, areas[0], words[0]) ||
            !is_area(search->memory, areas[1], words[0]))
            continue;
        search->musl->heap.anchor = address;
        search->musl->first_area = address + CONTEXT_AREAS + extra * sizeof *words;
        return false;
    }
    return true;
}

static void find(const struct heap_scope *scope, heap_vec *heaps)
{
    bool is_static = true;
    vec_each (module, &scope->modules->list)
        is_static &= !path_is_c_library(module->path);
    vec_each (module, &scope->modules->list) {
        struct musl musl = {
            .heap = {.module = module->range, .has_census = true, .is_proved = true}};
        if (path_is_musl(module->path) || (is_static && module->is_main))
            memory_scan(&scope->target->memory, module_variables(scope, module), match_context,
                        &(struct search){&scope->target->memory, &musl});
        if (musl.first_area)
            heaps_add_copy(heaps, &musl.heap, sizeof musl);
    }
}

static void describe(const struct heap *heap, struct heap_info *info)
{
    info->layout = text_copy("mallocng, as from 1.2.1 on");
    vec_push(&info->roots, {text_copy("__malloc_context"), heap->anchor});
}

struct counting {
    struct census *census;
    uint64_t told; /* The bytes of the groups that have been put into some state. */
};

static void count_slot(void *context, const struct musl_slot *slot)
{
    struct counting *self = context;
    uint64_t size = slot->range.end - slot->range.start,
             used = slot->object.end - slot->object.start;
    struct usage *usage = census_cell(self->census, 0, size);
    usage->slabs += slot->is_first && !slot->is_single;
    self->census->extents += slot->is_first;
    if (slot->use == MUSL_NESTED)
        return;
    self->told += size;
    usage->slots += !slot->is_single;
    if (slot->use == MUSL_FREE) {
        usage->bytes[STATE_FREE_SLOTS] += size;
        return;
    }
    usage->live_objects++;
    usage->allocated += used;
    usage->bytes[STATE_LIVE] += used;
    usage->bytes[STATE_PADDING] += size - used;
}

static void count(const struct heap *heap, const struct memory *memory, struct census *census)
{
    struct counting self = {census, 0};
    CLEANUP(musl_walk_free)
    struct musl_walk walk = {memory, count_slot, &self, .log.heap = heap};
    musl_walk(&walk);
    uint64_t all = 0;
    vec_each (group, &walk.mapped) {
        all += group->end - group->start;
        census_claim(census, *group);
        census_offer_extent(
            census, (struct census_extent){group->start, group->end - group->start, 0, "group"});
    }
    vec_each (group, &walk.donated)
        all += group->end - group->start;
    vec_each (area, &walk.areas)
        census_claim(census, *area);
    struct usage *rest = census_cell(census, 0, 0);
    rest->bytes[STATE_PADDING] = all - self.told;
    rest->metadata = rest->bytes[STATE_METADATA] = walk.areas.len * AREA_BYTES;
    fault_log_to_census(&walk.log, census);
    census_add_up(census);
    slabs_add_fragmentation(census, STATE_FREE_SLOTS, "group");
}

struct question {
    uint64_t address;
    struct place place;
};

/* A nested group is visited after the slot around it, so the innermost slot has the last word. */
static void answer(void *context, const struct musl_slot *slot)
{
    struct question *question = context;
    if (slot->use == MUSL_LIVE && range_has(slot->object, question->address))
        question->place = (struct place){.kind = PLACE_OBJECT, .range = slot->object};
    else if (range_has(slot->range, question->address))
        question->place = (struct place){
            .kind = slot->use == MUSL_FREE ? PLACE_FREE : PLACE_METADATA, .range = slot->range};
}

static struct place find_address(const struct heap *heap, const struct memory *memory,
                                 uint64_t address, note_vec *notes)
{
    struct question question = {.address = address};
    CLEANUP(musl_walk_free)
    struct musl_walk walk = {memory, answer, &question, .log.heap = heap};
    musl_walk(&walk);
    notes_copy(notes, &walk.log.notes);
    return question.place;
}

static void list_slot(void *inventory, const struct musl_slot *slot)
{
    if (slot->use != MUSL_LIVE)
        return;
    inventory_add_exact(inventory, slot->object);
    if (slot->is_busy)
        vec_push(&((struct inventory *)inventory)->in_flight, slot->object.start);
}

static void take_inventory(const struct heap *heap, const struct memory *memory,
                           struct inventory *inventory)
{
    CLEANUP(musl_walk_free)
    struct musl_walk walk = {memory, list_slot, inventory, .log.heap = heap};
    musl_walk(&walk);
    const range_vec *claims[] = {&walk.mapped, &walk.donated, &walk.areas};
    for (size_t i = 0; i < COUNT_OF(claims); i++)
        vec_each (range, claims[i])
            inventory_claim(inventory, *range);
    fault_log_to_inventory(&walk.log, inventory);
}

const struct allocator musl_allocator = {
    .name = "musl",
    .terms = &terms,
    .heap_bytes = sizeof(struct musl),
    .find = find,
    .describe = describe,
    .count = count,
    .find_address = find_address,
    .take_inventory = take_inventory,
};
