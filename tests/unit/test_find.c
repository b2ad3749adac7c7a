#include "unit.h"

#include "heap/jemalloc/layout/diagnose.h"
#include "heap/jemalloc/layout/find.h"
#include "toy_heap.h"
#include "toy_tables.h"

static struct target target;
static const struct heap_scope scope = {.target = &target};

/* Returns how many jemallocs there are, and the first. */
static size_t find(const struct toy_heap *toy, struct jemalloc *first)
{
    struct module module = {.range = {TOY_DATA, TOY_BLOCK}};
    struct search search = {
        .scope = &scope, .memory = &toy->memory, .module = &module, .data = module.range};
    AUTO_VEC jemalloc_vec found = {0};
    candidates_scan(&search.candidates, search.memory, search.data, module.range);
    jemalloc_find_by_shape(&search, false, &found);
    candidates_free(&search.candidates);
    *first = found.len ? found.at[0] : (struct jemalloc){0};
    return found.len;
}

static void build(struct toy_heap *toy)
{
    toy_heap_open(toy, LAYOUT_5_3_0, 12, 48, 16);
    toy_fill(toy, true);
}

static void assert_found_once(const struct toy_heap *toy, uint64_t arenas)
{
    struct jemalloc found;
    assert_int_equal(find(toy, &found), 1);
    assert_int_equal(found.layout.map.root, TOY_ROOT);
    assert_int_equal(found.layout.root[ROOT_ARENAS], arenas);
    assert_true(found.heap.has_census);
    assert_int_equal(found.heap.profiling, PROFILING_OFF);
}

TEST(a_jemalloc_is_found_by_its_first_base)
{
    CLEANUP(toy_heap_close) struct toy_heap toy;
    build(&toy);
    assert_found_once(&toy, TOY_ARENAS);
}

/* With zeros all round it, such a pointer implies a root that is as good as the true one. */
TEST(a_stray_pointer_to_a_leaf_is_no_second_page_map)
{
    for (int is_damaged = 0; is_damaged < 2; is_damaged++) {
        CLEANUP(toy_heap_close) struct toy_heap toy;
        build(&toy);
        *toy_word(&toy, TOY_ROOT + (5 << 20)) = *toy_word(&toy, TOY_ROOT + 8 * (TOY_OBJECTS >> 30));
        *toy_word(&toy, TOY_BLOCK) *= !is_damaged;
        assert_found_once(&toy, is_damaged ? 0 : TOY_ARENAS);
    }
}

TEST(a_stray_pointer_that_comes_first_loses_to_the_root_with_more_leaves)
{
    CLEANUP(toy_heap_close) struct toy_heap toy;
    struct jemalloc found;
    toy_heap_open(&toy, LAYOUT_5_3_0, 12, 48, 16);
    toy.layout.map.root += 4 << 20;
    toy_fill(&toy, true);
    toy.next_object += 1 << 30;
    toy_fill(&toy, true);
    *toy_word(&toy, TOY_ROOT + (1 << 20)) =
        *toy_word(&toy, toy.layout.map.root + 8 * (TOY_OBJECTS >> 30));
    assert_int_equal(find(&toy, &found), 1);
    assert_int_equal(found.layout.map.root, toy.layout.map.root);
}

TEST(data_without_a_jemalloc_has_none)
{
    CLEANUP(toy_heap_close) struct toy_heap toy;
    struct jemalloc found;
    toy_heap_open(&toy, LAYOUT_5_3_0, 12, 48, 16);
    *toy_word(&toy, TOY_BLOCK) = 0;
    for (uint64_t at = TOY_ROOT; at < TOY_BLOCK; at += 8192)
        *toy_word(&toy, at) = TOY_BLOCK + (2 << 20);
    assert_int_equal(find(&toy, &found), 0);
}

/* tcmalloc's records start with a page's number, a count of pages and a link. To jemalloc, that is
 * an extent at the address 0. */
TEST(another_allocators_page_map_is_no_jemalloc)
{
    CLEANUP(toy_heap_close) struct toy_heap toy;
    struct jemalloc found;
    toy_heap_open(&toy, LAYOUT_5_3_0, 12, 48, 16);
    *toy_word(&toy, TOY_BLOCK) = 0;
    uint64_t span = TOY_BLOCK + (1 << 20), leaf = TOY_BLOCK + (2 << 20);
    *toy_word(&toy, span) = TOY_OBJECTS >> 13;
    *toy_word(&toy, span + 8) = 3;
    *toy_word(&toy, span + 16) = span + 64;
    *toy_word(&toy, leaf) = span;
    *toy_word(&toy, TOY_ROOT + 8192) = leaf;
    assert_int_equal(find(&toy, &found), 0);
}

TEST(the_tables_choose_their_release)
{
    static struct toy toy;
    for (size_t known = LAYOUT_5_3_1; known <= LAYOUT_5_2_1; known++) {
        toy_build(&toy, known);
        struct search search = {
            .scope = &scope, .memory = &toy.memory, .module = &(struct module){0}};
        struct trial trial = rank_layouts(&search, &toy.layout);
        assert_string_equal(trial.layout.release,
                            known == LAYOUT_5_2_1 ? "5.1 or 5.2" : toy.layout.release);
        assert_int_equal(diagnose_profiling(&search, &trial), PROFILING_ON);
        for (uint64_t i = 0; i < TOY_STACKS; i++)
            toy_set(&toy, toy_tctx(i), TCTX_GCTX, TOY_BASE);
        trial = rank_layouts(&search, &toy.layout);
        assert_int_equal(diagnose_profiling(&search, &trial), PROFILING_UNKNOWN_LAYOUT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_jemalloc_is_found_by_its_first_base),
        cmocka_unit_test(a_stray_pointer_to_a_leaf_is_no_second_page_map),
        cmocka_unit_test(a_stray_pointer_that_comes_first_loses_to_the_root_with_more_leaves),
        cmocka_unit_test(data_without_a_jemalloc_has_none),
        cmocka_unit_test(another_allocators_page_map_is_no_jemalloc),
        cmocka_unit_test(the_tables_choose_their_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
