#include "unwind/dwarf/debug_units.h"

#include <sys/stat.h>

#include "base/text.h"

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

struct debug_info *debug_info_open(const struct elf_file *file, const struct elf_file *shared)
{
    struct debug_info *info = alloc_zeroed(1, sizeof *info);
    if (!debug_image_open(&info->image, file) ||
        (shared && !debug_image_open(&info->shared, shared)) || !debug_info_reader(info, 0))
        debug_info_close(&info);
    return info;
}

void debug_info_close(struct debug_info **info)
{
    if (!*info)
        return;
    for (size_t i = 0; i < MOST_WORKERS; i++) {
        struct debug_reader *reader = &(*info)->readers[i];
        dwarf_end(reader->dwarf);
        dwarf_end(reader->shared_dwarf);
        elf_end(reader->elf);
        elf_end(reader->shared_elf);
    }
    debug_image_close(&(*info)->image);
    debug_image_close(&(*info)->shared);
    vec_free(&(*info)->ranges);
    free(*info);
    *info = NULL;
}

bool debug_info_lacks_split_files(const struct debug_info *info)
{
    return info->lacks_split_files;
}

/* libdw opens a .dwo file without a check, and would wait for ever on a FIFO. */
static bool is_safe_to_open(const char *home, const char *folder, const char *name)
{
    AUTO_FREE char *path = name[0] == '/'     ? text_copy(name)
                           : folder[0] == '/' ? text_format("%s/%s", folder, name)
                                              : text_format("%s/%s/%s", home, folder, name);
    struct stat status;
    return stat(path, &status) || S_ISREG(status.st_mode);
}

bool unit_content(const struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *content)
{
    *content = *unit;
    const char *name = die_text(unit, DW_AT_dwo_name);
    if (!name && !(name = die_text(unit, DW_AT_GNU_dwo_name)))
        return true;
    AUTO_FREE char *link = text_format("/proc/self/fd/%d", info->image.file->fd);
    AUTO_FREE char *path = realpath(link, NULL);
    AUTO_FREE char *home = path_folder(path ? path : "");
    const char *build_folder = die_text(unit, DW_AT_comp_dir);
    return is_safe_to_open(home, ".", name) &&
           is_safe_to_open(home, build_folder ? build_folder : ".", name) &&
           !dwarf_cu_info(unit->cu, NULL, NULL, NULL, content, NULL, NULL, NULL) && content->addr;
}

bool is_live_code(const struct elf_file *file, uint64_t address)
{
    const struct elf_segment *segment = elf_header_segment(&file->header, address);
    return segment && (segment->access & PF_X) && address >= sizeof(Elf64_Ehdr);
}
