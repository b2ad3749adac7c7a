#include "output/table.h"

#include "base/text.h"
#include "output/escape.h"

enum { MAX_COLUMNS = 16, GAP = 2, NARROWEST_NAME = 10 };

void table_open(struct table *table, const char *columns, const char *headings)
{
    *table = (struct table){.columns = columns};
    for (size_t i = 0; columns[i]; i++) {
        size_t length = strcspn(headings, "|");
        vec_push(&table->cells, text_copy_n(headings, length));
        headings += length + (headings[length] != '\0');
    }
}

void table_add(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);
    vec_push(&table->cells, text_printable(text));
}

void table_link(struct table *table, const char *name)
{
    size_t row = (table->cells.len - 1) / strlen(table->columns);
    while (table->links.len < row)
        vec_push(&table->links, NULL);
    vec_push(&table->links, text_printable(name));
}

void table_close(struct table *table)
{
    texts_free(&table->links);
    texts_free(&table->cells);
}

static size_t measure(const struct table *table, size_t widths[MAX_COLUMNS])
{
    size_t count = strlen(table->columns), total = 0;
    for (size_t column = 0; column < count; column++) {
        for (size_t i = count + column; i < table->cells.len; i += count)
            widths[column] = MAX(widths[column], text_columns(table->cells.at[i]));
        if (widths[column])
            widths[column] = MAX(widths[column], text_columns(table->cells.at[column]));
        total += widths[column] ? widths[column] + (total ? GAP : 0) : 0;
    }
    return total;
}

/* Paths give way first, until they have half of what names have. */
static void narrow(const struct table *table, size_t widths[MAX_COLUMNS], size_t excess)
{
    for (; excess; excess--) {
        size_t *widest = NULL, most = 0;
        for (size_t i = 0; table->columns[i]; i++) {
            size_t claim = widths[i] * (table->columns[i] == 'p'   ? 3
                                        : table->columns[i] == 'n' ? 2
                                                                   : 0);
            if (claim > most && widths[i] > NARROWEST_NAME) {
                widest = &widths[i];
                most = claim;
            }
        }
        if (!widest)
            return;
        --*widest;
    }
}

static void table_print(const struct table *table, size_t width, FILE *out)
{
    size_t widths[MAX_COLUMNS] = {0}, count = strlen(table->columns);
    size_t total = measure(table, widths);
    if (width && total > width)
        narrow(table, widths, total - width);
    for (size_t row = 0; total && row + count <= table->cells.len; row += count) {
        size_t pending = 0;
        for (size_t i = 0; i < count; i++) {
            if (!widths[i])
                continue;
            AUTO_FREE char *cell =
                text_shortened(table->cells.at[row + i], widths[i], table->columns[i] == 'p');
            size_t slack = widths[i] - MIN(text_columns(cell), widths[i]);
            pending += table->columns[i] == 'r' ? slack : 0;
            if (*cell) {
                fprintf(out, "%*s%s", (int)pending, "", cell);
                pending = 0;
            }
            pending += GAP + (table->columns[i] == 'r' ? 0 : slack);
        }
        fputc('\n', out);
    }
}

static void table_print_html(const struct table *table, FILE *out)
{
    size_t widths[MAX_COLUMNS] = {0}, count = strlen(table->columns);
    measure(table, widths);
    fputs("<div class=\"wide\"><table>\n", out);
    for (size_t row = 0; row < table->cells.len / count; row++) {
        if (row < table->links.len && table->links.at[row])
            put_element(out, "<tr tabindex=\"0\" data-frames=\"", table->links.at[row], "\">");
        else
            fputs("<tr>", out);
        for (size_t i = 0; i < count; i++) {
            if (!widths[i])
                continue;
            fprintf(out, "<%s class=\"%c\">", row ? "td" : "th", table->columns[i]);
            put_element(out, "", table->cells.at[row * count + i], row ? "</td>" : "</th>");
        }
        fputs("</tr>\n", out);
    }
    fputs("</table></div>\n", out);
}

void table_print_section(const struct table *table, const char *title, size_t left_out,
                         struct output_style style, FILE *out)
{
    bool has_rows = table->cells.len > strlen(table->columns);
    if (has_rows && style.is_html) {
        AUTO_FREE char *heading = text_copy_n(title, strlen(title) - 2 * ends_with(title, ":\n"));
        if (*heading)
            put_element(out, "<h3>", heading, "</h3>\n");
        table_print_html(table, out);
    } else if (has_rows) {
        fprintf(out, "\n%s", title);
        table_print(table, style.width, out);
    }
    if (left_out)
        fprintf(out, "%s(%s more; --top 0 shows all)%s\n", style.is_html ? "<p>" : "",
                human_count((double)left_out).text, style.is_html ? "</p>" : "");
}

void table_add_name(struct table *table, const char *name, const char *mark)
{
    enum { MAX_NAME = 100 };
    AUTO_FREE char *printable = text_printable(name),
                   *shown = text_shortened(printable, MAX_NAME, false);
    table_add(table, "%s%s", shown, mark);
}
