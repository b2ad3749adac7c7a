#include "unwind/files/binary_cache.h"

#include "base/text.h"
#include "unwind/files/fit.h"

struct search {
    struct binary_cache *binaries;
    const struct modules *modules;
    struct module *module;
    const u64_vec *returns;
    bool wants_code; /* skip debug files for now: they cannot be checked well */
};

bool binary_cache_open(struct binary_cache *binaries, const struct locate_options *options,
                       struct error *error)
{
    *binaries = (struct binary_cache){0};
    return locator_open(&binaries->locator, options, error);
}

void binary_cache_close(struct binary_cache *binaries)
{
    vec_each (binary, &binaries->list)
        binary_close(binary);
    vec_free(&binaries->list);
    locator_close(&binaries->locator);
}

void binary_cache_rest(struct binary_cache *binaries)
{
    vec_each (binary, &binaries->list)
        binary_rest(*binary);
    alloc_trim();
}

void binary_cache_mark(const struct modules *modules)
{
    vec_each (module, &modules->list)
        if (module->binary)
            module->binary->is_wanted = true;
}

void binary_cache_sweep(struct binary_cache *binaries)
{
    size_t kept = 0;
    vec_each (binary, &binaries->list) {
        if (!(*binary)->is_wanted) {
            binary_close(binary);
            continue;
        }
        (*binary)->is_wanted = false;
        binaries->list.at[kept++] = *binary;
    }
    binaries->list.len = kept;
}

void binary_cache_go_online(struct binary_cache *binaries, struct modules *modules)
{
    binaries->locator.is_offline = false;
    vec_each (binary, &binaries->list)
        (*binary)->searched &= (*binary)->debug || (*binary)->embedded;
    vec_each (module, &modules->list)
        module->match = module->binary ? module->match : MATCH_UNTRIED;
}

static bool take_if_fits(struct search *search, const struct elf_file *file)
{
    struct module *module = search->module;
    struct fit fit = fit_check(search->modules, module, file, search->returns);
    module->match = fit.match;
    if (fit.match == MATCH_NONE) {
        if (!module->problem)
            module->problem = text_format("%s is not used: %s", file->path, fit.reason);
        return false;
    }
    module->bias = fit.bias;
    if (!module->has_header && !module->is_second_view && file->has_code &&
        search->modules->memory) {
        module->has_header = true;
        module->header = file->header;
        module->range.end = MAX(module->range.end, fit.bias + file->header.extent.end);
    }
    return true;
}

static bool try_file(struct search *search, struct elf_file *file)
{
    if (!file || (search->wants_code && !file->has_code) || !take_if_fits(search, file)) {
        elf_file_close(&file);
        return false;
    }
    struct module *module = search->module;
    module->binary = binary_open(&search->binaries->locator, file, module->path);
    vec_push(&search->binaries->list, module->binary);
    return true;
}

static bool try_open_binaries(struct search *search)
{
    struct module *module = search->module;
    vec_each (binary, &search->binaries->list) {
        const struct elf_file *file = (*binary)->file;
        if ((module->build_id[0] ? !strcmp(module->build_id, file->header.build_id)
                                 : !strcmp(module->path, (*binary)->path)) &&
            take_if_fits(search, file)) {
            module->binary = *binary;
            return true;
        }
    }
    return false;
}

/* Tries /proc/PID/map_files and /proc/PID/exe, the only ways to a file that was deleted or
 * replaced. */
static bool try_proc_links(struct search *search)
{
    const struct module *module = search->module;
    int pid = search->modules->live_pid;
    struct range first = module->mappings->range;
    AUTO_FREE char *mapped =
        text_format("/proc/%d/map_files/%llx-%llx", pid, (unsigned long long)first.start,
                    (unsigned long long)first.end);
    AUTO_FREE char *exe = text_format("/proc/%d/exe", pid);
    struct elf_file *file = locate_here(&search->binaries->locator, mapped);
    if (!file && module->is_main)
        file = locate_here(&search->binaries->locator, exe);
    if (file) {
        alloc_free(file->path);
        file->path = text_copy(module->path);
    }
    return try_file(search, file);
}

static bool try_by_name(struct search *search,
                        char *(*locate)(struct locator *, const char *, size_t *),
                        const char *ending)
{
    AUTO_FREE char *name = text_format("%s%s", path_base(search->module->path), ending);
    struct locator *locator = &search->binaries->locator;
    for (size_t position = 0;;) {
        AUTO_FREE char *path = locate(locator, name, &position);
        if (!path)
            return false;
        if (try_file(search, locate_here(locator, path)))
            return true;
    }
}

static bool try_debug_files(struct search *search)
{
    static const char *const endings[] = {"", ".debug", ".debuginfo", ".dbg"};
    search->wants_code = false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (try_by_name(search, locate_by_name, endings[i]))
            return true;
    return false;
}

static bool try_paths(struct search *search)
{
    struct locator *locator = &search->binaries->locator;
    const char *path = search->module->path, *build_id = search->module->build_id;
    bool may_use_ours = *build_id || !locator->options.sysroot;
    /* Without a build ID another build can pass every check, so what the user names comes first. */
    return (search->modules->live_pid && try_proc_links(search)) ||
           (!*build_id && try_by_name(search, locate_in_debug_dirs, "")) ||
           try_file(search, locate_in_target(locator, path)) ||
           (may_use_ours && try_file(search, locate_here(locator, path))) ||
           try_file(search, locate_by_build_id(locator, build_id, false)) ||
           try_by_name(search, locate_by_name, "") ||
           try_file(search, locate_by_download(locator, build_id, false)) ||
           try_file(search, locate_by_build_id(locator, build_id, true)) ||
           try_file(search, locate_by_download(locator, build_id, true)) ||
           (search->wants_code && try_debug_files(search));
}

struct binary *binary_cache_match(struct binary_cache *binaries, const struct modules *modules,
                                  struct module *module, const u64_vec *returns)
{
    if (module->match != MATCH_UNTRIED && (module->match != MATCH_PLAUSIBLE || !returns))
        return module->binary;
    struct search search = {binaries, modules, module, returns, false};
    const char *exe = module->is_main ? binaries->locator.options.exe : NULL;
    module->binary = NULL;
    module->match = MATCH_NONE;
    if (try_open_binaries(&search) ||
        (exe && try_file(&search, locate_here(&binaries->locator, exe))))
        return module->binary;
    /* A refusal of --exe is worth a warning even if the right file turns up. */
    bool exe_refused = exe && module->problem;
    search.wants_code = !module->build_id[0] && !modules->memory;
    if (try_paths(&search) && !exe_refused) {
        alloc_free(module->problem);
        module->problem = NULL;
    }
    return module->binary;
}
