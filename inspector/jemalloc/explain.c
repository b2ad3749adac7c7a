#include "jemalloc/explain.h"

#include "base/text.h"
#include "jemalloc/ctl.h"

static const struct elf_file *file_of(const struct jemalloc *jemalloc,
                                      const struct modules *modules)
{
    const struct module *module = modules_find(modules, jemalloc->module.start);
    return module && module->binary && module->binary->file->has_code ? module->binary->file : NULL;
}

const char *explain_module_path(const struct jemalloc *jemalloc, const struct modules *modules)
{
    const struct module *module = modules_find(modules, jemalloc->module.start);
    return module ? module->path : "an unknown module";
}

char *explain_version(const struct jemalloc *jemalloc, const struct modules *modules)
{
    const struct elf_file *file = file_of(jemalloc, modules);
    char *version = file ? file_jemalloc_version(file) : text_copy("");
    if (*version || !jemalloc->layout.release || !jemalloc->is_settled)
        return version;
    free(version);
    return text_copy(jemalloc->layout.release);
}

char *explain_conf_variable(const struct jemalloc *jemalloc, const struct modules *modules)
{
    const struct elf_file *file = file_of(jemalloc, modules);
    return file ? file_conf_variable(file) : text_copy("MALLOC_CONF");
}

static bool defines(struct binary *binary, const char *name)
{
    for (unsigned kind = 0; kind < SYMTAB_KINDS; kind++) {
        struct symtab table = binary_symtab(binary, kind);
        struct symbol symbol;
        for (size_t position = 0; symtab_next(&table, &position, &symbol);)
            if (!strcmp(symbol.name, name))
                return true;
    }
    return false;
}

const char *explain_other_allocator(struct binary_cache *binaries, struct modules *modules)
{
    static const struct {
        const char *name, *file, *symbol, *text;
    } allocators[] = {
        {"tcmalloc", "tcmalloc", "tc_malloc", "TCMALLOC_"},
        {"mimalloc", "mimalloc", "mi_malloc", "mimalloc: "},
        {"musl", "ld-musl", "__malloc_context", "MUSL_LOCPATH"},
        {"glibc", "libc.so.6", "__libc_malloc", "malloc(): "},
        {"glibc", "libc-2.", "__libc_malloc", "malloc(): "},
    };
    for (size_t i = 0; i < COUNT_OF(allocators); i++) {
        vec_each (module, &modules->list) {
            struct binary *main =
                module->is_main ? binary_cache_match(binaries, modules, module, NULL) : NULL;
            if (module->is_main ? main && (defines(main, allocators[i].symbol) ||
                                           constants_have(main->file, allocators[i].text))
                                : strstr(path_base(module->path), allocators[i].file) != NULL)
                return allocators[i].name;
        }
    }
    return "unknown";
}

bool explain_no_jemalloc(struct binary_cache *binaries, struct modules *modules,
                         struct error *error)
{
    return fail_as(error, ERROR_NO_JEMALLOC,
                   "no jemalloc in this process (its allocator is %s); to get a profile next time, "
                   "start it with LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=prof:true, or under "
                   "'heapinspect watch --preload'",
                   explain_other_allocator(binaries, modules));
}

const char *explain_state_name(enum jemalloc_state state)
{
    static const char *const names[] = {
        [JEMALLOC_PROFILING] = "on",
        [JEMALLOC_NEVER_ACTIVE] = "inactive",
        [JEMALLOC_PROFILING_OFF] = "off",
        [JEMALLOC_NO_PROFILER] = "not built",
        [JEMALLOC_NOT_STARTED] = "not started",
        [JEMALLOC_UNKNOWN_LAYOUT] = "unknown layout",
        [JEMALLOC_ROOTS_LOST] = "lost",
    };
    return names[state];
}

#define SEE_ARENAS "; meanwhile 'heapinspect arenas' shows where the memory sits"

bool explain_state(const struct jemalloc *jemalloc, const struct modules *modules,
                   struct error *error)
{
    const char *module = path_base(explain_module_path(jemalloc, modules));
    AUTO_FREE char *variable = explain_conf_variable(jemalloc, modules);
    AUTO_FREE char *version = explain_version(jemalloc, modules);
    switch (jemalloc->state) {
    case JEMALLOC_NO_PROFILER:
        return fail_as(error, ERROR_NO_PROFILER,
                       "the jemalloc in %s was built without the profiler; use one built with "
                       "--enable-prof (in Rust, the \"profiling\" feature), and run with "
                       "%s=prof:true" SEE_ARENAS,
                       module, variable);
    case JEMALLOC_PROFILING_OFF:
        return fail_as(error, ERROR_NO_PROFILER,
                       "profiling is off in the jemalloc of %s%s; restart the program with "
                       "%s=prof:true" SEE_ARENAS,
                       module,
                       file_of(jemalloc, modules) ? "" : " (or it was built without the profiler)",
                       variable);
    case JEMALLOC_NEVER_ACTIVE:
        return fail_as(error, ERROR_NO_PROFILER,
                       "profiling is on but was never active, so nothing was sampled; have the "
                       "program set prof.active, or restart it with "
                       "%s=prof:true,prof_active:true" SEE_ARENAS,
                       variable);
    case JEMALLOC_NOT_STARTED:
        return fail(error,
                    "the jemalloc in %s has not allocated anything; check that it really replaces "
                    "malloc, and run with %s=prof:true",
                    module, variable);
    case JEMALLOC_UNKNOWN_LAYOUT:
        return fail(
            error,
            "the jemalloc%s%s in %s has an unknown layout, or its tables are overwritten; "
            "pass its debug file with --debug-dir, since only 5.1.0, 5.2.1, 5.3.0 and 5.3.1 "
            "can be read without DWARF",
            *version ? " " : "", version, module);
    default:
        return fail(error,
                    "the profiler's tables in %s are overwritten or cannot be read, and no record "
                    "of them was found; 'heapinspect arenas' may still work",
                    module);
    }
}
