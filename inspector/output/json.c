#include "output/json.h"

#include "profile/sampling.h"
#include "view/call_paths.h"
#include "view/sites.h"

enum { MAX_PATHS = 3 };

static void write_tally(struct json *json, const char *key, const struct tally *tally,
                        bool is_difference)
{
    json_integer(json, key, tally->value);
    json_integer(json, "objects", tally->objects);
    json_number(json, "samples", tally->samples);
    json_number(json, "noise", round(sampling_noise(tally->variance)));
    if (!is_difference)
        return;
    json_integer(json, "before", tally->before);
    json_integer(json, "after", tally->before + tally->value);
    json_integer(json, "change", tally->value);
    json_bool(json, "within_noise", tally_is_noise(tally));
}

static void write_sites(struct json *json, const struct sites *sites, const struct view *view,
                        bool is_difference)
{
    json_open(json, "sites", '[');
    for (size_t i = 0; i < view_rows(view, sites->list.len); i++) {
        const struct site *site = &sites->list.at[i];
        json_open(json, NULL, '{');
        json_string(json, "name", site->name);
        write_tally(json, "flat", &site->flat, is_difference);
        json_integer(json, "cumulative", site->cumulative);
        if (!is_difference)
            json_number(json, "share",
                        sites->total.value ? (double)site->flat.value / (double)sites->total.value
                                           : 0);
        json_string(json, "file", site->file);
        json_integer(json, "line", site->line);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_paths(struct json *json, const struct names *names, const call_path_vec *paths)
{
    json_open(json, "paths", '[');
    for (size_t i = 0; i < MIN(paths->len, MAX_PATHS); i++) {
        json_open(json, NULL, '{');
        json_integer(json, "value", paths->at[i].value);
        json_open(json, "callers", '[');
        for (uint32_t caller = 0; caller < paths->at[i].count; caller++)
            json_string(json, NULL, names_text(names, paths->at[i].callers[caller]));
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* The rows of the table, which passes over more wrappers than "sites" does. */
static void write_own_sites(struct json *json, const struct report *report)
{
    CLEANUP(sites_close) struct sites sites;
    sites_open(&sites, report->profile, report->view);
    size_t count = 0;
    while (count < view_rows(report->view, sites.list.len) && sites.list.at[count].flat.value)
        count++;
    AUTO_FREE call_path_vec *paths = alloc_zeroed(count, sizeof *paths);
    call_paths_find(&sites, count, paths);
    json_open(json, "own_sites", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_string(json, "name", sites.list.at[i].name);
        json_string(json, "named_caller", sites.list.at[i].named_caller);
        write_tally(json, "flat", &sites.list.at[i].flat, report->profile->is_difference);
        write_paths(json, &sites.names, &paths[i]);
        json_close(json, '}');
        vec_free(&paths[i]);
    }
    json_close(json, ']');
    json_open(json, "wrappers", '[');
    vec_each (name, &sites.wrappers.unusual)
        json_string(json, NULL, *name);
    json_close(json, ']');
}

static void write_stacks(struct json *json, struct names *names, bool is_difference)
{
    CLEANUP(stacks_free) struct stacks stacks;
    stacks_group(&stacks, names, NULL);
    json_open(json, "stacks", '[');
    for (size_t i = 0; i < stacks.tallies.len; i++) {
        struct stack stack = stacks_get(&stacks, i);
        json_open(json, NULL, '{');
        write_tally(json, "value", &stacks.tallies.at[i], is_difference);
        json_open(json, "stack", '[');
        for (size_t frame = 0; frame < stack.len; frame++)
            json_string(json, NULL, names_text(names, stack.at[frame]));
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_profile_keys(struct json *json, const struct report *report)
{
    const struct profile *profile = report->profile;
    const struct value_type *type = &profile->types.at[profile->default_type];
    bool is_difference = profile->is_difference;
    CLEANUP(sites_close) struct sites sites;
    struct view usual = view_with_reach(report->view, REACH_USUAL);
    sites_open(&sites, profile, &usual);

    json_string(json, "process", profile_process(profile));
    json_string(json, "sample_type", profile_text(profile, type->type));
    json_string(json, "unit", profile_text(profile, type->unit));
    json_integer(json, "period", profile->period);
    write_tally(json, "total", &sites.total, is_difference);
    json_open(json, "totals", '{');
    for (uint32_t i = 0; i < profile->types.len; i++)
        json_integer(json, profile_text(profile, profile->types.at[i].type),
                     profile_total(profile, i));
    json_close(json, '}');
    json_notes(json, &profile->notes);
    write_sites(json, &sites, report->view, is_difference);
    if (profile_is_of_allocations(profile) && report->view->by <= BY_LINE)
        write_own_sites(json, report);
    write_stacks(json, &sites.names, is_difference);
}

void json_write(const struct report *report, FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_profile_keys(&json, report);
    json_close(&json, '}');
}
