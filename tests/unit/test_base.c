#include "unit.h"

#include "base/cgroup.h"
#include "base/cursor.h"
#include "base/files.h"
#include "base/intern.h"
#include "base/mappings.h"
#include "base/sort.h"
#include "base/text.h"
#include "unwind/names/demangle.h"

TEST(sorting_keeps_each_value_once)
{
    for (uint64_t seed = 0, round = 0; round < 64; round++) {
        AUTO_VEC u64_vec values = {0};
        CLEANUP(map_free) struct map set = {0};
        for (uint64_t count = next_random(&seed) % 2000; count; count--) {
            vec_push(&values, next_random(&seed) >> round << round % 7);
            map_add(&set, *vec_last(&values));
        }
        sort_unique(&values);
        assert_int_equal(values.len, set.len);
        for (size_t i = 0; i < values.len; i++)
            assert_true(map_get(&set, values.at[i]) != NONE &&
                        (!i || values.at[i - 1] < values.at[i]));
    }
}

TEST(interned_bytes_do_not_move)
{
    CLEANUP(intern_free) struct intern table = {0};
    const char *first = intern_copy(&table, "first");
    for (uint32_t i = 1; i < 100000; i++)
        assert_int_equal(intern_bytes(&table, &i, sizeof i), i);
    assert_ptr_equal(intern_copy(&table, "first"), first);
}

TEST(a_cursor_stops_at_the_end)
{
    struct cursor cursor = {(const uint8_t *)"\xe5\x8e\x26\x7f\x80", 5, false};
    assert_int_equal(cursor_varint(&cursor), 624485);
    assert_int_equal(cursor_leb(&cursor, true), -1);
    assert_false(cursor.overrun);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.overrun);
    assert_true(cursor_at((struct bytes){(const uint8_t *)"ab", 2}, UINT64_MAX).overrun);
}

TEST(sizes_are_read_and_shown)
{
    uint64_t bytes;
    assert_true(parse_size("1.5MiB", &bytes) && bytes == 3 << 19);
    assert_true(parse_size("2 gb", &bytes) && bytes == 2ULL << 30);
    static const char *const wrong[] = {"", "-1", "1X", "1e3", "0x10", "1.2.3", "99999999999T"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(parse_size(wrong[i], &bytes));
    assert_string_equal(human_bytes(1048575).text, "1.0 MiB");
    assert_string_equal(human_count(-1234567).text, "-1,234,567");
}

TEST(any_bytes_become_harmless_text)
{
    for (uint64_t seed = 0, round = 0; round < 20000; round++) {
        uint64_t bytes[2] = {next_random(&seed), 0};
        AUTO_FREE char *printable = text_printable((const char *)bytes);
        assert_true(text_is_utf8(printable, strlen(printable)));
        for (const char *next = printable; *next;)
            assert_false(is_control_character(utf8_next(&next)));
    }
    assert_false(text_is_utf8("\xed\xa0\x80", 3));
    assert_false(text_is_utf8("\xc0\xaf", 2));
}

TEST(lines_of_maps)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    assert_true(
        mappings_add_line(&mappings, "2000-3000 r-xp 00001000 fe:00 12   /srv/my app (deleted)"));
    assert_true(mappings_add_line(&mappings, "1000-2000 rw-p 00000000 00:00 0"));
    assert_false(mappings_add_line(&mappings, "1000-2000 rw-p 0000"));
    mappings_sort(&mappings);
    assert_string_equal(mappings_find(&mappings, 0x2fff)->path, "/srv/my app");
    assert_null(mappings_find(&mappings, 0x3000));
}

TEST(only_a_cgroup_in_our_namespace_has_a_folder)
{
    static const char *const pairs[][2] = {
        {"0::/a/b\n", CGROUPS "/a/b"},
        {"0::/..a/..b\n", CGROUPS "/..a/..b"},
        {"4:memory:/a\n0::/b\n", CGROUPS "/memory/a"},
        {"0::/../a\n", ""},
        {"4:memory:/..\n0::/\n", ""},
        {"3:cpu:/a\n", ""},
    };
    char path[] = "/tmp/heapinspect-XXXXXX";
    assert_non_null(mkdtemp(path));
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        AUTO_CLOSE int file = openat(folder, "cgroup", O_WRONLY | O_CREAT, 0600);
        struct cgroup group;
        assert_true(write_all(file, pairs[i][0], strlen(pairs[i][0])));
        assert_true(cgroup_of_process(folder, &group));
        unlinkat(folder, "cgroup", 0);
        assert_string_equal(group.folder, pairs[i][1]);
    }
    rmdir(path);
}

TEST(names_are_demangled)
{
    static const char *const pairs[][2] = {
        {"_ZN5store5TableIlE4growEv.isra.0", "store::Table<long>::grow"},
        {"_ZN7buffers10fill_cache17h5f3a9c01d27be846E.llvm.42", "buffers::fill_cache"},
        {"_RNvCs1234_7buffers8new_site", "buffers::new_site"},
        {"parse.cold", "parse"},
        {"main.main", "main.main"},
        {"_Znonsense", "_Znonsense"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        AUTO_FREE char *name = demangle(pairs[i][0]);
        assert_string_equal(name, pairs[i][1]);
    }
}

TEST(a_rough_sort_orders_the_leading_bits_and_loses_nothing)
{
    for (uint64_t seed = 0, bits = 1; bits <= 32; bits++) {
        uint32_t numbers[3000], limit = (uint32_t)((1ULL << bits) - 1);
        uint64_t sum = 0, shift = bits - MIN(bits, 16);
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            sum += hash_word(numbers[i] = (uint32_t)(next_random(&seed) % limit));
        sort_roughly(numbers, COUNT_OF(numbers), limit);
        for (size_t i = 0; i < COUNT_OF(numbers); i++) {
            sum -= hash_word(numbers[i]);
            assert_true(!i || numbers[i - 1] >> shift <= numbers[i] >> shift);
        }
        assert_int_equal(sum, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rough_sort_orders_the_leading_bits_and_loses_nothing),
        cmocka_unit_test(sorting_keeps_each_value_once),
        cmocka_unit_test(interned_bytes_do_not_move),
        cmocka_unit_test(a_cursor_stops_at_the_end),
        cmocka_unit_test(sizes_are_read_and_shown),
        cmocka_unit_test(any_bytes_become_harmless_text),
        cmocka_unit_test(lines_of_maps),
        cmocka_unit_test(only_a_cgroup_in_our_namespace_has_a_folder),
        cmocka_unit_test(names_are_demangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
