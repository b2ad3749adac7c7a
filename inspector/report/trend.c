#include "report/trend.h"

#include "output/json_writer.h"
#include "output/summary.h"

enum { PLOT_COLUMNS = 16 };

static void add_plot(struct table *table, const struct trend_site *site)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t count = site->values.len, columns = MIN(count, PLOT_COLUMNS), length = 0;
    int64_t low = site->values.at[0], high = low;
    vec_each (value, &site->values) {
        low = MIN(low, *value);
        high = MAX(high, *value);
    }
    char plot[4 * PLOT_COLUMNS + 1] = "";
    for (size_t i = 0; i < columns; i++) {
        int64_t value = site->values.at[i * (count - 1) / MAX(columns - 1, 1)];
        double height = (double)(value - low) / (double)MAX(high - low, 1);
        length += (size_t)snprintf(plot + length, sizeof plot - length, "%s",
                                   bars[site->pattern == STAYS_FLAT ? 0 : (size_t)(height * 7.49)]);
    }
    table_add(table, "%s", plot);
}

void trend_write_text(const struct trend *trend, const struct report *report, const note_vec *notes,
                      FILE *out)
{
    const struct profile *profile = report->profile;
    CLEANUP(notes_free) note_vec facts = {0};
    notes_copy(&facts, notes);
    double span = *vec_last(&trend->times);
    double unit = !trend->has_clock || span < 120 ? 1 : span < 7200 ? 60 : 3600;
    const char *per = !trend->has_clock ? "snapshot" : unit == 1 ? "s" : unit == 60 ? "min" : "h";
    notes_add(&facts, NOTE_DETAIL, "snapshots: %zu%s%s, from %s to %s", trend->paths.len,
              trend->has_clock ? " over " : "", trend->has_clock ? human_seconds(span).text : "",
              path_base(trend->paths.at[0]), path_base(*vec_last(&trend->paths)));
    notes_add(&facts, NOTE_DETAIL, "total: from %s to %s (%s)",
              profile_amount(profile, (double)trend->totals.at[0]).text,
              profile_amount(profile, (double)*vec_last(&trend->totals)).text,
              profile_type_name(profile));
    facts_print(&facts, report->style, out);

    CLEANUP(table_close) struct table table;
    AUTO_FREE char *headings = text_format("growth|rate|last|plot|%s|file",
                                           summary_group_name(report->profile, report->view));
    table_open(&table, "lrrlnp", headings);
    for (size_t i = 0; i < view_rows(report->view, trend->sites.len); i++) {
        const struct trend_site *site = &trend->sites.at[i];
        table_add(&table, "%s", trend_pattern_name(site->pattern));
        table_add(&table, "%s/%s", summary_change(profile, site->slope * unit).text, per);
        table_add(&table, "%s", profile_amount(profile, (double)*vec_last(&site->values)).text);
        add_plot(&table, site);
        table_add(&table, "%s", site->name);
        summary_add_place(&table, site->file, site->line);
    }
    table_print_section(&table, "", trend->sites.len - view_rows(report->view, trend->sites.len),
                        report->style, out);
}

void trend_write_json(const struct trend *trend, const struct report *report, const note_vec *notes,
                      FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_string(&json, "sample_type", profile_type_name(report->profile));
    json_string(&json, "rate_per", trend->has_clock ? "second" : "snapshot");
    json_notes(&json, notes);
    json_open(&json, "snapshots", '[');
    for (size_t i = 0; i < trend->paths.len; i++) {
        json_open(&json, NULL, '{');
        json_string(&json, "path", trend->paths.at[i]);
        json_number(&json, "time", trend->times.at[i]);
        json_integer(&json, "total", trend->totals.at[i]);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_open(&json, "sites", '[');
    for (size_t i = 0; i < view_rows(report->view, trend->sites.len); i++) {
        const struct trend_site *site = &trend->sites.at[i];
        json_open(&json, NULL, '{');
        json_string(&json, "name", site->name);
        json_string(&json, "growth", trend_pattern_name(site->pattern));
        json_number(&json, "rate", site->slope);
        json_string(&json, "file", site->file);
        json_integer(&json, "line", site->line);
        json_open(&json, "values", '[');
        vec_each (value, &site->values)
            json_integer(&json, NULL, *value);
        json_close(&json, ']');
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}
