/* The index of objects, and the heaps that an inventory nests in one another. */
#include "toy_graph.h"

static const struct rounding chunks = {5, 4};

struct listed {
    struct range range;
    bool is_live;
};
typedef VEC(struct listed) listed_vec;

static uint64_t add_slab(struct inventory *inventory, listed_vec *all, uint64_t at, uint64_t *seed)
{
    uint64_t size = 8 * (1 + next_random(seed) % 40);
    /* Slabs of equal slots that touch are joined in the index, and full ones have a short cut. */
    bool is_full = next_random(seed) % 3 == 0;
    for (uint64_t slabs = 1 + next_random(seed) % 4; slabs--;) {
        uint32_t slots = next_random(seed) % 2 ? 64 : (uint32_t)(1 + next_random(seed) % 150);
        uint64_t *live = inventory_add(inventory, at, size, slots, ROUNDING_TO_WORDS);
        for (uint32_t i = 0; i < slots; i++, at += size) {
            vec_push(all, {{at, at + size}, is_full || next_random(seed) % 3 != 0});
            if (vec_last(all)->is_live)
                bits_add(live, i);
        }
    }
    return at;
}

static uint64_t add_chunks(struct inventory *inventory, listed_vec *all, uint64_t at,
                           uint64_t *seed)
{
    at = align_up(at, PACKED_UNIT);
    for (uint64_t count = 1 + next_random(seed) % 60; count--;) {
        /* Up to a little more than the largest packed size. */
        uint64_t size = PACKED_UNIT * (2 + next_random(seed) % (next_random(seed) % 2 ? 4 : 66));
        vec_push(all, {{at, at + size - PACKED_HEADER}, next_random(seed) % 3 != 0});
        inventory_add_chunk(inventory, vec_last(all)->range, vec_last(all)->is_live, chunks);
        at += size;
    }
    return at;
}

static uint64_t add_exact(struct inventory *inventory, listed_vec *all, uint64_t at, uint64_t *seed)
{
    for (uint64_t count = 1 + next_random(seed) % 60; count--;) {
        uint64_t size = 1 + next_random(seed) % (next_random(seed) % 2 ? 64 : 1100);
        at = align_up(at, PACKED_UNIT) + (next_random(seed) % 8 ? 0 : 4096);
        vec_push(all, {{at, at + size}, true});
        inventory_add_exact(inventory, vec_last(all)->range);
        at += size + 4;
    }
    return align_up(at, PACKED_UNIT);
}

/* In address order. Many spans start just below a border of 2 MiB or 1 GiB, and so cross it. */
static listed_vec fill(struct inventory *inventory, uint64_t seed)
{
    listed_vec all = {0};
    uint64_t at = 1ULL << 40;
    for (int i = 0; i < 14; i++) {
        uint64_t dice = next_random(&seed) % 6;
        if (dice < 3)
            at = align_up(at + 4096, dice ? 1 << CHUNK_SHIFT : 1 << REGION_SHIFT) -
                 8 * (next_random(&seed) % 200);
        dice = next_random(&seed) % 5;
        if (dice < 4) {
            at = dice < 2 ? add_slab(inventory, &all, at, &seed)
                          : add_chunks(inventory, &all, at, &seed);
            continue;
        }
        uint64_t size = 4096 * (1 + next_random(&seed) % 1500);
        *inventory_add(inventory, at, size, 1, ROUNDING_TO_WORDS) = 1;
        vec_push(&all, {{at, at + size}, true});
        at += size;
    }
    return all;
}

static void check_address(const struct object_index *index, const range_vec *live, uint64_t address)
{
    uint32_t expected = NONE;
    for (uint32_t i = 0; i < live->len && live->at[i].start <= address; i++)
        if (address < live->at[i].end)
            expected = i;
    struct slot slot = index_find(index, address);
    assert_int_equal(slot.object, expected);
    if (expected != NONE) {
        assert_int_equal(slot.start, live->at[expected].start);
        assert_int_equal(slot.start + slot.size, live->at[expected].end);
    }
}

static void check_against_linear_search(const struct inventory *inventory, const listed_vec *all)
{
    CLEANUP(index_close) struct object_index index;
    AUTO_VEC range_vec live = {0};
    uint64_t bytes = 0;
    vec_each (each, all)
        if (each->is_live)
            vec_push(&live, each->range);
    assert_true(index_open(&index, inventory, &(struct error){0}));
    assert_int_equal(index.overlaps, 0);
    assert_int_equal(index.count, live.len);
    vec_each (each, all) {
        struct range range = each->range;
        uint64_t probes[] = {range.start - 1, range.start, (range.start + range.end) / 2,
                             range.end - 1, range.end};
        for (size_t i = 0; i < COUNT_OF(probes); i++)
            check_address(&index, &live, probes[i]);
    }
    index_each (each, &index) {
        struct range expected = vec_at(&live, each.slot.object),
                     found = index_range(&index, each.slot.object);
        assert_memory_equal(&found, &expected, sizeof found);
        assert_int_equal(each.slot.start, expected.start);
        assert_int_equal(each.slot.size, expected.end - expected.start);
        bytes += each.slot.size;
    }
    assert_int_equal(index.bytes, bytes);
}

TEST(the_index_agrees_with_a_linear_search)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        CLEANUP(inventory_free) struct inventory inventory = {0};
        AUTO_VEC listed_vec all = fill(&inventory, seed);
        check_against_linear_search(&inventory, &all);
    }
}

TEST(so_it_does_for_objects_of_exact_sizes)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        CLEANUP(inventory_free) struct inventory inventory = {0};
        AUTO_VEC listed_vec all = {0};
        for (uint64_t random = seed, at = 1ULL << 40, i = 0; i < 8; i++) {
            at = align_up(at + 4096, 1 << CHUNK_SHIFT) - 16 * (next_random(&random) % 200);
            at = add_exact(&inventory, &all, at, &random);
        }
        check_against_linear_search(&inventory, &all);
    }
}

/* Makes a quarter of the live objects blocks of a new heap, each with one object at its end. */
static void nest(struct inventory *inventory, listed_vec *all, const char *name, uint64_t seed)
{
    inventory_begin(inventory, name);
    vec_each (each, all) {
        uint64_t size = each->range.end - each->range.start;
        if (!each->is_live || size < 16 || next_random(&seed) % 4)
            continue;
        inventory_add_block(inventory, each->range.start + next_random(&seed) % size);
        each->range.start += 8;
        *inventory_add(inventory, each->range.start, size - 8, 1, ROUNDING_TO_WORDS) = 1;
    }
}

TEST(so_it_does_with_heaps_nested_two_deep)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        CLEANUP(inventory_free) struct inventory inventory = {0};
        inventory_begin(&inventory, "parent");
        AUTO_VEC listed_vec all = fill(&inventory, seed);
        nest(&inventory, &all, "child", seed);
        nest(&inventory, &all, "grandchild", seed + 1000);
        check_against_linear_search(&inventory, &all);
    }
}

TEST(an_empty_inventory_makes_an_empty_graph)
{
    TOY(toy);
    toy_link(toy);
    assert_int_equal(toy->graph.count, 0);
    assert_int_equal(index_find(&toy->graph.index, TOY_START).object, NONE);
}

TEST(cached_objects_and_the_allocators_own_are_not_live)
{
    TOY(toy);
    uint64_t cached = toy_object(toy, 32), own = toy_object(toy, 32), live = toy_object(toy, 32);
    vec_push(&toy->inventory.freed, cached);
    vec_push(&toy->inventory.own, own + 8);
    toy_link(toy);
    assert_int_equal(toy->graph.count, 1);
    assert_int_equal(toy_number(toy, live), 0);
}

TEST(an_overlap_is_partial_unless_the_process_ran_on)
{
    TOY(toy);
    uint64_t outer = toy_object(toy, 256);
    *inventory_add(&toy->inventory, outer + 64, 32, 1, ROUNDING_TO_WORDS) = 1;
    toy_link(toy);
    assert_int_equal(toy->graph.index.bytes, 256);
    assert_true(notes_are_partial(&toy->graph.notes));
    toy->runs_on = true;
    toy_link(toy);
    assert_int_equal(toy->graph.index.bytes, 256);
    assert_false(notes_are_partial(&toy->graph.notes));
}

TEST(a_pool_replaces_its_block_and_fakes_no_leak)
{
    TOY(toy);
    uint64_t block = toy_object(toy, 1024), empty = toy_object(toy, 1024),
             large = toy_object(toy, 4096);
    uint64_t kept = block + 64, freed = kept + 32, leaked = freed + 32;
    inventory_begin(&toy->inventory, "pool");
    inventory_add_block(&toy->inventory, block);
    inventory_add_block(&toy->inventory, empty);
    *inventory_add(&toy->inventory, kept, 32, 4, ROUNDING_TO_WORDS) = 0x5;
    toy_store(toy, block, empty);
    toy_store(toy, empty + 8, large);
    toy_store(toy, freed, leaked);
    toy_root(toy, "pool", ROOT_VARIABLE, block);
    toy_root(toy, "unused", ROOT_VARIABLE, block + 512);
    toy_root(toy, "item", ROOT_VARIABLE, kept);
    toy_link(toy);

    assert_false(notes_are_partial(&toy->graph.notes));
    assert_string_equal(toy_holder(toy, kept), "item");
    assert_string_equal(toy_holder(toy, large), "[block of a nested heap]");
    assert_string_equal(toy_holder(toy, leaked), ROOT_UNREACHABLE);
    const struct allocator_total *parent = &vec_at(&toy->graph.allocators, 0),
                                 *pool = &vec_at(&toy->graph.allocators, 1);
    assert_int_equal(parent->bytes, 4096);
    assert_int_equal(parent->lost_bytes, 0);
    assert_int_equal(pool->bytes, 64);
    assert_int_equal(pool->lost_bytes, 32);
}

TEST(a_pool_in_a_free_slot_is_an_overlap)
{
    TOY(toy);
    *inventory_add(&toy->inventory, TOY_START, 256, 2, ROUNDING_TO_WORDS) = 0x2;
    inventory_begin(&toy->inventory, "pool");
    inventory_add_block(&toy->inventory, TOY_START);
    *inventory_add(&toy->inventory, TOY_START + 64, 32, 1, ROUNDING_TO_WORDS) = 1;
    toy_link(toy);
    assert_int_equal(toy->graph.count, 1);
    assert_true(notes_are_partial(&toy->graph.notes));
}

TEST(each_of_many_allocators_has_its_own_total)
{
    TOY(toy);
    toy_object(toy, 8);
    for (size_t i = 1; i < 300; i++) {
        inventory_begin(&toy->inventory, i % 2 ? "odd" : "even");
        toy_object(toy, 8 * (i + 1));
    }
    toy_link(toy);
    assert_int_equal(toy->graph.allocators.len, 300);
    for (size_t i = 0; i < 300; i++)
        assert_int_equal(toy->graph.allocators.at[i].bytes, 8 * (i + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_index_agrees_with_a_linear_search),
        cmocka_unit_test(so_it_does_for_objects_of_exact_sizes),
        cmocka_unit_test(so_it_does_with_heaps_nested_two_deep),
        cmocka_unit_test(an_empty_inventory_makes_an_empty_graph),
        cmocka_unit_test(cached_objects_and_the_allocators_own_are_not_live),
        cmocka_unit_test(an_overlap_is_partial_unless_the_process_ran_on),
        cmocka_unit_test(a_pool_replaces_its_block_and_fakes_no_leak),
        cmocka_unit_test(a_pool_in_a_free_slot_is_an_overlap),
        cmocka_unit_test(each_of_many_allocators_has_its_own_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
