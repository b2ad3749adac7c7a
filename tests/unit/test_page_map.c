#include "unit.h"

#include "heap/jemalloc/layout/infer_page_map.h"
#include "toy_heap.h"

static const struct range data = {TOY_DATA, TOY_BLOCK};

static bool count_run(void *context, struct run run)
{
    (void)run;
    ++*(size_t *)context;
    return true;
}

static uint64_t first_slot(const struct toy_heap *toy)
{
    uint64_t slot = TOY_ROOT;
    while (!*toy_word(toy, slot))
        slot += 8;
    return slot;
}

TEST(levels_are_jemallocs)
{
    struct levels usual = page_map_levels((struct page_map){0, 12, 48}),
                  wide = page_map_levels((struct page_map){0, 16, 57});
    assert_memory_equal(&usual, (&(struct levels){2, {18, 18}, {30, 12}, 8}), sizeof usual);
    assert_memory_equal(&wide, (&(struct levels){3, {13, 14, 14}, {44, 30, 16}, 16}), sizeof wide);
}

TEST(each_shape_is_recognized_and_walked)
{
    static const unsigned shapes[][2] = {{12, 48}, {14, 48}, {16, 48}, {12, 57},
                                         {16, 57}, {12, 39}, {12, 47}, {12, 52}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        CLEANUP(toy_heap_close) struct toy_heap toy;
        struct page_map map;
        size_t runs = 0;
        toy_heap_open(&toy, LAYOUT_5_3_0, shapes[i][0], shapes[i][1], 16);
        uint64_t first_object = toy.next_object;
        toy_fill(&toy, true);
        assert_int_equal(infer_page_map(&toy.memory, first_slot(&toy), data, &map), 1);
        assert_memory_equal(&map, &toy.layout.map, sizeof map);
        assert_true(page_map_each_run(&toy.memory, map, count_run, &runs));
        assert_int_equal(runs, 5);
        assert_int_not_equal(page_map_find(&toy.memory, map, first_object + 8), 0);
        assert_int_equal(page_map_find(&toy.memory, map, toy.next_object), 0);
    }
}

TEST(entries_that_merging_has_cleared_are_passed_over)
{
    CLEANUP(toy_heap_close) struct toy_heap toy;
    struct page_map map;
    toy_heap_open(&toy, LAYOUT_5_3_0, 12, 48, 16);
    for (int i = 0; i < 1000; i++, toy.next_object += 4096)
        *toy_word(&toy, toy_entry(&toy, toy.next_object)) = 232ULL << 48;
    toy_fill(&toy, true);
    assert_int_equal(infer_page_map(&toy.memory, first_slot(&toy), data, &map), 1);
    assert_memory_equal(&map, &toy.layout.map, sizeof map);
}

TEST(a_root_among_other_data_is_refused)
{
    CLEANUP(toy_heap_close) struct toy_heap toy;
    struct page_map map;
    toy_heap_open(&toy, LAYOUT_5_3_0, 12, 48, 16);
    toy_fill(&toy, true);
    uint64_t slot = first_slot(&toy);
    assert_int_equal(infer_page_map(&toy.memory, slot, (struct range){TOY_DATA, slot + 8}, &map),
                     0);
    memset(toy_word(&toy, slot + 4096), 'A', 4096);
    assert_int_equal(infer_page_map(&toy.memory, slot, data, &map), 0);
}

TEST(a_leaf_that_cannot_be_read_is_reported)
{
    CLEANUP(toy_heap_close) struct toy_heap toy;
    size_t runs = 0;
    toy_heap_open(&toy, LAYOUT_5_3_0, 12, 48, 16);
    toy_fill(&toy, true);
    *toy_word(&toy, TOY_ROOT) = TOY_OBJECTS;
    assert_false(page_map_each_run(&toy.memory, toy.layout.map, count_run, &runs));
    assert_int_equal(runs, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(levels_are_jemallocs),
        cmocka_unit_test(each_shape_is_recognized_and_walked),
        cmocka_unit_test(entries_that_merging_has_cleared_are_passed_over),
        cmocka_unit_test(a_root_among_other_data_is_refused),
        cmocka_unit_test(a_leaf_that_cannot_be_read_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
