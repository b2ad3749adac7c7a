#include "unwind/files/fit.h"

#include <stdio.h>

#include "base/units.h"
#include "unwind/elf/code.h"

/* One return address in this many may follow no call. A signal can interrupt any instruction, so
 * real stacks have a few such addresses. */
enum { RETURNS_PER_MISS = 200 };

static const uint64_t page_sizes[] = {4 << 10, 16 << 10, 64 << 10};

#define refuse(fit, ...) (snprintf((fit)->reason, sizeof(fit)->reason, __VA_ARGS__), false)

static uint64_t paged_size(struct range range, uint64_t page_size)
{
    return align_up(range.end, page_size) - align_down(range.start, page_size);
}

/* The first run of adjacent mappings of code. */
static struct mapping mapped_code(const struct module *module)
{
    struct mapping code = {0};
    for (size_t i = 0; i < module->mapping_count; i++) {
        const struct mapping *mapping = &module->mappings[i];
        if (!module_owns(module, mapping) || !(mapping->access & MAY_EXECUTE))
            continue;
        if (!code.range.end)
            code = *mapping;
        else if (mapping->range.start == code.range.end)
            code.range.end = mapping->range.end;
    }
    return code;
}

/* Finds the segment that `code` maps. A debug file keeps its segments' addresses and sizes but not
 * their offsets, so there only the size is compared. */
static bool find_bias_by_code(struct mapping code, const struct elf_file *file, bool is_certain,
                              uint64_t *bias)
{
    for (size_t i = 0; i < file->header.segment_count * COUNT_OF(page_sizes); i++) {
        const struct elf_segment *segment = &file->header.segments[i / COUNT_OF(page_sizes)];
        uint64_t page_size = page_sizes[i % COUNT_OF(page_sizes)];
        bool same_size = paged_size(segment->range, page_size) == code.range.end - code.range.start;
        bool same_offset = align_down(segment->offset, page_size) == code.offset;
        bool inside = code.offset - segment->offset < segment->stored;
        if (!(segment->access & MAY_EXECUTE))
            continue;
        if (!file->has_code && same_size) {
            *bias = code.range.start - align_down(segment->range.start, page_size);
            return true;
        }
        if (file->has_code && (is_certain ? same_offset || inside : same_offset && same_size)) {
            *bias = code.range.start - code.offset - (segment->range.start - segment->offset);
            return true;
        }
    }
    return false;
}

static bool ends_alike(const struct module *module, const struct elf_file *file, uint64_t bias)
{
    const struct mapping *last = &module->mappings[module->mapping_count - 1];
    const struct elf_segment *segment = &file->header.segments[file->header.segment_count - 1];
    if (!(last->access & MAY_WRITE) || !segment->stored)
        return true;
    for (size_t i = 0; i < COUNT_OF(page_sizes); i++)
        if (align_up(bias + segment->range.start + segment->stored, page_sizes[i]) ==
            last->range.end)
            return true;
    return false;
}

static bool find_bias(const struct module *module, const struct elf_file *file, bool is_certain,
                      struct fit *fit)
{
    struct mapping code = mapped_code(module);
    bool placed = true;
    if (module->is_as_linked)
        return true;
    if (module->has_header)
        fit->bias = module->bias;
    else if (code.range.end)
        placed = find_bias_by_code(code, file, is_certain, &fit->bias);
    else
        fit->bias = elf_header_bias(&file->header, module->range.start - module->mappings->offset);
    return (placed && (is_certain || module->has_header || ends_alike(module, file, fit->bias))) ||
           refuse(fit, "its segments are not the size of those that were mapped");
}

/* Compares what the target holds of the read-only segments, which is often just the first page. */
static bool pages_agree(const struct modules *modules, const struct elf_file *file, struct fit *fit)
{
    uint8_t page[PAGE];
    for (size_t i = 0; modules->memory && i < file->header.segment_count; i++) {
        const struct elf_segment *segment = &file->header.segments[i];
        struct bytes stored = elf_file_at(file, segment->range.start);
        for (size_t at = 0; !(segment->access & MAY_WRITE) && at < stored.len; at += PAGE) {
            size_t size = MIN(PAGE, stored.len - at);
            if (!memory_read(modules->memory, fit->bias + segment->range.start + at, page, size))
                break;
            /* Stripping rewrites where the section headers are. */
            size_t skip = !segment->offset && !at ? MIN(size, sizeof(Elf64_Ehdr)) : 0;
            if (memcmp(page + skip, stored.at + at + skip, size - skip) != 0)
                return refuse(fit, "its bytes differ from the target's own pages");
            if (modules->live_pid)
                break;
        }
    }
    return true;
}

static bool returns_agree(const struct elf_file *file, const u64_vec *returns, struct fit *fit)
{
    CLEANUP(return_check_close) struct return_check check = {.file = file};
    size_t misses = 0;
    vec_each (address, returns)
        misses += !return_check_passes(&check, *address - fit->bias);
    return misses <= returns->len / RETURNS_PER_MISS ||
           refuse(fit, "%zu of %zu return addresses follow no call in it, so it is another build",
                  misses, returns->len);
}

static bool check(const struct modules *modules, const struct module *module,
                  const struct elf_file *file, const u64_vec *returns, struct fit *fit)
{
    const char *build_id = file->header.build_id;
    if (!file->header.segment_count)
        return refuse(fit, "it is no program or library");
    if (module->build_id[0] && strcmp(module->build_id, build_id) != 0)
        return refuse(fit, "its build ID is %s, but the target's is %s",
                      *build_id ? build_id : "missing", module->build_id);
    if (module->build_id[0]) {
        fit->match = MATCH_CERTAIN;
        return find_bias(module, file, true, fit);
    }
    bool same_file = modules->live_pid && file->inode == module->mappings->inode;
    fit->match = same_file ? MATCH_CERTAIN : MATCH_PLAUSIBLE;
    if (!file->has_code && !modules->memory)
        return find_bias(module, file, false, fit);
    if (!file->has_code)
        return refuse(fit,
                      "it is a debug file, and without a build ID only a binary can be checked");
    return find_bias(module, file, module->is_second_view, fit) &&
           pages_agree(modules, file, fit) &&
           (same_file || !returns || returns_agree(file, returns, fit));
}

struct fit fit_check(const struct modules *modules, const struct module *module,
                     const struct elf_file *file, const u64_vec *returns)
{
    struct fit fit = {0};
    if (!check(modules, module, file, returns, &fit))
        fit.match = MATCH_NONE;
    return fit;
}
