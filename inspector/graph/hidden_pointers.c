#include "graph/hidden_pointers.h"

#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "unwind/elf/imports.h"

/* A word is taken for a pointer to an unlisted mapping only if a listed one follows within this
 * distance. That keeps numbers in the empty middle of the address space from passing for pointers.
 */
#define MAX_HOLE_BYTES (1ULL << 38)

static bool is_of_system(const char *path)
{
    static const char *const folders[] = {"/usr/lib", "/lib", "/usr/share/", "/etc/",
                                          "/var/cache/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (starts_with(path, folders[i]))
            return true;
    return false;
}

/* A library of the system's serves many programs, so only a call that is known counts against it.
 */
static bool module_may_call(const struct graph *graph, struct module *module, const char *function)
{
    const struct heap_scope *scope = graph->scope;
    if (path_is_c_library(module->path) || image_is_allocator(module))
        return false;
    struct binary *binary = binary_cache_match(scope->binaries, scope->modules, module, NULL);
    if (!binary || !binary->file->has_code)
        return module->is_main;
    binary_await(binary);
    if (!module->header.dynamic)
        return binary_defines(binary, function) || !binary_defines(binary, "main");
    struct import import = imports_find(binary->file, function);
    if (import.slot)
        return !range_has(module->range, memory_pointer(graph->memory, module->bias + import.slot));
    return import.exists && (module->is_main || !is_of_system(module->path));
}

bool hidden_pointers_may_call(const struct graph *graph, const char *function)
{
    vec_each (module, &graph->scope->modules->list)
        if (module_may_call(graph, module, function))
            return true;
    return false;
}

/* Without the program's binary only a waiting thread can show that it uses epoll. */
static bool uses_epoll(const struct graph *graph)
{
    const struct target *target = graph->scope->target;
    vec_each (thread, &target->threads)
        if (thread_waits_in_epoll(thread, target->machine))
            return true;
    vec_each (module, &graph->scope->modules->list)
        if (module_may_call(graph, module, "epoll_ctl") && module->binary &&
            (module->header.dynamic || binary_defines(module->binary, "epoll_ctl")))
            return true;
    return false;
}

struct kernel_doubt hidden_pointers_in_kernel(const struct graph *graph)
{
    const struct target *target = graph->scope->target;
    bool has_ring = target->in_kernel.has_ring;
    vec_each (mapping, &target->mappings.list)
        has_ring |= ends_with(mapping->path, "[io_uring]") || ends_with(mapping->path, "[aio]");
    if (has_ring)
        return (struct kernel_doubt){
            "the kernel may keep one with a pending request of io_uring or AIO",
            "see whether such objects grow in number"};
    if (!target->in_kernel.are_known && uses_epoll(graph))
        return (struct kernel_doubt){
            "the kernel may keep one for epoll, which a core does not show",
            "-p PID reads those pointers too"};
    return (struct kernel_doubt){0};
}

struct hole_search {
    const struct mappings *mappings;
    uint64_t found;
};

/* mmap gives whole pages, and puts them next to other mappings. */
static bool find_hole(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct hole_search *search = context;
    if (words[0] % PAGE)
        return true;
    const __auto_type list = &search->mappings->list;
    size_t rank = vec_rank(list, range.start, words[0]);
    if (rank && rank < list->len && words[0] >= list->at[rank - 1].range.end &&
        list->at[rank].range.start - words[0] < MAX_HOLE_BYTES &&
        !mappings_find(search->mappings, words[0]))
        search->found = words[0];
    return !search->found;
}

/* The kernel lists every mapping with its access, stored or not. gcore lists only what it stores.
 */
static bool is_from_gcore(const struct target *target)
{
    vec_each (mapping, &target->mappings.list)
        if (mapping->access & ACCESS_UNKNOWN)
            return !target->is_live;
    return false;
}

uint64_t hidden_pointers_find_unlisted(const struct graph *graph)
{
    const struct heap_scope *scope = graph->scope;
    struct hole_search search = {&scope->target->mappings, 0};
    if (!is_from_gcore(scope->target))
        return 0;
    vec_each (mapping, &scope->target->mappings.list) {
        const struct module *module = modules_find(scope->modules, mapping->range.start);
        if ((mapping->access & ACCESS_UNKNOWN) && !(module && module->has_header) &&
            !is_of_system(mapping->path) && !(module && module->binary) &&
            !strstr(mapping->path, "/locale/") && !strstr(mapping->path, ".so") &&
            !(module && module->is_main))
            return mapping->range.start;
    }
    if (!hidden_pointers_may_call(graph, "madvise"))
        return 0;
    vec_each (module, &scope->modules->list)
        if (!search.found && module_may_call(graph, module, "madvise"))
            memory_scan(graph->memory, module_data(module, search.mappings), find_hole, &search);
    index_each (each, &graph->index)
        if (!search.found && each.slot.size <= PAGE)
            memory_scan(graph->memory,
                        (struct range){each.slot.start, each.slot.start + each.slot.size},
                        find_hole, &search);
    return search.found;
}
