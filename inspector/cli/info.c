#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/output.h"
#include "format/json_writer.h"
#include "format/table.h"
#include "jemalloc/explain.h"

struct module_row {
    const char *path, *build_id;
    char *symbols;
};

struct findings {
    note_vec notes;
    VEC(struct module_row) modules;
    struct capture capture;
    const char *allocator;
    bool has_profile;
    struct error problem;
};

static void findings_free(struct findings *findings)
{
    notes_free(&findings->notes);
    vec_each (row, &findings->modules)
        free(row->symbols);
    vec_free(&findings->modules);
    capture_free(&findings->capture);
}

static char *describe_symbols(struct session *session, struct module *module)
{
    struct binary *binary = binary_cache_match(session->binaries, &session->modules, module, NULL);
    if (!binary)
        return text_format("none (%s)",
                           module->problem ? module->problem : "the file was not found");
    AUTO_FREE char *source = binary_describe_symbols(binary);
    return text_format("%s%s", source, module->match == MATCH_PLAUSIBLE ? ", unverified" : "");
}

static void describe_jemalloc(const struct session *session, size_t index,
                              struct findings *findings)
{
    const struct jemalloc *jemalloc = &session->jemallocs.at[index];
    const struct snapshot *snapshot =
        index < findings->capture.snapshots.len ? &findings->capture.snapshots.at[index] : NULL;
    AUTO_FREE char *version = explain_version(jemalloc, &session->modules);
    AUTO_FREE char *which =
        session->jemallocs.len > 1 ? text_format(" %zu", index + 1) : text_copy("");
    note_vec *notes = &findings->notes;
    struct error why;
    notes_add(notes, NOTE_FACT, "jemalloc%s: %s%sin %s", which, version, *version ? " " : "",
              explain_module_path(jemalloc, &session->modules));
    if (jemalloc->state != JEMALLOC_UNKNOWN_LAYOUT &&
        (jemalloc->state == JEMALLOC_PROFILING || jemalloc->layout.page_map))
        notes_add(notes, NOTE_FACT, "layout%s: %s%s; roots found by %s", which,
                  jemalloc->layout.release ? "the known one of " : "from DWARF",
                  jemalloc->layout.release ? jemalloc->layout.release : "",
                  jemalloc->roots_by_name ? "name" : "shape");
    if (jemalloc->state != JEMALLOC_PROFILING || !snapshot) {
        if (index && !explain_state(jemalloc, &session->modules, &why))
            notes_add(notes, NOTE_FACT, "profiling%s: %s", which, why.message);
        return;
    }
    notes_add(notes, NOTE_FACT, "profiling%s: on%s, at a period of %s; %s records from %s thread%s",
              which,
              jemalloc_flag(jemalloc, &session->target->memory, ROOT_PROF_ACTIVE) == FLAG_CLEAR
                  ? " but paused"
                  : "",
              snapshot->period ? human_bytes((double)snapshot->period).text : "unknown size",
              human_count((double)snapshot->records.len).text,
              human_count((double)snapshot->threads.len).text, plural(snapshot->threads.len));
    notes_copy(notes, &snapshot->notes);
}

static void examine_target(struct session *session, struct findings *findings)
{
    session->options.no_stop = true;
    findings->has_profile =
        capture_take(session, WANT_PROFILER, &findings->capture, &findings->problem);
    findings->allocator = session->jemallocs.len
                              ? "jemalloc"
                              : explain_other_allocator(session->binaries, &session->modules);
    session_describe(session, &findings->notes);
    notes_add(&findings->notes, NOTE_FACT, "machine: %s, with %s pages",
              machine_name(session->target->machine),
              human_bytes((double)session->target->page_size).text);
    for (size_t i = 0; i < session->jemallocs.len; i++)
        describe_jemalloc(session, i, findings);
    if (!findings->has_profile)
        notes_add(&findings->notes, NOTE_FACT, "no profile: %s", findings->problem.message);
    vec_each (module, &session->modules.list)
        vec_push(&findings->modules,
                 {module->path, module->build_id, describe_symbols(session, module)});
}

static void examine_profile(const struct input *input, struct findings *findings)
{
    const struct profile *profile = &input->profile;
    findings->has_profile = true;
    notes_add(&findings->notes, NOTE_FACT, "file: a %s profile of %s stacks, at a period of %s",
              input->is_heap_file ? "heap_v2" : "pprof",
              human_count((double)profile->samples.len).text,
              human_count((double)profile->period).text);
    for (uint32_t i = 0; i < profile->types.len; i++)
        notes_add(&findings->notes, NOTE_FACT, "total: %s %s",
                  human_count((double)profile_total(profile, i)).text,
                  profile_text(profile, profile->types.at[i].type));
    notes_copy(&findings->notes, &profile->notes);
    vec_each (mapping, &profile->mappings)
        vec_push(&findings->modules,
                 {profile_text(profile, mapping->path), profile_text(profile, mapping->build_id),
                  text_copy(mapping->has_lines       ? "functions and lines"
                            : mapping->has_functions ? "functions"
                                                     : "none")});
}

static void write_layout(struct json *json, const struct layout *layout)
{
    json_open(json, "offsets", '{');
    for (enum field field = 0; field < FIELDS; field++) {
        AUTO_FREE char *name = layout_field_name(field);
        if (layout_has(layout, field))
            json_integer(json, name, layout->at[field]);
    }
    json_close(json, '}');
    json_open(json, "roots", '{');
    for (enum root root = 0; root < ROOTS; root++)
        if (layout->root[root])
            json_address(json, layout_root_name(root), layout->root[root]);
    json_close(json, '}');
}

static void write_json(const struct session *session, const struct findings *findings,
                       bool show_layout, FILE *out)
{
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_string(&json, "allocator", findings->allocator);
    json_bool(&json, "has_profile", findings->has_profile);
    json_string(&json, "problem", findings->has_profile ? NULL : findings->problem.message);
    json_notes(&json, &findings->notes);
    json_open(&json, "jemallocs", '[');
    vec_each (jemalloc, &session->jemallocs) {
        AUTO_FREE char *version = explain_version(jemalloc, &session->modules);
        json_open(&json, NULL, '{');
        json_string(&json, "module", explain_module_path(jemalloc, &session->modules));
        json_string(&json, "version", *version ? version : NULL);
        json_string(&json, "profiling", explain_state_name(jemalloc->state));
        json_string(&json, "layout", jemalloc->layout.release ? "known" : "dwarf");
        json_string(&json, "roots_by", jemalloc->roots_by_name ? "name" : "shape");
        if (show_layout)
            write_layout(&json, &jemalloc->layout);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_open(&json, "modules", '[');
    vec_each (row, &findings->modules) {
        json_open(&json, NULL, '{');
        json_string(&json, "path", row->path);
        json_string(&json, "build_id", *row->build_id ? row->build_id : NULL);
        json_string(&json, "symbols", row->symbols);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static void write_text(const struct session *session, const struct findings *findings,
                       bool show_layout, const struct output *output)
{
    facts_print(&findings->notes, output->width, output->stream);
    vec_each (row, &findings->modules) {
        CLEANUP(notes_free) note_vec lines = {0};
        notes_add(&lines, NOTE_FACT, "module: %s", row->path);
        notes_add(&lines, NOTE_FACT, "build id: %s", *row->build_id ? row->build_id : "none");
        notes_add(&lines, NOTE_FACT, "symbols: %s", row->symbols);
        fputc('\n', output->stream);
        facts_print(&lines, output->width, output->stream);
    }
    vec_each (jemalloc, &session->jemallocs) {
        struct json json = {.out = output->stream};
        if (!show_layout)
            break;
        fputc('\n', output->stream);
        json_open(&json, NULL, '{');
        write_layout(&json, &jemalloc->layout);
        json_close(&json, '}');
    }
}

enum status command_info(const struct options *options, struct binary_cache *binaries)
{
    CLEANUP(output_close) struct output output;
    enum status status = output_open(&output, options, true);
    if (status)
        return status;
    CLEANUP(input_close) struct input input;
    CLEANUP(findings_free) struct findings findings = {0};
    if (!input_open(&input, options_input(options), options, binaries, &findings.problem))
        return report_failure(&findings.problem);
    if (input.is_target)
        examine_target(&input.session, &findings);
    else
        examine_profile(&input, &findings);
    if (output_is(&output, "json"))
        write_json(&input.session, &findings, options->show_layout, output.stream);
    else
        write_text(&input.session, &findings, options->show_layout, &output);
    return output_finish(&output, &findings.notes);
}
