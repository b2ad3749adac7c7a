#include "heap/jemalloc/explain.h"

#include "base/text.h"
#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/layout/signatures.h"
#include "heap/jemalloc/prof/records.h"

static const struct elf_file *file_of(const struct heap *heap)
{
    const struct module *module = modules_find(heap->scope->modules, heap->module.start);
    return module && module->binary && module->binary->file->has_code ? module->binary->file : NULL;
}

/* A new string: "" where neither the file nor the layout gives it. */
static char *version_of(const struct heap *heap)
{
    const char *release = jemalloc_of(heap)->layout.release;
    char *version = file_of(heap) ? file_jemalloc_version(file_of(heap)) : text_copy("");
    if (*version || !release || !heap->is_proved)
        return version;
    alloc_free(version);
    return text_copy(release);
}

static char *conf_variable(const struct heap *heap)
{
    return file_of(heap) ? file_conf_variable(file_of(heap)) : text_copy("MALLOC_CONF");
}

void explain_profiling(const struct heap *heap, struct error *why)
{
    const char *module = path_base(heap_module_path(heap));
    AUTO_FREE char *variable = conf_variable(heap);
    AUTO_FREE char *version = version_of(heap);
    switch (heap->profiling) {
    case PROFILING_NOT_BUILT:
        error_set(why, ERROR_NO_PROFILER,
                  "the jemalloc in %s was built without the profiler; use one built with "
                  "--enable-prof%s, and run with %s=prof:true",
                  module,
                  file_of(heap) && file_is_rust(file_of(heap))
                      ? " (the crate's \"profiling\" feature)"
                      : "",
                  variable);
        return;
    case PROFILING_OFF:
        error_set(why, ERROR_NO_PROFILER,
                  "profiling is off in the jemalloc of %s%s; restart the program with "
                  "%s=prof:true",
                  module, file_of(heap) ? "" : " (or it was built without the profiler)", variable);
        return;
    case PROFILING_NEVER_ACTIVE:
        if (threads_are_inactive(jemalloc_reader(heap, &heap->scope->target->memory)))
            error_set(why, ERROR_NO_PROFILER,
                      "profiling is on but was never active in any thread, so nothing was sampled; "
                      "have the threads set thread.prof.active, or restart the program with "
                      "%s=prof:true,prof_thread_active_init:true",
                      variable);
        else
            error_set(why, ERROR_NO_PROFILER,
                      "profiling is on but was never active, so nothing was sampled; have the "
                      "program set prof.active, or restart it with "
                      "%s=prof:true,prof_active:true",
                      variable);
        return;
    case PROFILING_NOT_STARTED:
        error_set(why, ERROR_OTHER,
                  "the jemalloc in %s has not allocated anything; check that it really replaces "
                  "malloc, and run with %s=prof:true",
                  module, variable);
        return;
    case PROFILING_UNKNOWN_LAYOUT:
        error_set(why, ERROR_OTHER,
                  "the jemalloc%s%s in %s has an unknown layout, or its tables are overwritten; "
                  "pass its debug file with --debug-dir, since only 5.1.0, 5.2.1, 5.3.0 and 5.3.1 "
                  "can be read without DWARF",
                  *version ? " " : "", version, module);
        return;
    default:
        error_set(why, ERROR_OTHER,
                  "jemalloc's data in %s is overwritten or cannot be read, and no record of its "
                  "profiler was found; try another core",
                  module);
    }
}

void explain_no_census(const struct heap *heap, struct error *why)
{
    AUTO_FREE char *version = version_of(heap);
    error_set(why, ERROR_OTHER,
              "the page map of the jemalloc%s%s in %s is overwritten, all but empty, or not that "
              "of 5.1 to 5.3; pass its debug file with --debug-dir, or try another core",
              *version ? " " : "", version, path_base(heap_module_path(heap)));
}

void explain_jemalloc(const struct heap *heap, struct heap_info *info)
{
    const struct layout *layout = &jemalloc_of(heap)->layout;
    info->version = version_of(heap);
    info->layout_is_from_dwarf = !layout->release;
    info->roots_by_name = jemalloc_of(heap)->roots_by_name;
    if (heap->profiling != PROFILING_UNKNOWN_LAYOUT &&
        (heap->profiling == PROFILING_ON || heap->has_census))
        info->layout = layout->release ? text_format("the known one of %s", layout->release)
                                       : text_copy("from DWARF");
    if (layout->map.root) {
        const struct named_number build[] = {
            {"page", layout_page_size(layout)},
            {"address_bits", layout->map.address_bits},
            {"quantum", layout->classes.size[3] - layout->classes.size[2]},
            {"large_padding", layout->padding == PADDING_PAGE ? layout_page_size(layout) : 0}};
        for (size_t i = 0; heap->has_census && i < COUNT_OF(build); i++)
            vec_push(&info->build, {text_copy(build[i].name), build[i].value});
        vec_push(&info->roots, {text_copy("page_map"), layout->map.root});
    }
    for (enum field field = 0; field < FIELDS; field++)
        if (layout_has(layout, field))
            vec_push(&info->offsets, {layout_field_name(field), layout_offset(layout, field)});
    for (enum root root = 0; root < ROOTS; root++)
        if (layout->root[root])
            vec_push(&info->roots, {text_copy(layout_root_name(root)), layout->root[root]});
}
