#include "report/graph_parts.h"

#include "output/table.h"

void examples_write_json(struct json *json, const struct examples *examples)
{
    json_open(json, "examples", '[');
    for (size_t i = 0; i < examples->count; i++)
        json_address(json, NULL, examples->addresses[i]);
    json_close(json, ']');
    if (!examples->contents[0])
        return;
    json_open(json, "contents", '[');
    for (size_t i = 0; i < examples->count; i++)
        json_string(json, NULL, examples->contents[i]);
    json_close(json, ']');
}

void examples_print(const char *title, const struct examples *examples, struct output_style style,
                    FILE *out)
{
    if (!examples->contents[0])
        return;
    gap_print(style, out);
    paragraph_print(title, 0, style, out);
    for (size_t i = 0; i < examples->count; i++) {
        AUTO_FREE char *line = text_format("0x%llx: %s", (unsigned long long)examples->addresses[i],
                                           examples->contents[i]);
        paragraph_print(line, 2, style, out);
    }
}

void totals_write_json(struct json *json, const struct allocator_totals *totals)
{
    json_open(json, "allocators", '[');
    vec_each (total, totals) {
        json_open(json, NULL, '{');
        json_string(json, "name", total->name);
        json_integer(json, "live_objects", (int64_t)total->objects);
        json_integer(json, "live_bytes", (int64_t)total->bytes);
        json_integer(json, "leaked_objects", (int64_t)total->lost_objects);
        json_integer(json, "leaked_bytes", (int64_t)total->lost_bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
}
