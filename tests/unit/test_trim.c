#include "unit.h"

#include "symbolize/trim.h"
#include "toy_profile.h"

static const struct placed_binary no_binaries[4];

static const char *leaf_of(const struct profile *profile, size_t sample)
{
    const struct location *location =
        &profile->locations.at[profile_stack(profile, &profile->samples.at[sample])[0]];
    return profile_text(profile, profile_line_function(profile, location, 0)->name);
}

TEST(a_shared_allocator_goes_by_its_module)
{
    CLEANUP(profile_free) struct profile profile;
    profile_init_heap(&profile, false, 1);
    TOY_STACK(&profile, 8, "/lib/libunwind.so.8:#1", "/lib/libjemalloc.so.2:#2", "/app:fill",
              "/app:main");
    TOY_STACK(&profile, 8, "/lib/libjemalloc.so.2:#2", "/app:hook", "/lib/libjemalloc.so.2:#3",
              "/app:main");
    TOY_STACK(&profile, 8, "/lib/libjemalloc.so.2:#2", "/lib/libjemalloc.so.2:malloc");
    assert_true(trim_shared_allocator(&profile));
    assert_string_equal(leaf_of(&profile, 0), "fill");
    assert_int_equal(profile.samples.at[1].depth, 3);
    assert_string_equal(leaf_of(&profile, 2), "malloc");
}

TEST(a_linked_allocator_goes_by_its_names)
{
    CLEANUP(profile_free) struct profile profile;
    profile_init_heap(&profile, false, 1);
    TOY_STACK(&profile, 8, "/app:_rjem_je_prof_backtrace", "/app:#1", "/app:_rjem_mallocx",
              "/app:fill");
    TOY_STACK(&profile, 8, "/app:prof_backtrace", "/app:malloc", "/app:my_malloc", "/app:main");
    assert_false(trim_shared_allocator(&profile));
    trim_linked_allocator(&profile, no_binaries);
    assert_string_equal(leaf_of(&profile, 0), "fill");
    assert_string_equal(leaf_of(&profile, 1), "my_malloc");
    assert_null(notes_find(&profile.notes, NOTE_UNCUT));
}

TEST(without_names_nothing_is_cut_and_the_depth_is_guessed)
{
    CLEANUP(profile_free) struct profile profile;
    profile_init_heap(&profile, false, 1);
    TOY_STACK(&profile, 8, "/app:#1", "/app:#2", "/app:#3", "/app:#4", "/app:#5");
    TOY_STACK(&profile, 8, "/app:#1", "/app:#2", "/app:#3", "/app:#6", "/app:#7");
    trim_linked_allocator(&profile, no_binaries);
    assert_int_equal(profile.samples.at[0].depth, 5);
    assert_non_null(notes_find(&profile.notes, NOTE_UNCUT));
    assert_int_equal(trim_guess_depth(&profile), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shared_allocator_goes_by_its_module),
        cmocka_unit_test(a_linked_allocator_goes_by_its_names),
        cmocka_unit_test(without_names_nothing_is_cut_and_the_depth_is_guessed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
