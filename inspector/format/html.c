#include "format/escape.h"
#include "format/flame.h"
#include "format/summary.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'; script-src 'unsafe-inline'\">\n"
    "<style>body{font:14px/1.45 system-ui,sans-serif;color:#1c1c1c;background:#fff;margin:16px "
    "auto;max-width:1400px;padding:0 16px}"
    "h1{font-size:20px;margin:0 0 6px}h2{font-size:16px;margin:14px 0 4px}"
    "ul{list-style:none;margin:0 0 "
    "8px;padding:0}.warning{color:#7a2400;background:#fff3e0;padding:3px 8px;margin-top:3px}"
    "#graph{max-height:min(75vh,640px);overflow-y:auto;border:1px solid "
    "#ddd}#flame{display:block;width:100%}"
    "table{border-collapse:collapse;width:100%}td,th{padding:2px "
    "10px;text-align:left;border-bottom:1px solid #eee}"
    ".r{text-align:right;white-space:nowrap;width:1%}td.n,td.p{font-family:monospace;overflow-wrap:"
    "anywhere}td.p{color:#555}"
    "</style>\n";

static void put_element(FILE *out, const char *start, const char *text, const char *end)
{
    fputs(start, out);
    put_markup(out, text);
    fputs(end, out);
}

static void put_section(FILE *out, const char *title, struct table *table, size_t left_out)
{
    if (table->cells.len > strlen(table->columns)) {
        put_element(out, "<h2>", title, "</h2>\n");
        table_print_html(table, out);
    }
    if (left_out)
        fprintf(out, "<p>%s more; --top 0 shows all.</p>\n", human_count((double)left_out).text);
    table_close(table);
}

void html_write(const struct report *report, FILE *out)
{
    CLEANUP(sites_close) struct sites sites;
    CLEANUP(notes_free) note_vec facts = {0};
    AUTO_FREE char *title = summary_title(report->profile);
    sites_open(&sites, report->profile, report->view);
    summary_facts(report->profile, &sites.total, &facts);

    fputs(head, out);
    put_element(out, "<title>", title, "</title></head>\n");
    put_element(out, "<body><h1>", title, "</h1>\n<ul>\n");
    vec_each (note, &facts)
        if (note->level == LEVEL_FACT)
            put_element(out, "<li>", note->text, "</li>\n");
    vec_each (note, &facts) {
        if (note->level != LEVEL_FACT) {
            fprintf(out, "<li class=\"warning\">%s", note_prefix(note->level));
            put_element(out, "", note->text, "</li>\n");
        }
    }
    fputs("</ul>\n<div id=\"graph\">\n", out);
    flame_write(report, false, out);
    fputs("</div>\n", out);

    struct table table;
    if (report->profile->is_difference) {
        put_section(out, "Grew", &table, summary_changes(&table, &sites, report->view, 1));
        put_section(out, "Shrank", &table, summary_changes(&table, &sites, report->view, -1));
    } else {
        put_section(out, "Top sites", &table, summary_top_sites(&table, &sites, report->view));
    }
    fputs("</body></html>\n", out);
}
