/* What the runtimes make of bytes that are laid out here. */
#include "toy_graph.h"

#include "runtime/cpython/runtime.h"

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

enum { READY = 1 << 12, HAVE_GC = 1 << 14, LIST = 1 << 25 };

static uint64_t add_class(struct toy *toy, uint64_t metaclass, const char *name, uint64_t size,
                          uint64_t flags)
{
    uint64_t class = toy_object(toy, 512);
    memcpy(toy->bytes + (class + 256 - TOY_START), name, strlen(name));
    toy_store(toy, class + 8, metaclass ? metaclass : class);
    toy_store(toy, class + 24, class + 256);
    toy_store(toy, class + 32, size);
    toy_store(toy, class + 168, flags | READY);
    return class;
}

/* Describes a list of three items, which starts `offset` bytes into an object of `size`. */
static bool describe_list(uint64_t offset, uint64_t size, bool has_guard,
                          struct object_description *found)
{
    TOY(toy);
    uint64_t list =
        add_class(toy, add_class(toy, 0, "type", 400, 1U << 31), "list", 40, HAVE_GC | LIST);
    uint64_t object = toy_object(toy, size), words[] = {1, list, 3, 0x9000};
    if (has_guard)
        toy_store(toy, object + 8, 0xfdfdfdfdfdfdfd6f);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        toy_store(toy, object + offset + 8 * i, words[i]);
    const struct object_rules *rules = cpython_runtime.objects;
    struct object_reader *reader =
        rules->open((struct image){.memory = &toy->memory}, &toy->memory);
    bool is_found = rules->describe(reader, (struct heap_object){object, size, 16}, found);
    if (is_found) {
        assert_string_equal(found->type, "Python list");
        assert_string_equal(found->items_type, "Python list items");
        assert_int_equal(found->items, 0x9000);
    }
    rules->close(reader);
    return is_found;
}

TEST(a_python_object_says_what_it_is_and_what_it_uses)
{
    struct object_description found;
    assert_true(describe_list(16, 64, false, &found));
    assert_int_equal(found.used, 56);
    assert_true(found.knows_items_used);
    assert_int_equal(found.items_used, 24);

    assert_true(describe_list(32, 80, true, &found));
    assert_int_equal(found.used, 72);

    /* In a much larger object it keeps its name, but nothing is called stale. */
    assert_true(describe_list(16, 256, false, &found));
    assert_int_equal(found.used, 0);
    assert_false(found.knows_items_used);

    assert_false(describe_list(0, 64, false, &found));  /* It lacks the collector's header. */
    assert_false(describe_list(16, 48, false, &found)); /* It does not fit. */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_and_a_string_by_their_words),
        cmocka_unit_test(words_that_do_not_add_up_are_no_container),
        cmocka_unit_test(a_flagged_string_is_inline_or_not),
        cmocka_unit_test(a_python_object_says_what_it_is_and_what_it_uses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
