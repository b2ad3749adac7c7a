#include "report/holders.h"

#include "output/json.h"
#include "output/summary.h"
#include "report/graph_parts.h"

/* Roots beyond --top go with their containers. Returns the rows that stay. */
static size_t count_rows(const struct holders *holders, const struct view *view, size_t *left_out)
{
    size_t roots = 0, rows = 0;
    vec_each (holder, &holders->list) {
        roots += !holder->inner;
        rows += roots <= view_rows(view, SIZE_MAX);
    }
    *left_out = roots - view_rows(view, roots);
    return rows;
}

static void add_first_share(struct table *table, const struct share *shares)
{
    table_add(table, "%s%s", shares[0].name ? shares[0].name : "", shares[1].name ? ", ..." : "");
}

static void add_row(struct table *table, const struct holders *holders, const struct holder *holder)
{
    table_add(table, "%s", human_bytes((double)holder->bytes).text);
    table_add(table, "%.1f%%", 100.0 * (double)holder->bytes / (double)MAX(holders->live_bytes, 1));
    table_add(table, "%s", human_bytes((double)holder->released).text);
    table_add(table, "%s%s", holder->inner ? "  > " : "",
              holder->inner ? holder->inner : holder->name);
    table_link(table, holder->name);
    AUTO_FREE char *mostly =
        text_format("%s x %s", human_count((double)holder->main_objects).text, holder->main_type);
    table_add_name(table, mostly, "");
    /* A few stale words share a little of anything. */
    bool is_shared = holder->bytes - holder->released > holder->bytes / 100;
    add_first_share(table, is_shared ? holder->sharers : (struct share[MAX_SHARES]){0});
    add_first_share(table, holder->sites);
}

void holders_write_text(const struct holders *holders, const struct report *report, FILE *out)
{
    CLEANUP(notes_free) note_vec facts = {0};
    CLEANUP(table_close) struct table table;
    size_t left_out, rows = count_rows(holders, report->view, &left_out);
    summary_facts(
        report->profile,
        &(struct tally){.value = profile_total(report->profile, report->profile->default_type),
                        .objects = (int64_t)holders->live_objects},
        &facts);
    facts_print(&facts, report->style, out);
    table_open(&table, "rrrnlnn", "holds|share|retains|holder|mostly|shared with|allocated in");
    for (size_t i = 0; i < rows; i++)
        add_row(&table, holders, &holders->list.at[i]);
    table_print_section(&table, "", left_out, report->style, out);
    gap_print(report->style, out);
    paragraph_print("Each byte is held by its strongest and nearest root. A holder retains what "
                    "freeing it would release; others point to the rest.",
                    0, report->style, out);
}

static void write_shares(struct json *json, const char *key, const struct share *shares)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < MAX_SHARES && shares[i].name; i++) {
        json_open(json, NULL, '{');
        json_string(json, "name", shares[i].name);
        json_integer(json, "bytes", (int64_t)shares[i].bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void holders_write_json(const struct holders *holders, const struct report *report, FILE *out)
{
    struct json json = {.out = out};
    size_t left_out, rows = count_rows(holders, report->view, &left_out);
    json_open(&json, NULL, '{');
    json_integer(&json, "live_objects", (int64_t)holders->live_objects);
    json_integer(&json, "live_bytes", (int64_t)holders->live_bytes);
    totals_write_json(&json, &holders->allocators);
    json_profile_keys(&json, report);
    json_open(&json, "holders", '[');
    for (size_t i = 0; i < rows; i++) {
        const struct holder *holder = &holders->list.at[i];
        json_open(&json, NULL, '{');
        json_string(&json, "name", holder->name);
        json_bool(&json, "root", !holder->inner);
        json_integer(&json, "objects", (int64_t)holder->objects);
        json_integer(&json, "bytes", (int64_t)holder->bytes);
        json_integer(&json, "retained", (int64_t)holder->released);
        write_shares(&json, "shared_with", holder->sharers);
        write_shares(&json, "allocated_in", holder->sites);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}
