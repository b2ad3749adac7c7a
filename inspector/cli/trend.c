#include "analysis/trend.h"

#include "analysis/census.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "cli/timeline.h"
#include "format/json_writer.h"
#include "format/summary.h"

enum { FEWEST_SNAPSHOTS = 2, PLOT_COLUMNS = 16 };

struct study {
    const struct options *options;
    struct trend trend;
    name_vec paths;
    VEC(double) times;
    bool has_clock; /* otherwise the times just count the snapshots */
    bool uses_file_times;
    struct profile last; /* which gives the type and its unit */
    note_vec notes;
};

static void study_free(struct study *study)
{
    trend_free(&study->trend);
    vec_free(&study->paths);
    vec_free(&study->times);
    profile_free(&study->last);
    notes_free(&study->notes);
}

static const char *type_name(const struct profile *profile)
{
    return profile_text(profile, profile->types.at[profile->default_type].type);
}

static bool add_snapshot(struct study *study, const struct moment *moment,
                         struct binary_cache *binaries, struct error *error)
{
    CLEANUP(profile_free) struct profile profile;
    struct view view = study->options->view;
    if (!view.sample_type && study->paths.len)
        view.sample_type = type_name(&study->last);
    if (!input_profile(moment->path, study->options, binaries, &profile, error))
        return false;
    if (!view_apply(&view, &profile, error))
        return fail_in(error, moment->path);
    if (profile_is_comparison(&profile) ||
        (study->paths.len &&
         !profile_fact(&profile, FACT_CENSUS) != !profile_fact(&study->last, FACT_CENSUS)))
        return fail(error, "%s is not a snapshot of the same kind as the others; leave it out",
                    moment->path);
    /* Memory that is missing from one snapshot would look like a fall. */
    bool is_partial = notes_have(&profile.notes, NOTE_PARTIAL);
    vec_each (note, &profile.notes) {
        if (note->kind == NOTE_PARTIAL)
            notes_add(&study->notes, NOTE_PARTIAL, "%s is left out: %s", moment->path, note->text);
        else if (note->kind == NOTE_SYMBOLS && !is_partial &&
                 !strstr(note->text, "has no symbol for"))
            notes_add(&study->notes, NOTE_SYMBOLS, "%s", note->text);
    }
    if (is_partial)
        return true;
    trend_add(&study->trend, &profile, &view);
    vec_push(&study->paths, moment->path);
    vec_push(&study->times,
             (double)(profile.time_nanos ? profile.time_nanos : moment->modified) / 1e9);
    study->uses_file_times |= !profile.time_nanos;
    struct profile older = study->last;
    study->last = profile;
    profile = older;
    return true;
}

/* Files that were copied together have times that say nothing. */
static void settle_times(struct study *study)
{
    double first = study->times.at[0];
    study->has_clock = *vec_last(&study->times) - first >= (study->uses_file_times ? 1 : 1e-3);
    for (size_t i = 1; i < study->times.len; i++)
        study->has_clock &= study->times.at[i] >= study->times.at[i - 1];
    for (size_t i = 0; i < study->times.len; i++)
        study->times.at[i] = study->has_clock ? study->times.at[i] - first : (double)i;
}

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

static size_t rows_shown(const struct study *study)
{
    return view_rows(&study->options->view, study->trend.sites.len);
}

static void write_text(struct study *study, const struct output *output)
{
    const struct profile *profile = &study->last;
    double span = *vec_last(&study->times);
    double unit = !study->has_clock || span < 120 ? 1 : span < 7200 ? 60 : 3600;
    const char *per = !study->has_clock ? "snapshot" : unit == 1 ? "s" : unit == 60 ? "min" : "h";
    notes_add(&study->notes, NOTE_FACT, "snapshots: %zu%s%s, from %s to %s", study->paths.len,
              study->has_clock ? " over " : "", study->has_clock ? human_seconds(span).text : "",
              path_base(study->paths.at[0]), path_base(*vec_last(&study->paths)));
    notes_add(&study->notes, NOTE_FACT, "total: from %s to %s (%s)",
              summary_value(profile, (double)study->trend.totals.at[0]).text,
              summary_value(profile, (double)*vec_last(&study->trend.totals)).text,
              type_name(profile));
    facts_print(&study->notes, output->width, output->stream);

    CLEANUP(table_close) struct table table;
    AUTO_FREE char *headings =
        text_format("growth|rate|last|plot|%s|file", summary_group_name(&study->options->view));
    table_open(&table, "lrrlnp", headings);
    for (size_t i = 0; i < rows_shown(study); i++) {
        const struct trend_site *site = &study->trend.sites.at[i];
        table_add(&table, "%s", trend_pattern_name(site->pattern));
        table_add(&table, "%s/%s", summary_change(profile, site->slope * unit).text, per);
        table_add(&table, "%s", summary_value(profile, (double)*vec_last(&site->values)).text);
        add_plot(&table, site);
        table_add(&table, "%s", site->name);
        summary_add_place(&table, site->file, site->line);
    }
    table_print_section(&table, "", study->trend.sites.len - rows_shown(study), output->width,
                        output->stream);
}

static void write_json(const struct study *study, FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_string(&json, "sample_type", type_name(&study->last));
    json_string(&json, "rate_per", study->has_clock ? "second" : "snapshot");
    json_notes(&json, &study->notes);
    json_open(&json, "snapshots", '[');
    for (size_t i = 0; i < study->paths.len; i++) {
        json_open(&json, NULL, '{');
        json_string(&json, "path", study->paths.at[i]);
        json_number(&json, "time", study->times.at[i]);
        json_integer(&json, "total", study->trend.totals.at[i]);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_open(&json, "sites", '[');
    for (size_t i = 0; i < rows_shown(study); i++) {
        const struct trend_site *site = &study->trend.sites.at[i];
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

static bool read_all(struct study *study, const moment_vec *moments, struct binary_cache *binaries,
                     struct error *error)
{
    vec_each (moment, moments) {
        if (add_snapshot(study, moment, binaries, error))
            continue;
        if (moment->was_named)
            return false;
        notes_add(&study->notes, NOTE_WARNING, "passed over %s", error->message);
    }
    if (study->paths.len >= FEWEST_SNAPSHOTS)
        return true;
    report_warnings(&study->notes);
    return fail(error,
                "a trend needs at least two whole snapshots, and there %s; take more with "
                "'heapinspect watch' or "
                "jemalloc's lg_prof_interval",
                study->paths.len ? "is one" : "are none");
}

enum status command_trend(const struct options *options, struct binary_cache *binaries)
{
    if (!options->inputs.len)
        return usage_error(options->command, "give a folder of snapshots, or the files");
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, true);
    if (status)
        return status;
    CLEANUP(timeline_free) moment_vec moments = {0};
    CLEANUP(study_free) struct study study = {.options = options};
    struct error error;
    if (!timeline_list(&options->inputs, &moments, &study.notes, &error) ||
        !read_all(&study, &moments, binaries, &error))
        return report_failure(&error);
    settle_times(&study);
    trend_rank(&study.trend, study.times.at);
    if (output_is(&output, "json"))
        write_json(&study, output.stream);
    else
        write_text(&study, &output);
    return output_finish(&output, &study.notes);
}
