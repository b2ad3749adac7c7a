#include "report/info_collect.h"

#include "base/text.h"
#include "heap/unsupported.h"
#include "snapshot/snapshot.h"

static const char *const profiling_names[] = {
    [PROFILING_ON] = "on",
    [PROFILING_NEVER_ACTIVE] = "inactive",
    [PROFILING_OFF] = "off",
    [PROFILING_NOT_BUILT] = "not built",
    [PROFILING_NONE] = "none",
    [PROFILING_NOT_STARTED] = "not started",
    [PROFILING_UNKNOWN_LAYOUT] = "unknown layout",
    [PROFILING_LOST] = "lost",
};

static char *describe_symbols(struct session *session, struct module *module)
{
    struct binary *binary = binary_cache_match(session->binaries, &session->modules, module, NULL);
    if (!binary)
        return text_format("none (%s)",
                           module->problem ? module->problem : "the file was not found");
    AUTO_FREE char *source = binary_describe_symbols(binary);
    return text_format("%s%s", source, module->match == MATCH_PLAUSIBLE ? ", unverified" : "");
}

static void describe_heap(const struct session *session, size_t index,
                          const struct samples *samples, struct info *info)
{
    const struct heap *heap = session->heaps.at[index];
    struct heap_info found = {.allocator = heap->allocator->name,
                              .module = heap_module_path(heap),
                              .profiling = profiling_names[heap->profiling]};
    if (heap->allocator->describe)
        heap->allocator->describe(heap, &found);
    found.version = found.version ? found.version : text_copy("");
    vec_push(&info->heaps, found);

    size_t alike = 0, number = 0;
    for (size_t i = 0; i < session->heaps.len; i++) {
        alike += session->heaps.at[i]->allocator == heap->allocator;
        number = i == index ? alike : number;
    }
    AUTO_FREE char *which = alike > 1 ? text_format(" %zu", number) : text_copy("");
    note_vec *notes = &info->notes;
    notes_add(notes, NOTE_DETAIL, "%s%s: %s%sin %s", found.allocator, which, found.version,
              *found.version ? " " : "", found.module);
    if (found.layout)
        notes_add(notes, NOTE_DETAIL, "layout%s: %s; roots found by %s", which, found.layout,
                  found.roots_by_name ? "name" : "shape");
    if (heap->profiling == PROFILING_ON && samples) {
        notes_add(notes, NOTE_DETAIL,
                  "profiling%s: on%s, at a period of %s; %s records from %s thread%s", which,
                  samples->is_paused ? " but paused" : "",
                  samples->period ? human_bytes((double)samples->period).text : "unknown size",
                  human_count((double)samples->record_count).text,
                  human_count((double)samples->thread_count).text, plural(samples->thread_count));
        notes_copy(notes, &samples->notes);
    } else if (index && heap->allocator->profiler) {
        struct error why;
        heap->allocator->profiler->explain(heap, &why);
        notes_add(notes, NOTE_DETAIL, "profiling%s: %s", which, why.message);
    }
}

void info_collect(struct session *session, struct info *info)
{
    CLEANUP(snapshot_free) struct snapshot snapshot;
    struct snapshot_request request = {.needs = NEED_SAMPLES, .hold = HOLD_NEVER};
    info->has_profile = snapshot_take(session, &request, &snapshot, &info->problem);
    /* glibc has a heap in many a process whose malloc is another allocator's. */
    const struct heap *main_heap = session_profiler_heap(session);
    info->allocator =
        main_heap ? main_heap->allocator->name : unsupported_allocator(&session->scope);
    if (session->heaps.len && !strcmp(info->allocator, "unknown"))
        info->allocator = session->heaps.at[0]->allocator->name;
    session_describe(session, &info->notes);
    notes_add_fact(&info->notes, NOTE_DETAIL, "machine", "%s, with %s pages",
                   machine_name(session->target->machine),
                   human_bytes((double)session->target->page_size).text);
    for (size_t i = 0; i < session->heaps.len; i++) {
        const struct samples *samples = NULL;
        vec_each (part, &snapshot.parts)
            samples = part->heap == session->heaps.at[i] ? part->samples : samples;
        describe_heap(session, i, samples, info);
    }
    unsupported_note_bundled(&session->scope, &session->heaps, &info->notes);
    if (!info->has_profile)
        notes_add_fact(&info->notes, NOTE_DETAIL, "no profile", "%s", info->problem.message);
    vec_each (module, &session->modules.list)
        vec_push(&info->modules,
                 {module->path, module->build_id, describe_symbols(session, module)});
}

void info_of_profile(const struct profile *profile, const char *format, struct info *info)
{
    info->has_profile = true;
    notes_add_fact(
        &info->notes, NOTE_DETAIL, "file", "a %s profile of %s stacks, at a period of %s", format,
        human_count((double)profile->samples.len).text, human_count((double)profile->period).text);
    for (uint32_t i = 0; i < profile->types.len; i++)
        notes_add_fact(&info->notes, NOTE_DETAIL, "total", "%s %s",
                       human_count((double)profile_total(profile, i)).text,
                       profile_text(profile, profile->types.at[i].type));
    notes_copy(&info->notes, &profile->notes);
    vec_each (mapping, &profile->mappings)
        vec_push(&info->modules,
                 {profile_text(profile, mapping->path), profile_text(profile, mapping->build_id),
                  text_copy(mapping->has_lines       ? "functions and lines"
                            : mapping->has_functions ? "functions"
                                                     : "none")});
}
