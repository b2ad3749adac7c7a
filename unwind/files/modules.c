#include "unwind/files/modules.h"

#include "base/sort.h"
#include "base/text.h"

/* A module's code comes within NEAR_MAPPINGS of its first mapping, and its segments lie at most
 * SEGMENT_GAP apart. */
enum { NEAR_MAPPINGS = 8, MAX_MODULES = 1 << 14, SEGMENT_GAP = 2 << 20 };

/* Returns whether the same file has an executable mapping nearby. Testing that first keeps us from
 * ever reading a mapped data file or device. */
static bool code_follows(const struct mappings *mappings, const struct mapping *first)
{
    size_t left = (size_t)(mappings->list.at + mappings->list.len - first);
    for (size_t i = 0; i < MIN(left, NEAR_MAPPINGS); i++)
        if (first[i].path == first->path && mapping_may_hold_code(&first[i]))
            return true;
    return false;
}

/* Tells a loaded module from an ELF file that the program has mapped just to read it. In such a
 * mapping, the last segment is not where the header puts it. */
static bool is_loaded(const struct module *module, const struct mappings *mappings)
{
    const struct elf_segment *last = &module->header.segments[module->header.segment_count - 1];
    uint64_t address = module->bias + last->range.start;
    const struct mapping *mapping = mappings_find(mappings, address);
    if (!mapping || module->bias + module->header.extent.end > ADDRESS_LIMIT)
        return false;
    return !module_owns(module, mapping) ||
           mapping->offset + (address - mapping->range.start) == last->offset;
}

static bool read_header(struct module *module, const struct mappings *mappings,
                        const struct memory *memory)
{
    const struct mapping *first = module->mappings;
    if (!memory || first->offset || !code_follows(mappings, first) ||
        !elf_header_read(memory, first->range.start, &module->header))
        return false;
    module->bias = elf_header_bias(&module->header, first->range.start);
    if (!is_loaded(module, mappings))
        return false;
    module->has_header = true;
    module->range.end = MAX(module->range.end, module->bias + module->header.extent.end);
    memcpy(module->build_id, module->header.build_id, sizeof module->build_id);
    return true;
}

static bool continues(const struct module *module, const struct mapping *mapping)
{
    if (module->has_header)
        return mapping->range.start < module->range.end;
    if (!module_owns(module, mapping) || mapping->build_id)
        return false;
    /* lld packs a small file so tightly that all its mappings start at offset 0. */
    return mapping->offset || (!module->mappings[module->mapping_count - 1].offset &&
                               mapping->range.start - module->range.end <= SEGMENT_GAP);
}

/* Some cores list only the mappings that they hold, which for a library is just its data. So a
 * private, writable mapping of a .so file counts too. */
static bool has_code(const struct module *module)
{
    struct mapping code;
    const struct mapping *last = &module->mappings[module->mapping_count - 1];
    return module_code(module, 0, 4096, &code) ||
           (module->mappings->offset && (last->access & MAY_WRITE) && !last->is_shared &&
            strstr(path_base(module->path), ".so"));
}

static void mark_main(struct modules *modules, uint64_t in_main)
{
    struct module *main = modules_find(modules, in_main);
    vec_each (module, &modules->list)
        if (!main && !module->is_second_view && !strstr(path_base(module->path), ".so"))
            main = module;
    if (main)
        main->is_main = true;
}

static void mark_second_views(struct modules *modules)
{
    CLEANUP(map_free) struct map loaded = {0};
    vec_each (module, &modules->list)
        if (module->has_header || !module->mappings->offset)
            *map_at(&loaded, (uintptr_t)module->path) = (uint32_t)(module - modules->list.at);
    vec_each (module, &modules->list) {
        uint32_t index = module->has_header || module->mapping_count > 1
                             ? NONE
                             : map_get(&loaded, (uintptr_t)module->path);
        const struct module *twin = index == NONE ? NULL : &modules->list.at[index];
        if (!twin || twin == module || twin->mappings->inode != module->mappings->inode)
            continue;
        module->is_second_view = true;
        memcpy(module->build_id, twin->build_id, sizeof module->build_id);
    }
}

void modules_identify(struct modules *modules, const struct mappings *mappings,
                      const struct memory *memory, uint64_t in_main)
{
    *modules = (struct modules){.memory = memory};
    vec_each (mapping, &mappings->list) {
        if (!mapping_is_file(mapping))
            continue;
        struct module *last = modules->list.len ? vec_last(&modules->list) : NULL;
        struct module next = {.path = mapping->path, .range = mapping->range};
        next.mappings = mapping;
        next.mapping_count = 1;
        bool inside = last && continues(last, mapping);
        bool starts = !(inside && last->has_header) && read_header(&next, mappings, memory);
        if (inside && !starts) {
            last->range.end = MAX(last->range.end, mapping->range.end);
            last->mapping_count = (size_t)(mapping - last->mappings) + 1;
            continue;
        }
        if (last && !has_code(last))
            modules->list.len--;
        if (mapping->build_id)
            memcpy(next.build_id, mapping->build_id, strnlen(mapping->build_id, BUILD_ID_TEXT - 1));
        if (modules->list.len < MAX_MODULES)
            vec_push(&modules->list, next);
    }
    if (modules->list.len && !has_code(vec_last(&modules->list)))
        modules->list.len--;
    mark_second_views(modules);
    mark_main(modules, in_main);
}

void modules_free(struct modules *modules)
{
    vec_each (module, &modules->list)
        alloc_free(module->problem);
    vec_free(&modules->list);
}

struct module *modules_find(const struct modules *modules, uint64_t address)
{
    size_t rank = vec_rank(&modules->list, range.start, address);
    struct module *module = rank ? &modules->list.at[rank - 1] : NULL;
    return module && range_has(module->range, address) ? module : NULL;
}

bool path_is_musl(const char *path)
{
    return starts_with(path_base(path), "ld-musl") || starts_with(path_base(path), "libc.musl") ||
           !strcmp(path_base(path), "libc.so");
}

bool path_is_c_library(const char *path)
{
    static const char *const names[] = {"libc.so",  "libc-2.", "libpthread", "libc_malloc_debug",
                                        "ld-linux", "ld-2.",   "ld-musl",    "libc.musl"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (starts_with(path_base(path), names[i]))
            return true;
    return false;
}

bool path_is_python(const char *path)
{
    return starts_with(path_base(path), "python") || starts_with(path_base(path), "libpython");
}

static void widen(struct range *range, struct range more)
{
    range->start = range->end ? range->start : more.start;
    range->end = more.end;
}

struct range module_data(const struct module *module, const struct mappings *mappings)
{
    struct range data = {0};
    for (size_t i = 0; module->has_header && i < module->header.segment_count; i++) {
        const struct elf_segment *segment = &module->header.segments[i];
        if (segment->access & MAY_WRITE)
            widen(&data, (struct range){module->bias + segment->range.start,
                                        module->bias + segment->range.end});
    }
    if (module->has_header)
        return data.start < data.end ? data : (struct range){0};
    for (size_t i = 0; i < module->mapping_count; i++)
        if (module->mappings[i].access & MAY_WRITE)
            widen(&data, module->mappings[i].range);
    const struct mapping *bss = data.end ? mappings_find(mappings, data.end) : NULL;
    if (bss && !mapping_is_file(bss))
        data.end = bss->range.end;
    return data;
}

static struct mapping segment_mapping(const struct module *module,
                                      const struct elf_segment *segment, uint64_t page_size)
{
    uint64_t start = module->bias + segment->range.start, end = module->bias + segment->range.end;
    return (struct mapping){.range = {align_down(start, page_size), align_up(end, page_size)},
                            .offset = align_down(segment->offset, page_size),
                            .path = module->path,
                            .access = segment->access};
}

bool module_code(const struct module *module, uint64_t address, uint64_t page_size,
                 struct mapping *code)
{
    /* Segments are better than mappings: gcore records no access for code, and some programs move
     * theirs to anonymous huge pages. */
    size_t count = module->has_header ? module->header.segment_count : module->mapping_count;
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        struct mapping part = module->has_header
                                  ? segment_mapping(module, &module->header.segments[i], page_size)
                                  : module->mappings[i];
        if (module_owns(module, &part) && mapping_may_hold_code(&part) &&
            (!found || range_has(part.range, address))) {
            *code = part;
            found = true;
        }
    }
    return found;
}
