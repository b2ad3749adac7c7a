#include "unit.h"

#include "base/alloc.h"
#include "unwind/names/type_names.h"

static void names_are_as_a_programmer_writes_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
         "std::string"},
        {"std::__1::map<long int, Row*, std::__1::less<long int>, "
         "std::__1::allocator<std::__1::pair<long int const, Row*> > >",
         "std::map<long, Row*>"},
        {"std::vector<int, pool::allocator<int> >", "std::vector<int, pool::allocator<int>>"},
        {"std::set<int, std::less<int>, pool<int> >", "std::set<int, std::less<int>, pool<int>>"},
        {"std::allocator<int>", "std::allocator<int>"},
        {"Buffer<4096ul>", "Buffer<4096>"},
        {"std::collections::hash::map::HashMap<u64, alloc::string::String, "
         "std::hash::random::RandomState>",
         "HashMap<u64, String>"},
        {"alloc::boxed::Box<dyn core::ops::function::Fn() -> u8, alloc::alloc::Global>",
         "Box<dyn core::ops::function::Fn() -> u8>"},
        {"shop::alloc::Vec", "shop::alloc::Vec"},
        {">)),<", ">)),<"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *tidy = type_name_tidy(cases[i][0]);
        assert_string_equal(tidy, cases[i][1]);
    }
}

static void spellings_of_one_type_agree(void **state)
{
    (void)state;
    assert_true(type_names_agree("Box<const long int, 3>", "Box<long const, 3u>"));
    assert_false(type_names_agree("Pair<int, long>", "Pair<long, int>"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_as_a_programmer_writes_them),
        cmocka_unit_test(spellings_of_one_type_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
