#include "report/trace.h"

#include <math.h>

#include "base/text.h"
#include "output/table.h"
#include "report/address.h"

static void add_address(struct table *table, uint64_t address)
{
    if (address)
        table_add(table, "0x%llx", (unsigned long long)address);
    else
        table_add(table, "%s", "");
}

static void print_path(const struct trace *trace, struct output_style style, FILE *out)
{
    CLEANUP(table_close) struct table table;
    table_open(&table, "ln", "address|holder");
    vec_each (step, &trace->path) {
        if (step->skipped) {
            add_address(&table, 0);
            table_add(&table, "(%s more)", human_count((double)step->skipped).text);
        }
        add_address(&table, step->address);
        table_add(&table, "%s", step->name);
    }
    table_print_section(&table, "Path, from the root:\n", 0, style, out);
}

static void print_referrers(const struct trace *trace, const struct view *view,
                            struct output_style style, FILE *out)
{
    CLEANUP(table_close) struct table table;
    size_t rows = view_rows(view, trace->referrers.len);
    table_open(&table, "lln", "address|points at|path");
    for (size_t i = 0; i < rows; i++) {
        add_address(&table, trace->referrers.at[i].address);
        table_add(&table, "%s", trace->referrers.at[i].grade);
        table_add(&table, "%s", trace->referrers.at[i].holder);
    }
    AUTO_FREE char *title =
        text_format("Referrers (%s):\n", human_count((double)trace->referrer_count).text);
    table_print_section(&table, title, trace->referrers.len - rows, style, out);
}

void trace_write_text(const struct trace *trace, const struct view *view, struct output_style style,
                      FILE *out)
{
    AUTO_FREE char *place = address_describe(&trace->answer, trace->stack.len);
    paragraph_print(place, 0, style, out);
    if (!trace->path.len)
        return;
    AUTO_FREE char *state =
        trace->doubt
            ? text_format("It is possibly lost: no root leads to it, but %s. ", trace->doubt)
            : text_copy(trace->is_lost ? "No root leads to it, so it is lost. " : "");
    AUTO_FREE char *retention = text_format("%sFreeing it would release %s in %s object%s.", state,
                                            human_bytes((double)trace->retained).text,
                                            human_count((double)trace->retained_objects).text,
                                            plural(trace->retained_objects));
    paragraph_print(retention, 0, style, out);
    if (trace->contents) {
        AUTO_FREE char *contents = text_format("It holds: %s", trace->contents);
        paragraph_print(contents, 0, style, out);
    }
    print_path(trace, style, out);
    print_referrers(trace, view, style, out);
    CLEANUP(table_close) struct table table;
    table_open(&table, "n", "function");
    vec_each (name, &trace->stack)
        table_add(&table, "%s", *name);
    table_print_section(&table, "Allocated by:\n", 0, style, out);
}

static void write_steps(struct json *json, const char *key, const struct trace_step *steps,
                        size_t count)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_string(json, "name", steps[i].name);
        if (steps[i].address)
            json_address(json, "address", steps[i].address);
        else
            json_string(json, "address", NULL);
        if (steps[i].holder) {
            json_string(json, "holder", steps[i].holder);
            json_string(json, "points_at", steps[i].grade);
        } else {
            json_integer(json, "skipped", (int64_t)steps[i].skipped);
        }
        json_close(json, '}');
    }
    json_close(json, ']');
}

void trace_write_json(const struct trace *trace, const note_vec *notes, const struct view *view,
                      FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_notes(&json, notes);
    address_write_json(&json, &trace->answer, trace->stack.len);
    if (trace->contents)
        json_string(&json, "contents", trace->contents);
    json_bool(&json, "lost", trace->is_lost);
    json_bool(&json, "possibly_lost", trace->doubt);
    json_number(&json, "retained", trace->path.len ? (double)trace->retained : NAN);
    json_number(&json, "retained_objects", trace->path.len ? (double)trace->retained_objects : NAN);
    write_steps(&json, "path", trace->path.at, trace->path.len);
    json_integer(&json, "referrer_count", (int64_t)trace->referrer_count);
    write_steps(&json, "referrers", trace->referrers.at, view_rows(view, trace->referrers.len));
    json_names(&json, "stack", &trace->stack);
    json_close(&json, '}');
}
