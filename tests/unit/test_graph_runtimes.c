/* What the runtimes make of bytes that are laid out here. */
#include "toy_graph.h"

static struct word_pattern match(const uint64_t words[4], uint64_t target_size)
{
    struct pointer_context pointer = {
        .word = words, .after = 3, .address = 0x500, .target = {words[0], target_size, 16}};
    return runtimes_detect(NULL).match_words(&pointer);
}

TEST(a_vector_and_a_string_by_their_words)
{
    struct word_pattern vector = match((uint64_t[]){0x1000, 0x1010, 0x1040, 0}, 64);
    assert_int_equal(vector.content, BUFFER_OF_ELEMENTS);
    assert_int_equal(vector.used, 16);
    assert_int_equal(vector.ends, 1 << 2);
    assert_int_equal(match((uint64_t[]){0x1000, 0x1040, 0x1040, 0}, 64).ends, 1 << 1 | 1 << 2);

    struct word_pattern string = match((uint64_t[]){0x1000, 20, 60, 0}, 64);
    assert_int_equal(string.content, BUFFER_OF_TEXT);
    assert_int_equal(string.used, 20);
    assert_int_equal(match((uint64_t[]){0x510, 5, 0, 0}, 0).unused, 1 << 2 | 1 << 3);
}

TEST(words_that_do_not_add_up_are_no_container)
{
    static const uint64_t cases[][4] = {
        {0x1000, 0x1040},         /* a pair of neighbours */
        {0x1000, 0x1050, 0x1040}, /* longer than its capacity */
        {0x1000, 0x1010, 0x1020}, /* a capacity that would have got a smaller slot */
        {0x1000, 61, 60},         {0x1000, 20, 64}, /* no space for the terminator */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct word_pattern pattern = match(cases[i], 64);
        assert_int_equal(pattern.content, BUFFER_UNKNOWN);
        assert_int_equal(pattern.ends | pattern.unused, 0);
    }
}

TEST(a_flagged_string_is_inline_or_not)
{
    struct sequence inline_text =
        sequence_decode(SHAPE_FLAGGED_STRING, (uint64_t[]){0, 0, 0x616106}, 1);
    struct sequence long_text =
        sequence_decode(SHAPE_FLAGGED_STRING, (uint64_t[]){0x1000, 30, 49}, 1);
    assert_true(inline_text.is_inline);
    assert_int_equal(inline_text.length, 3);
    assert_false(long_text.is_inline);
    assert_int_equal(long_text.capacity, 47);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_and_a_string_by_their_words),
        cmocka_unit_test(words_that_do_not_add_up_are_no_container),
        cmocka_unit_test(a_flagged_string_is_inline_or_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
