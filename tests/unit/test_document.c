#include "unit.h"

#include <math.h>

#include "base/text.h"
#include "output/document.h"

static char *render(const struct document *document, enum readers readers, size_t width)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (readers == READERS_OF_TEXT)
        document_write_text(document, width, out);
    else if (readers == READERS_OF_JSON)
        document_write_json(document, out);
    else
        document_write_html(document, out);
    assert_int_equal(fclose(out), 0);
    return text;
}

static void expect_text(const struct document *document, size_t width, const char *expected)
{
    AUTO_FREE char *text = render(document, READERS_OF_TEXT, width);
    assert_string_equal(text, expected);
}

/* Compares without white space, and takes ' for " to keep the expectations readable. */
static void expect_json(const struct document *document, const char *expected)
{
    AUTO_FREE char *json = render(document, READERS_OF_JSON, 0);
    char *end = json;
    for (const char *next = json; *next; next++)
        if (*next != ' ' && *next != '\n')
            *end++ = (char)(*next == '"' ? '\'' : *next);
    *end = '\0';
    assert_string_equal(json, expected);
}

/* The pieces end with a null. */
static void expect_on_page_in_order(const struct document *document, const char *const *pieces)
{
    AUTO_FREE char *page = render(document, READERS_OF_PAGE, 0);
    for (const char *rest = page; rest && *pieces; pieces++)
        if (!(rest = strstr(rest, *pieces)))
            assert_string_equal("(not on the page, or too early)", *pieces);
}

static void add_pools(struct document *document, size_t top)
{
    static const char *const names[] = {"requests", "replies"};
    document_add(document, "live_bytes", "in use", value_bytes(3 << 20));
    struct document_table *table = document_add_table(document, "pools", "By pool");
    size_t rows = table_limit(table, COUNT_OF(names), top);
    for (size_t i = 0; i < MIN(rows, COUNT_OF(names)); i++) {
        struct document *row = table_add_row(table);
        document_add(row, "bytes", "holds", value_bytes((2 - i) << 20));
        document_add(row, "blocks", NULL, value_count(4));
        document_add(row, NULL, "spare", value_if(false, value_bytes(1)));
        document_add(row, "name", "pool", value_name(names[i]));
        row_link_to_frames(row, names[i]);
    }
}

TEST(one_builder_gives_all_three_formats)
{
    AUTO_DOCUMENT struct document *document = document_new();
    add_pools(document, 1);
    expect_text(document, 0,
                "in use:    3.0 MiB\n\nBy pool:\n  holds  pool\n2.0 MiB  requests\n"
                "(1 more; --top 0 shows all)\n");
    expect_json(document,
                "{'live_bytes':3145728,'pools':[{'bytes':2097152,'blocks':4,'name':'requests'}]}");
    expect_on_page_in_order(document,
                            (const char *[]){"<b>in use: </b>3.0 MiB", "<h3>By pool</h3>",
                                             "<th class=\"r\">holds</th><th class=\"n\">pool</th>",
                                             "data-frames=\"requests\"", "(1 more;", NULL});
}

TEST(each_type_has_a_form_for_people_and_one_for_scripts)
{
    AUTO_DOCUMENT struct document *document = document_new();
    name_vec names = {(const char *[]){"x", "y"}, 2, 2};
    struct value values[] = {value_count(12345),
                             value_integer(-12345),
                             value_number(1234.25),
                             value_share(0.25),
                             value_seconds(300),
                             value_address(UINT64_MAX),
                             value_bool(true),
                             value_names(&names),
                             value_shown_as(value_count(0), "-"),
                             value_shown_if(false, value_count(7)),
                             value_seconds(NAN),
                             value_names(&(name_vec){0})};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        document_add(document, (char[]){(char)('a' + i), 0}, "", values[i]);
    expect_text(document, 0,
                "12,345\n-12345\n1,234\n25.0%\n5.0 min\n0xffffffffffffffff\nyes\nx, y\n-\n");
    expect_json(document, "{'a':12345,'b':-12345,'c':1234.25,'d':0.25,'e':300,"
                          "'f':'0xffffffffffffffff','g':true,'h':['x','y'],'i':0,'j':7,'k':null,"
                          "'l':null}");
}

TEST(rows_and_parts_reach_only_their_readers)
{
    AUTO_DOCUMENT struct document *document = document_new();
    document_add_paragraph(document_only_for(document, READERS_OF_PAGE), "Choose a row.");
    document_add(document_add_record(document, "totals"), "n", "unseen", value_count(1));
    document_add_table(document, "empty", "Nothing");
    struct document_table *table = document_add_table(document, "rows", "");
    table_limit_for_people(table, 2);
    document_add(table_add_row(table), NULL, "n", value_count(1));
    document_add(table_add_row(table), "n", NULL, value_count(2));
    document_add(table_add_row(table), "n", "n", value_count(3));
    document_add(table_add_row(table), "n", "n", value_count(4));
    expect_text(document, 0, "n\n1\n3\n(1 more; --top 0 shows all)\n");
    expect_json(document, "{'totals':{'n':1},'empty':[],'rows':[{'n':2},{'n':3},{'n':4}]}");
    expect_on_page_in_order(document, (const char *[]){"<p>Choose a row.</p>\n<div", NULL});
}

TEST(a_narrow_terminal_folds_prose_and_cuts_names_but_not_figures)
{
    AUTO_DOCUMENT struct document *document = document_new();
    document_add_fact(document, "source", "a core of a process that was killed");
    struct document *row = table_add_row(document_add_table(document, NULL, ""));
    document_add(row, NULL, "n", value_count(1000000));
    document_add(row, NULL, "name", value_name("a_function_with_a_long_name"));
    document_add(row, NULL, "file", value_path("/a/long/path/to/file.c"));
    expect_text(document, 36,
                "source:    a core of a process that\n           was killed\n\n"
                "        n  name           file\n1,000,000  a_function_..  ..o/file.c\n");
}

TEST(a_report_nests_in_another_and_findings_open_the_page)
{
    CLEANUP(finding_vec_free) finding_vec findings = {0};
    CLEANUP(notes_free) note_vec notes = {0};
    findings_add(&findings, (struct finding){.code = "pool",
                                             .bytes = 5,
                                             .sentence = text_copy("Big."),
                                             .advice = text_copy("Trim.")});
    notes_add(&notes, NOTE_OVERCOUNT, "twice");
    notes_add(&notes, NOTE_INPUT_CUT, "cut");
    notes_add_fact(&notes, NOTE_PROCESS, "process", "a:b");
    AUTO_DOCUMENT struct document *document = document_new();
    document_add_facts(document, &notes);
    document_add_findings(document, &findings, FINDINGS_AS_BULLETS);
    document_add_notes(document, &notes);
    struct document_table *heaps =
        document_add_sections(document_add_section(document, "arenas", "Where"), "heaps");
    for (size_t i = 0; i < 2; i++)
        document_add(table_add_row(heaps), "id", "heap", value_count(i));
    expect_text(document, 0,
                "process:   a:b\n\n- Big. Trim.\n\n== Where ==\nheap:      0\n\nheap:      1\n");
    expect_json(document, "{'conclusions':['Big.Trim.'],'findings':[{'code':'pool','bytes':5,"
                          "'sentence':'Big.','advice':'Trim.','command':null}],'partial':true,"
                          "'facts':['process:a:b'],'warnings':['twice','cut'],"
                          "'warning_codes':['overcount','input_cut'],"
                          "'arenas':{'heaps':[{'id':0},{'id':1}]}}");
    expect_on_page_in_order(document,
                            (const char *[]){"Partial result", "<p>cut</p>", "<li>Big. Trim.</li>",
                                             "Warning: twice", "a:b", "<a href=\"#arenas\"",
                                             "<section id=\"arenas\"><h2>Where</h2>", NULL});
}

TEST(a_section_does_not_repeat_the_facts_of_the_head)
{
    CLEANUP(notes_free) note_vec head = {0};
    CLEANUP(notes_free) note_vec own = {0};
    notes_add_fact(&head, NOTE_PROCESS, "process", "server");
    notes_copy(&own, &head);
    /* A stored profile gives its facts as whole lines, with or without a key. */
    notes_add(&own, NOTE_COMMENT, "build id: 12: 34");
    notes_add(&own, NOTE_COMMENT, "Seen: twice");
    AUTO_DOCUMENT struct document *document = document_new();
    document_add_facts(document, &head);
    document_omit_facts_like(document, &head);
    document_add_facts(document_add_section(document, "part", "Part"), &own);
    expect_text(document, 0, "process:   server\n\n== Part ==\nbuild id:  12: 34\nSeen: twice\n");
}

TEST(findings_are_ranked_by_bytes_and_small_ones_are_dropped)
{
    static const struct {
        const char *code;
        double bytes;
        enum finding_rank rank;
    } given[] = {{"leak", 1, FINDING_ALWAYS},     {"small", 9, FINDING_BY_BYTES},
                 {"equal", 10, FINDING_BY_BYTES}, {"large", 100, FINDING_BY_BYTES},
                 {"later", 10, FINDING_BY_BYTES}, {"partial", 0, FINDING_FIRST}};
    static const char *const expected[] = {
        [3] = "partial large equal leak", [6] = "partial large equal later leak"};
    for (size_t max_count = 3; max_count <= 6; max_count += 3) {
        CLEANUP(finding_vec_free) finding_vec findings = {0};
        for (size_t i = 0; i < COUNT_OF(given); i++)
            findings_add(&findings, (struct finding){given[i].code, given[i].bytes, text_copy(""),
                                                     .rank = given[i].rank});
        findings_rank(&findings, max_count, 0.1);
        AUTO_FREE char *codes = text_copy("");
        vec_each (finding, &findings)
            text_append(&codes, " ", "%s", finding->code);
        assert_string_equal(codes, expected[max_count]);
    }
}

static bool fill_square(void *context, size_t index, struct document *row)
{
    ++*(size_t *)context;
    document_add(row, "square", NULL, value_count(index * index));
    return index < 3;
}

TEST(streamed_rows_are_made_only_for_scripts)
{
    size_t calls = 0;
    AUTO_DOCUMENT struct document *document = document_new();
    document_add_streamed_table(document, "rows", (struct row_source){fill_square, NULL, &calls});
    expect_text(document, 0, "");
    assert_int_equal(calls, 0);
    expect_json(document, "{'rows':[{'square':0},{'square':1},{'square':4}]}");
}

TEST(a_bar_is_divided_among_the_parts_that_have_bytes)
{
    AUTO_DOCUMENT struct document *document = document_new();
    document_add_bar(document, "Heap", "arenas",
                     (struct bar_part[]){{"a", 768}, {"b", 0}, {"c", 256}}, 3);
    expect_on_page_in_order(document,
                            (const char *[]){"Heap: 1.0 KiB",
                                             "c0\" style=\"width:75.00%\"><a href=\"#arenas\"",
                                             "c1\" style=\"width:25.00%\">", ">c&nbsp;<", NULL});
}

TEST(text_from_a_target_stays_text_wherever_it_is_put)
{
    static char odd[] = "<odd>\"\033[2J\xff";
    CLEANUP(notes_free) note_vec notes = {0};
    notes_add(&notes, NOTE_WARNING, "%s", odd);
    notes_add(&notes, NOTE_PARTIAL, "%s", odd);
    struct finding finding = {"code", 1, odd, odd, odd, FINDING_ALWAYS, {.stack = odd}};
    AUTO_DOCUMENT struct document *document = document_new();
    document_set_title(document, "%s", odd);
    document_add_notes(document, &notes);
    document_add_findings(document, &(finding_vec){&finding, 1, 1}, FINDINGS_AS_PARAGRAPHS);
    struct document *section = document_add_section(document, odd, odd);
    document_add(section, odd, odd, value_text(odd));
    document_add_paragraph(section, "%s", odd);
    document_add_item(section, "%s", odd);
    document_add_sentences(section, odd, odd, &(text_vec){(char *[]){odd}, 1, 1});
    document_add_bar(section, odd, "part", &(struct bar_part){odd, 1}, 1);
    document_add(document_add_listing(section), odd, NULL, value_text(odd));
    struct document *row = table_add_row(document_add_table(section, odd, odd));
    document_add(row, odd, odd, value_long_name(odd, odd));
    row_link_to_frames(row, odd);
    row_link_to_stack(row, odd);
    for (enum readers readers = READERS_OF_TEXT; readers <= READERS_OF_JSON; readers *= 2) {
        AUTO_FREE char *output = render(document, readers, 0);
        assert_non_null(strstr(output, "odd"));
        assert_null(strchr(output, '\033'));
        assert_true(text_is_utf8(output, strlen(output)));
        if (readers != READERS_OF_TEXT)
            assert_null(strstr(output, readers == READERS_OF_PAGE ? "<odd" : "<odd>\""));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_builder_gives_all_three_formats),
        cmocka_unit_test(each_type_has_a_form_for_people_and_one_for_scripts),
        cmocka_unit_test(rows_and_parts_reach_only_their_readers),
        cmocka_unit_test(a_narrow_terminal_folds_prose_and_cuts_names_but_not_figures),
        cmocka_unit_test(a_report_nests_in_another_and_findings_open_the_page),
        cmocka_unit_test(a_section_does_not_repeat_the_facts_of_the_head),
        cmocka_unit_test(findings_are_ranked_by_bytes_and_small_ones_are_dropped),
        cmocka_unit_test(streamed_rows_are_made_only_for_scripts),
        cmocka_unit_test(a_bar_is_divided_among_the_parts_that_have_bytes),
        cmocka_unit_test(text_from_a_target_stays_text_wherever_it_is_put),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
