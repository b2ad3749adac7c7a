/* The steps from a file's bytes to a profile: encodings, lines, wrappings and the text readers. */
#include "unit.h"

#include <nettle/base64.h>

#include "base/text.h"
#include "input/embedded.h"
#include "input/encoding.h"
#include "input/folded_read.h"
#include "input/heap_lines.h"
#include "input/line_reader.h"
#include "input/unwrap.h"

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define DUMP                                                                                       \
    "heap_v2/1\n  t*: 3: 3072 [0: 0]\n@ 0x11 0x31\n  t*: 2: 2048 [0: 0]\n"                         \
    "@ 0x21 0x31\n  t*: 1: 1024 [0: 0]\n"

static void assert_bytes(const uint8_t *at, size_t len, struct bytes expected)
{
    assert_int_equal(len, expected.len);
    if (len)
        assert_memory_equal(at, expected.at, len);
}

static void assert_converts(struct bytes file, struct bytes expected)
{
    struct bytes text;
    AUTO_FREE uint8_t *buffer = NULL;
    assert_true(encoding_to_utf8(file, &text, &buffer, &(struct error){0}));
    assert_bytes(text.at, text.len, expected);
}

TEST(the_byte_order_mark_alone_decides_the_encoding)
{
    struct bytes text = BYTES("z\u00e9\U0001f600");
    assert_converts(text, text);
    assert_converts(BYTES("\xef\xbb\xbfz\u00e9\U0001f600"), text);
    assert_converts(BYTES("\xff\xfez\0\xe9\0\x3d\xd8\0\xde"), text);
    assert_converts(BYTES("\xfe\xff\0z\0\xe9\xd8\x3d\xde\0"), text);
    assert_converts(BYTES("\xff\xfe\0\0z\0\0\0\xe9\0\0\0\0\xf6\1\0"), text);
    assert_converts(BYTES("\0\0\xfe\xff\0\0\0z\0\0\0\xe9\0\1\xf6\0"), text);
    assert_converts(BYTES("z\0z\0"), BYTES("z\0z\0"));
    assert_converts(BYTES("\xff\xfez\0y"), BYTES("z"));
    assert_converts(BYTES("\xff\xfe"), BYTES(""));

    uint8_t *buffer;
    struct error error;
    assert_false(encoding_to_utf8(BYTES("\xff\xfe\x3d\xd8z\0"), &text, &buffer, &error));
    assert_non_null(strstr(error.message, "not valid UTF-16"));
}

TEST(characters_have_the_width_that_a_terminal_gives_them)
{
    assert_int_equal(character_width('a'), 1);
    assert_int_equal(character_width(0x4e2d), 2);
    assert_int_equal(character_width(0x301), 0);
    assert_int_equal(character_width('\033'), 0);
}

/* `expected` has "NUMBER:LINE" for each line, with "|" between them. */
static void assert_lines(struct bytes text, const char *expected, bool ends_with_newline)
{
    CLEANUP(line_reader_close) struct line_reader reader;
    AUTO_FREE char *lines = NULL;
    line_reader_open(&reader, text);
    for (const char *line; (line = line_reader_next(&reader));)
        text_append(&lines, "|", "%zu:%s", reader.number, line);
    assert_string_equal(lines, expected);
    assert_int_equal(reader.ended_with_newline, ends_with_newline);
}

TEST(lines_are_the_same_however_they_were_passed_on)
{
    assert_lines(BYTES("a\nb\r\nc\rd\r\r\ne"), "1:a|2:b|3:c|4:d|5:e", false);
    assert_lines(BYTES("\n \t\n  x y \t\n"), "3:x y", true);
    assert_lines(BYTES("\u00a0x\u2003y\xa0z\u202f\n\u00e0\u20ac\n"), "1:x y z|2:\u00e0\u20ac",
                 true);
    assert_lines(BYTES("x\0y\n\x1a\0\0"), "1:x?y", true);
    for (int length = 510; length <= 514; length++) {
        AUTO_FREE char *text = text_format("%0*d\r\nx", length, 0);
        AUTO_FREE char *expected = text_format("1:%0*d|2:x", length, 0);
        assert_lines((struct bytes){(uint8_t *)text, strlen(text)}, expected, false);
    }
}

TEST(binary_data_is_found_below_text)
{
    size_t lines;
    assert_int_equal(embedded_find_binary(BYTES("one\ntwo\n\177ELF...."), &lines), 8);
    assert_int_equal(lines, 2);
    assert_int_equal(embedded_find_binary(BYTES("one\ntwo \177ELF...."), &lines), 0);
    assert_int_equal(embedded_find_binary(BYTES(DUMP), &lines), 0);
}

TEST(base64_of_any_length_width_and_alphabet_is_decoded)
{
    for (uint64_t seed = 0, round = 0; round < 500; round++) {
        uint8_t data[200];
        char letters[BASE64_ENCODE_RAW_LENGTH(sizeof data) + 8] = "";
        size_t size = 30 + next_random(&seed) % 170, width = 40 + next_random(&seed) % 40;
        for (size_t i = 0; i < size; i++)
            data[i] = (uint8_t)next_random(&seed);
        struct base64_encode_ctx encoder;
        (round % 2 ? base64url_encode_init : base64_encode_init)(&encoder);
        base64_encode_final(&encoder,
                            letters + base64_encode_update(&encoder, letters, size, data));
        letters[strcspn(letters, "=")] = '\0';
        AUTO_FREE char *text = text_copy("Here it is:");
        for (size_t at = 0; at < strlen(letters); at += width)
            text_append(&text, "\n", "%s%.*s", round % 3 ? "" : "web | ", (int)width, letters + at);
        text_append(&text, "", "%.*s\n-- Thanks!\n", round % 5 ? (int)((3 - size % 3) % 3) : 0,
                    "==");

        struct embedded found =
            embedded_decode_base64((struct bytes){(uint8_t *)text, strlen(text)});
        assert_bytes(found.bytes.at, found.bytes.len, (struct bytes){data, size});
        assert_int_equal(found.lines_passed, 2);
        assert_false(found.is_cut);
        vec_free(&found.bytes);
    }
    struct embedded cut =
        embedded_decode_base64(BYTES("AAAAAAAAAABBBBBBBBBBCCCCCCCCCCDDDDDDDDDDE"));
    assert_true(cut.is_cut);
    vec_free(&cut.bytes);
}

static void assert_json(struct bytes text, struct bytes dump, size_t lines_passed, bool is_cut)
{
    struct embedded found;
    assert_true(embedded_decode_json(text, &found, &(struct error){0}));
    assert_bytes(found.bytes.at, found.bytes.len, dump);
    assert_int_equal(found.lines_passed, lines_passed);
    assert_int_equal(found.is_cut, is_cut);
    vec_free(&found.bytes);
}

TEST(a_dump_is_taken_from_the_strings_of_one_key)
{
    assert_json(BYTES("{\"m\":\"early\"}\nplain {text}\n"
                      "12:00 {\"n\":99999999999999999999,\"m\":\"heap_v2\\/1\\n\",\"o\":\"no\"}\n"
                      "{\"o\":\"no\"}\n{\"in\":{\"m\":\"\\ud83d\\ude00 \\\"\xff\"}}\n"),
                BYTES("heap_v2/1\n\U0001f600 \"\xff\n"), 3, false);
    assert_json(BYTES("{\n\"m\": [\n\"heap_v2/1\",\n\"x\"]\n}\n"), BYTES("heap_v2/1\nx\n"), 0,
                false);
    assert_json(BYTES("{\"m\":\"no dump\"} heap_v2/1"), BYTES(""), 0, false);
}

TEST(a_record_that_is_cut_does_not_take_the_next_one_with_it)
{
    assert_json(BYTES("{\"m\":\"heap_v2/1\"}\n{\"m\":\"lo\n{\"m\":\"x\"}\n"),
                BYTES("heap_v2/1\nx\n"), 1, true);
    assert_json(BYTES("{\"m\":\"heap_v2/1\"}\n{\"n\":1,\n{\"m\":\"x\"}\n"), BYTES("heap_v2/1\nx\n"),
                1, false);
    assert_false(embedded_decode_json(BYTES("{\"m\":\"heap_v2/1\\n  t*"), &(struct embedded){0},
                                      &(struct error){0}));
}

TEST(each_kind_of_line_is_known_with_and_without_a_prefix)
{
    static const struct {
        const char *text;
        enum line_kind kind;
    } lines[] = {
        {"heap_v2/524288", LINE_HEADER},
        {"heap profile: 1: 8 [1: 8] @ heapprofile", LINE_LEGACY_HEADER},
        {"t3: 1: 8 [2: 16] worker", LINE_COUNTS},
        {"@ 0x1 0x2", LINE_STACK},
        {"1: 8 [1: 8] @ 0x1", LINE_LEGACY_ROW},
        {"MAPPED_LIBRARIES:", LINE_MAPS_FOLLOW},
        {"400000-402000 r-xp 00000000 08:01 11 /app", LINE_MAPPING},
        {"[...]", LINE_ELLIPSIS},
        {"t*: 1: many [0: 0]", LINE_OTHER},
        {"heap_v2/1 is its first line", LINE_OTHER},
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        AUTO_FREE char *logged = text_format("web-1 | %s", lines[i].text);
        assert_int_equal(heap_line_parse(lines[i].text, false).kind, lines[i].kind);
        assert_int_equal(heap_line_parse(logged, true).kind, lines[i].kind);
        assert_int_equal(heap_line_parse(logged, false).kind, LINE_OTHER);
    }
    struct heap_line line = heap_line_parse(lines[2].text, false);
    assert_memory_equal(&line.row, (&(struct row){3, {1, 8, 2, 16}}), sizeof line.row);
    assert_string_equal(line.rest, "worker");
}

TEST(items_get_their_kind_and_name_from_the_bytes)
{
    struct input_items items;
    struct error error;
    assert_true(unwrap_bytes(&items, BYTES("banner\n" DUMP DUMP), &error));
    assert_int_equal(items.list.len, 2);
    assert_int_equal(items.list.at[1].kind, INPUT_HEAP_DUMP);
    assert_string_equal(items.list.at[1].name, "#2");
    assert_int_equal(items.list.at[1].content.lines_above, 7);
    assert_bytes(items.list.at[0].content.text.at, items.list.at[0].content.text.len, BYTES(DUMP));
    input_items_free(&items);

    assert_true(unwrap_bytes(&items, BYTES("\xff\xfem\0;\0n\0 \0\x38\0"), &error));
    assert_int_equal(items.list.at[0].kind, INPUT_FOLDED);
    assert_bytes(items.list.at[0].content.text.at, items.list.at[0].content.text.len,
                 BYTES("m;n 8"));
    input_items_free(&items);

    assert_false(unwrap_bytes(&items, BYTES("JAVA PROFILE 1.0.2\0"), &error));
    assert_non_null(strstr(error.message, "Java heap dump"));
    input_items_free(&items);
}

/* Returns the bytes in use, or -1 if the dump is refused or partial. */
static int64_t whole_total(struct bytes text)
{
    CLEANUP(profile_free) struct profile profile;
    struct heap_file file;
    bool is_read =
        heap_read((struct dump_text){text, 0, true}, &profile, &file, &(struct error){0});
    mappings_free(&file.mappings);
    if (!is_read || notes_are_partial(&profile.notes))
        return -1;
    int64_t total = 0;
    for (size_t i = 0; i < profile.samples.len; i++)
        total +=
            profile.values.at[i * profile.types.len + profile_find_type(&profile, "inuse_space")];
    return total;
}

TEST(a_dump_that_is_cut_anywhere_is_never_whole)
{
    struct bytes dump = BYTES(DUMP);
    assert_int_equal(whole_total(dump), 3072);
    /* The last byte is a newline, which a whole dump may lack. */
    for (size_t length = 0; length < dump.len - 1; length++)
        assert_int_equal(whole_total((struct bytes){dump.at, length}), -1);
}

TEST(folded_stacks_are_told_from_prose)
{
    assert_true(folded_sniff(BYTES("main;fill 2048\nmain 8\n")));
    assert_true(folded_sniff(BYTES("main; fill 2048\n")));
    assert_false(folded_sniff(BYTES("It grew; see line 12\nand then it died\n")));
    assert_false(folded_sniff(BYTES("Content-Length: 31\n")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_byte_order_mark_alone_decides_the_encoding),
        cmocka_unit_test(characters_have_the_width_that_a_terminal_gives_them),
        cmocka_unit_test(lines_are_the_same_however_they_were_passed_on),
        cmocka_unit_test(binary_data_is_found_below_text),
        cmocka_unit_test(base64_of_any_length_width_and_alphabet_is_decoded),
        cmocka_unit_test(a_dump_is_taken_from_the_strings_of_one_key),
        cmocka_unit_test(a_record_that_is_cut_does_not_take_the_next_one_with_it),
        cmocka_unit_test(each_kind_of_line_is_known_with_and_without_a_prefix),
        cmocka_unit_test(items_get_their_kind_and_name_from_the_bytes),
        cmocka_unit_test(a_dump_that_is_cut_anywhere_is_never_whole),
        cmocka_unit_test(folded_stacks_are_told_from_prose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
