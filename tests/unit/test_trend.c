#include "unit.h"

#include "toy_profile.h"
#include "view/trend.h"

enum { STEPS = 9, MIB = 1 << 20 };
#define SECOND 1000000000LL

/* In the order of their rank. */
static const struct {
    const char *frame;
    enum pattern_of_growth pattern;
    int64_t mebibytes[STEPS];
} sites[] = {
    {"/app:leak", GROWS_STEADILY, {2, 4, 6, 8, 10, 12, 14, 16, 18}},
    {"/app:leak_under_a_sawtooth", GROWS_STEADILY, {1, 4, 3, 6, 5, 8, 7, 10, 9}},
    {"/app:new_leak", GROWS_LATELY, {0, 0, 0, 0, 0, 0, 3, 6, 9}},
    {"/app:cache", LEVELLED_OFF, {1, 20, 40, 40, 40, 40, 40, 40, 40}},
    {"/app:sawtooth", FLUCTUATES, {1, 9, 1, 9, 1, 9, 1, 9, 2}},
    {"/app:table", STAYS_FLAT, {5, 5, 5, 5, 5, 5, 5, 5, 5}},
    {"/app:queue", SHRINKS, {8, 7, 6, 5, 4, 3, 2, 1, 0}},
};

static void rank(struct trend *trend, int64_t nanos_apart)
{
    for (size_t step = 0; step < STEPS; step++) {
        CLEANUP(profile_free) struct profile profile;
        profile_init_heap(&profile, false, 1);
        for (size_t i = COUNT_OF(sites); i--;)
            TOY_STACK(&profile, sites[i].mebibytes[step] * MIB, sites[i].frame);
        trend_add(trend, &profile, &(struct view){0}, "path", SECOND + (int64_t)step * nanos_apart);
    }
    trend_rank(trend);
}

TEST(each_shape_has_its_pattern_and_its_rank)
{
    CLEANUP(trend_free) struct trend trend = {0};
    rank(&trend, 4 * SECOND);
    assert_int_equal(trend.sites.len, COUNT_OF(sites));
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        assert_string_equal(trend.sites.at[i].name, sites[i].frame + strlen("/app:"));
        assert_int_equal(trend.sites.at[i].pattern, sites[i].pattern);
    }
    assert_true(trend.has_clock);
    assert_float_equal(trend.sites.at[0].slope, MIB / 2.0, 1);
}

TEST(files_that_were_copied_together_are_only_counted)
{
    CLEANUP(trend_free) struct trend trend = {0};
    rank(&trend, 1000);
    assert_false(trend.has_clock);
    assert_float_equal(trend.sites.at[0].slope, 2.0 * MIB, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_shape_has_its_pattern_and_its_rank),
        cmocka_unit_test(files_that_were_copied_together_are_only_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
