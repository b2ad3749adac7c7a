#include "unit.h"

#include "toy_heap.h"

struct sums {
    uint64_t objects, bytes, dirty;
};

static void add_extent(void *context, const struct extent *extent)
{
    struct sums *sums = context;
    sums->objects += extent->used;
    sums->bytes += extent->used * extent->usable;
    sums->dirty += extent->state == EXTENT_DIRTY ? extent_size(extent) : 0;
}

TEST(bits_quantum_and_padding_are_learned)
{
    for (unsigned variant = 0; variant < 8; variant++) {
        CLEANUP(toy_heap_close) struct toy_heap toy;
        bool is_padded = variant & 1;
        toy_heap_open(&toy, variant & 2 ? LAYOUT_5_3_0 : LAYOUT_5_2_1, 12, 48,
                      variant & 4 ? 16 : 8);
        toy_fill(&toy, is_padded);
        struct layout learned = toy.layout;
        learned.bits = (struct extent_bits){0};
        learned.classes = (struct size_classes){0};
        assert_true(infer_extents(&toy.memory, &learned));
        assert_memory_equal(&learned.bits, &toy.layout.bits, sizeof learned.bits);
        assert_int_equal(learned.classes.size[2], variant & 4 ? 32 : 24);
        assert_int_equal(learned.padding, is_padded ? PADDING_PAGE : PADDING_NONE);
    }
}

TEST(records_that_fit_no_reading_are_refused)
{
    CLEANUP(toy_heap_close) struct toy_heap toy;
    toy_heap_open(&toy, LAYOUT_5_3_0, 12, 48, 16);
    toy.layout.bits = (struct extent_bits){21, 24, 34};
    toy_fill(&toy, true);
    assert_false(infer_extents(&toy.memory, &toy.layout));
}

TEST(objects_are_counted_and_a_spoiled_record_is_a_loss)
{
    CLEANUP(toy_heap_close) struct toy_heap toy;
    struct sums sums = {0};
    toy_heap_open(&toy, LAYOUT_5_3_1, 12, 48, 16);
    toy.layout.padding = PADDING_PAGE;
    toy_fill(&toy, true);
    /* 33 pages are in the class of 40 pages, where objects are rounded to pages. */
    toy_add_extent(&toy, EXTENT_ACTIVE, toy.layout.classes.small + 13, 33 + 1, -1, 64);
    *toy_word(&toy, toy_add_extent(&toy, EXTENT_ACTIVE, 1, 1, 0, 0) + 16) = 8192;
    struct extent_losses losses =
        extents_each((struct reader){&toy.memory, &toy.layout}, add_extent, &sums);
    assert_int_equal(sums.objects, 251 + 123 + 251 + 2);
    assert_int_equal(sums.bytes, 251 * 16 + 123 * 32 + 251 * 48 + (4 + 33) * 4096);
    assert_int_equal(sums.dirty, 100 * 4096);
    assert_int_equal(losses.extents, 1);
    assert_int_equal(losses.bytes, 4096);
}

TEST(a_sampled_small_object_counts_as_large_if_it_has_the_pages_of_one)
{
    CLEANUP(toy_heap_close) struct toy_heap toy;
    toy_heap_open(&toy, LAYOUT_5_3_1, 12, 48, 16);
    toy.layout.padding = PADDING_PAGE;
    for (uint64_t pages = 1; pages <= 4; pages++) {
        struct extent extent;
        assert_true(extent_read((struct reader){&toy.memory, &toy.layout},
                                toy_add_extent(&toy, EXTENT_ACTIVE, 1, pages + 1, -1, 0), &extent));
        assert_int_equal(extent_counted_bytes(&toy.layout, &extent), pages == 4 ? 16384 : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bits_quantum_and_padding_are_learned),
        cmocka_unit_test(records_that_fit_no_reading_are_refused),
        cmocka_unit_test(objects_are_counted_and_a_spoiled_record_is_a_loss),
        cmocka_unit_test(a_sampled_small_object_counts_as_large_if_it_has_the_pages_of_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
