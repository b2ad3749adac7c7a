#include "report/trend.h"

#include "output/summary.h"

enum { PLOT_COLUMNS = 16 };

/* Draws evenly spread values of the site as bars, from its lowest value to its highest. */
static struct value plot_of(const struct trend_site *site)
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
    return value_text(plot);
}

static struct value values_of(const struct trend_site *site)
{
    struct value list = value_list();
    vec_each (value, &site->values)
        value_append(&list, value_integer(*value));
    return list;
}

/* The unit of time in which people see a rate. Scripts get it per second, or per snapshot. */
struct rate_unit {
    double seconds;
    const char *name;
};

/* Chooses the largest unit that fits into the series at least twice. */
static struct rate_unit choose_rate_unit(const struct trend *trend)
{
    static const struct rate_unit units[] = {{1, "s"}, {60, "min"}, {3600, "h"}};
    if (!trend->has_clock)
        return (struct rate_unit){1, "snapshot"};
    size_t chosen = 0;
    while (chosen + 1 < COUNT_OF(units) &&
           *vec_last(&trend->times) >= 2 * units[chosen + 1].seconds)
        chosen++;
    return units[chosen];
}

static void add_snapshots(struct document *document, const struct trend *trend,
                          const struct profile *last)
{
    document_add_fact(document, "snapshots", "%zu%s%s, from %s to %s", trend->paths.len,
                      trend->has_clock ? " over " : "",
                      trend->has_clock ? human_seconds(*vec_last(&trend->times)).text : "",
                      path_base(trend->paths.at[0]), path_base(*vec_last(&trend->paths)));
    document_add_fact(document, "total", "from %s to %s (%s)",
                      profile_amount(last, (double)trend->totals.at[0]).text,
                      profile_amount(last, (double)*vec_last(&trend->totals)).text,
                      profile_type_name(last));
    struct document_table *table = document_add_table(document, "snapshots", NULL);
    for (size_t i = 0; i < trend->paths.len; i++) {
        struct document *row = table_add_row(table);
        document_add(row, "path", NULL, value_path(trend->paths.at[i]));
        document_add(row, "time", NULL, value_seconds(trend->times.at[i]));
        document_add(row, "total", NULL, value_integer(trend->totals.at[i]));
    }
}

static void add_sites(struct document *document, const struct trend *trend,
                      const struct profile *last, const struct view *view)
{
    struct rate_unit unit = choose_rate_unit(trend);
    struct document_table *table = document_add_table(document, "sites", "");
    size_t rows = table_limit(table, trend->sites.len, view->top);
    for (size_t i = 0; i < rows; i++) {
        const struct trend_site *site = &trend->sites.at[i];
        struct document *row = table_add_row(table);
        document_add(row, "growth", "growth", value_text(trend_pattern_name(site->pattern)));
        document_add(row, "rate", "rate",
                     value_shown_as(value_number(site->slope), "%s/%s",
                                    summary_change(last, site->slope * unit.seconds).text,
                                    unit.name));
        document_add(row, NULL, "last", summary_amount(last, *vec_last(&site->values)));
        document_add(row, "values", NULL, values_of(site));
        document_add(row, NULL, "plot", plot_of(site));
        document_add(row, "name", summary_group_name(last, view), value_name(site->name));
        document_add(row, "file", "file", value_source_line(site->file, site->line));
        document_add(row, "line", NULL, value_integer(site->line));
    }
}

void trend_document(struct document *document, const struct trend *trend,
                    const struct profile *last, const note_vec *notes, const struct view *view)
{
    document_add(document, "sample_type", NULL, value_text(profile_type_name(last)));
    document_add(document, "rate_per", NULL, value_text(trend->has_clock ? "second" : "snapshot"));
    document_add_notes(document, notes);
    document_add_facts(document, notes);
    add_snapshots(document, trend, last);
    add_sites(document, trend, last, view);
}
