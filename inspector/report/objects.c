#include "report/objects.h"

#include <math.h>

#include "output/json_writer.h"
#include "output/summary.h"
#include "report/address.h"

enum { CALLERS_SHOWN = 4 };

static const struct sample *sample_of(const struct ages *ages, const struct aged_object *aged)
{
    return &ages->profile->samples.at[aged->object.record];
}

static void add_age(struct table *table, double age)
{
    table_add(table, "%s", isnan(age) ? "" : human_seconds(age).text);
}

static void print_stack(struct ages *ages, const struct aged_object *aged,
                        struct output_style style, FILE *out)
{
    const struct profile *profile = ages->profile;
    const struct sample *sample = sample_of(ages, aged);
    CLEANUP(table_close) struct table table;
    table_open(&table, "np", "function|file");
    for (uint32_t i = 0; i < sample->depth; i++) {
        uint32_t index = profile_stack(profile, sample)[i];
        const struct location *location = &profile->locations.at[index];
        for (uint32_t line = 0; line < MAX(location->line_count, 1); line++) {
            table_add(&table, "%s", names_text(&ages->names, names_at(&ages->names, index, line)));
            summary_add_line(&table, profile, location, line);
        }
    }
    table_print_section(&table, "Allocated by:\n", 0, style, out);
}

static void print_sites(const struct ages *ages, const struct view *view, struct output_style style,
                        FILE *out)
{
    CLEANUP(table_close) struct table table;
    size_t rows = view_rows(view, ages->sites.len);
    table_open(&table, "rrrrrrln", "samples|objects|bytes|youngest|median|oldest||site");
    for (size_t i = 0; i < rows; i++) {
        const struct site_ages *site = &ages->sites.at[i];
        table_add(&table, "%s", human_count((double)site->objects).text);
        table_add(&table, "%s", human_count(site->estimate.objects).text);
        table_add(&table, "%s", human_bytes(site->estimate.bytes).text);
        add_age(&table, site->youngest);
        add_age(&table, site->median);
        add_age(&table, site->oldest);
        table_add(&table, "%s", site->is_suspect ? "leak suspect" : "");
        table_add(&table, "%s", names_text(&ages->names, site->name));
    }
    table_print_section(&table, "Age by site; objects and bytes are estimated from the samples:\n",
                        ages->sites.len - rows, style, out);
}

static void print_objects(struct ages *ages, const struct view *view, struct output_style style,
                          FILE *out)
{
    CLEANUP(table_close) struct table table;
    AUTO_VEC u32_vec stack = {0};
    size_t rows = view_rows(view, ages->objects.len);
    table_open(&table, "lrrrnn", "address|size|requested|age|thread|stack, innermost first");
    for (size_t i = 0; i < rows; i++) {
        const struct aged_object *aged = &ages->objects.at[i];
        names_of_stack(&ages->names, sample_of(ages, aged),
                       wrappers_skip(&ages->wrappers, sample_of(ages, aged)), &stack);
        AUTO_FREE char *callers =
            names_join(&ages->names, (struct stack){stack.at, stack.len}, CALLERS_SHOWN);
        table_add(&table, "0x%llx", (unsigned long long)aged->object.address);
        table_add(&table, "%s", human_count((double)aged->object.usable).text);
        table_add(&table, "%s",
                  aged->object.requested ? human_count((double)aged->object.requested).text : "");
        add_age(&table, aged->age);
        table_add(&table, "%s", aged->thread ? aged->thread : "");
        table_add(&table, "%s", callers);
    }
    table_print_section(&table, "Objects, largest first:\n", ages->objects.len - rows, style, out);
}

void objects_write_text(struct ages *ages, const struct address_answer *answer,
                        const struct view *view, struct output_style style, FILE *out)
{
    if (answer) {
        AUTO_FREE char *text = address_describe(answer, ages->objects.len);
        paragraph_print(text, 0, style, out);
    } else {
        facts_print(&ages->profile->notes, style, out);
        print_sites(ages, view, style, out);
    }
    print_objects(ages, view, style, out);
    if (answer && ages->objects.len)
        print_stack(ages, ages->objects.at, style, out);
}

static void write_object(struct json *json, struct ages *ages, const struct aged_object *aged,
                         u32_vec *stack)
{
    const struct label *uid =
        profile_find_label(ages->profile, sample_of(ages, aged), LABEL_THREAD_UID);
    json_open(json, NULL, '{');
    json_address(json, "address", aged->object.address);
    json_integer(json, "size", (int64_t)aged->object.usable);
    json_number(json, "requested_size",
                aged->object.requested ? (double)aged->object.requested : NAN);
    json_number(json, "age_seconds", aged->age);
    json_string(json, "thread", aged->thread);
    json_integer(json, "thread_uid", uid ? uid->number : 0);
    json_string(json, "site", names_text(&ages->names, aged->site));
    json_open(json, "stack", '[');
    names_of_stack(&ages->names, sample_of(ages, aged), (struct stack_start){0}, stack);
    vec_each (id, stack)
        json_string(json, NULL, names_text(&ages->names, *id));
    json_close(json, ']');
    json_close(json, '}');
}

void objects_write_json(struct ages *ages, const struct address_answer *answer,
                        const struct view *view, FILE *out)
{
    struct json json = {.out = out};
    AUTO_VEC u32_vec stack = {0};
    json_open(&json, NULL, '{');
    json_integer(&json, "period", ages->profile->period);
    json_notes(&json, &ages->profile->notes);
    if (answer)
        address_write_json(&json, answer, ages->objects.len);
    json_open(&json, "sites", '[');
    for (size_t i = 0; i < view_rows(view, ages->sites.len); i++) {
        const struct site_ages *site = &ages->sites.at[i];
        json_open(&json, NULL, '{');
        json_string(&json, "name", names_text(&ages->names, site->name));
        json_integer(&json, "objects", (int64_t)site->objects);
        json_integer(&json, "bytes", (int64_t)site->bytes);
        json_integer(&json, "estimated_objects", llround(site->estimate.objects));
        json_integer(&json, "estimated_bytes", llround(site->estimate.bytes));
        json_number(&json, "youngest_seconds", site->youngest);
        json_number(&json, "median_seconds", site->median);
        json_number(&json, "oldest_seconds", site->oldest);
        json_bool(&json, "leak_suspect", site->is_suspect);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_open(&json, "objects", '[');
    for (size_t i = 0; i < view_rows(view, ages->objects.len); i++)
        write_object(&json, ages, &ages->objects.at[i], &stack);
    json_close(&json, ']');
    json_close(&json, '}');
}
