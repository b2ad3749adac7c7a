#include "unwind/dwarf/debug_units.h"

Dwarf *debug_info_reader(struct debug_info *info, size_t worker)
{
    struct debug_reader *reader = &info->readers[worker];
    if (reader->elf)
        return reader->dwarf;
    reader->elf = debug_image_elf(&info->image);
    reader->dwarf = reader->elf ? dwarf_begin_elf(reader->elf, DWARF_C_READ, NULL) : NULL;
    if (reader->dwarf && info->shared.file) {
        reader->shared_elf = debug_image_elf(&info->shared);
        reader->shared_dwarf = dwarf_begin_elf(reader->shared_elf, DWARF_C_READ, NULL);
        dwarf_setalt(reader->dwarf, reader->shared_dwarf);
    }
    return reader->dwarf;
}

struct debug_info *debug_info_open(const struct elf_file *file, const struct elf_file *shared,
                                   struct split_finder finder, enum debug_extent extent)
{
    struct debug_info *info = alloc_zeroed(1, sizeof *info);
    split_units_open(&info->split, finder);
    extent = shared ? MAX(extent, DEBUG_NAMES) : extent;
    if (!debug_image_open(&info->image, file, extent) ||
        (shared &&
         !(debug_image_open(&info->shared, shared, extent) && debug_image_finish(&info->shared))) ||
        !debug_info_reader(info, 0))
        debug_info_close(&info);
    return info;
}

static void close_readers(struct debug_info *info)
{
    for (struct debug_reader *reader = info->readers; reader < info->readers + MAX_WORKERS;
         reader++) {
        dwarf_end(reader->dwarf);
        dwarf_end(reader->shared_dwarf);
        elf_end(reader->elf);
        elf_end(reader->shared_elf);
        *reader = (struct debug_reader){0};
    }
}

void debug_info_complete(struct debug_info *info)
{
    if (!info->image.unfinished)
        return;
    info->is_damaged |= !debug_image_finish(&info->image);
    close_readers(info);
}

void debug_info_close(struct debug_info **info)
{
    if (!*info)
        return;
    close_readers(*info);
    split_units_close(&(*info)->split);
    debug_image_close(&(*info)->image);
    debug_image_close(&(*info)->shared);
    vec_free(&(*info)->ranges);
    alloc_free(*info);
    *info = NULL;
}

const char *debug_info_problem(const struct debug_info *info)
{
    if (info->is_damaged)
        return "its DWARF is damaged, or of a kind that cannot be read";
    return info->lacks_split_files ? "the .dwo files of its split DWARF were not found" : NULL;
}

bool unit_entry(struct debug_info *info, size_t worker, Dwarf_Off unit, Dwarf_Die *entry)
{
    Dwarf *reader = debug_info_reader(info, worker);
    size_t header_size;
    Dwarf_Off next;
    return !dwarf_nextcu(reader, unit, &next, &header_size, NULL, NULL, NULL) &&
           dwarf_offdie(reader, unit + header_size, entry);
}

bool unit_content(struct debug_info *info, size_t worker, Dwarf_Die *unit, Dwarf_Die *content)
{
    *content = *unit;
    return !unit_is_skeleton(unit) ||
           split_unit_find(&info->split, &info->image, worker, unit, content);
}

bool is_live_code(const struct elf_file *file, uint64_t address)
{
    const struct elf_segment *segment = elf_header_segment(&file->header, address);
    return segment && (segment->access & PF_X) && address >= sizeof(Elf64_Ehdr);
}
