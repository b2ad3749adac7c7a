#include "unit.h"

#include "heap/jemalloc/layout/shapes.h"
#include "heap/jemalloc/prof/walk.h"
#include "toy_tables.h"

enum { ALL_BYTES = 64 * (1 + 2 + 3) };

static struct toy toy;

static void assert_walk(uint64_t bytes, bool complete)
{
    CLEANUP(tables_free) struct prof_tables tables;
    prof_walk((struct reader){&toy.memory, &toy.layout}, NULL, &tables);
    uint64_t sum = 0;
    vec_each (record, &tables.records)
        sum += record->live.bytes;
    assert_int_equal(sum, bytes);
    assert_int_equal(tables.samples.complete, complete);
    assert_int_equal(notes_are_partial(&tables.samples.notes), !complete);
}

static void keep_one_entry(uint64_t ckh, uint64_t cells)
{
    memset(toy.bytes + cells - TOY_BASE + CELL_BYTES, 0, (size_t)CELL_BYTES * TOY_STACKS);
    toy_set(&toy, ckh, CKH_COUNT, 1);
}

TEST(each_known_layout_is_walked)
{
    for (size_t i = 0; i < KNOWN_LAYOUTS; i++) {
        toy_build(&toy, i);
        assert_walk(ALL_BYTES, true);
    }
}

TEST(a_wrong_layout_is_refused)
{
    toy_build(&toy, LAYOUT_5_3_0);
    for (size_t i = 0; i < KNOWN_LAYOUTS; i++) {
        layout_set_known(&toy.layout, i);
        assert_int_equal(shape_fit_tables((struct reader){&toy.memory, &toy.layout}) == FITS,
                         !strcmp(toy.layout.release, "5.3.0"));
    }
}

TEST(half_filled_tables)
{
    toy_build(&toy, LAYOUT_5_3_0);
    keep_one_entry(TOY_TDATA + layout_offset(&toy.layout, TDATA_BT2TCTX), TOY_THREAD_CELLS);
    toy_set(&toy, TOY_THREAD_LOCK, MUTEX_LOCK, 1);
    assert_walk(ALL_BYTES, true);
    toy_set(&toy, TOY_STACK_LOCK, MUTEX_LOCK, 1);
    assert_walk(ALL_BYTES, false);
    toy_set(&toy, TOY_STACK_LOCK, MUTEX_LOCK, 0);
    keep_one_entry(TOY_BT2GCTX, TOY_STACK_CELLS);
    toy_set(&toy, TOY_TDATA, TDATA_ENQ, true);
    assert_walk(64, false);
}

TEST(counters_in_mid_update_need_a_held_lock)
{
    toy_build(&toy, LAYOUT_5_3_0);
    toy_set(&toy, toy_tctx(0), TCTX_CUROBJS, 2);
    assert_walk(ALL_BYTES - 64, false);
    toy_set(&toy, TOY_THREAD_LOCK, MUTEX_LOCK, 1);
    assert_walk(ALL_BYTES, true);
}

TEST(an_expired_thread_does_not_count)
{
    toy_build(&toy, LAYOUT_5_2_1);
    toy_set(&toy, TOY_TDATA, TDATA_EXPIRED, true);
    assert_walk(0, true);
}

TEST(cycles_and_wild_pointers_end)
{
    toy_build(&toy, LAYOUT_5_2_1);
    toy_set(&toy, toy_tctx(0), TCTX_LEFT, toy_tctx(0));
    toy_set(&toy, TOY_TDATA, TDATA_RIGHT, TOY_TDATA);
    assert_walk(ALL_BYTES, true);
    toy_set(&toy, toy_tctx(2), TCTX_GCTX, UINT64_MAX - 7);
    assert_walk(64 * (1 + 2ULL), false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_known_layout_is_walked),
        cmocka_unit_test(a_wrong_layout_is_refused),
        cmocka_unit_test(half_filled_tables),
        cmocka_unit_test(counters_in_mid_update_need_a_held_lock),
        cmocka_unit_test(an_expired_thread_does_not_count),
        cmocka_unit_test(cycles_and_wild_pointers_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
