#include "unwind/dwarf/split_units.h"

#include <dwarf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/files.h"

void split_units_open(struct split_units *split, struct split_finder finder)
{
    *split =
        (struct split_units){.finder = finder, .lock = PTHREAD_MUTEX_INITIALIZER, .image_file = -1};
}

void split_units_close(struct split_units *split)
{
    for (size_t i = 0; i < MAX_WORKERS; i++) {
        dwarf_end(split->readers[i].dwarf);
        elf_end(split->readers[i].elf);
    }
    close_indirect(&split->image_file);
}

static const char *text_of(Dwarf_Die *unit, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(unit, name, &attribute));
}

static const char *file_name(Dwarf_Die *unit)
{
    const char *name = text_of(unit, DW_AT_dwo_name);
    return name ? name : text_of(unit, DW_AT_GNU_dwo_name);
}

bool unit_is_skeleton(Dwarf_Die *unit)
{
    return file_name(unit);
}

static int open_image_file(const struct debug_image *image)
{
    if (!image->copy.at)
        return dup(image->file->fd);
    int fd = memfd_create("dwarf", MFD_CLOEXEC);
    if (fd >= 0 && !write_all(fd, image->copy.at, image->copy.len))
        close_indirect(&fd);
    return fd;
}

static Dwarf *open_reader(struct split_units *split, const struct debug_image *image,
                          struct split_reader *reader)
{
    if (reader->elf)
        return reader->dwarf;
    if (split->image_file < 0)
        split->image_file = open_image_file(image);
    AUTO_CLOSE int fd = dup(split->image_file);
    AUTO_CLOSE int in_proc = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    reader->elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (reader->elf && (in_proc < 0 || dup3(in_proc, fd, O_CLOEXEC) >= 0))
        reader->dwarf = dwarf_begin_elf(reader->elf, DWARF_C_READ, NULL);
    return reader->dwarf;
}

/* libdw asks only once for each unit, so a file of another build must not be offered. */
static bool holds_unit(const struct elf_file *file, uint64_t wanted)
{
    Dwarf *dwarf = dwarf_begin(file->fd, DWARF_C_READ);
    uint64_t id = ~wanted;
    for (Dwarf_CU *cu = NULL;
         dwarf && id != wanted && !dwarf_get_units(dwarf, cu, &cu, NULL, NULL, NULL, NULL);)
        dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    dwarf_end(dwarf);
    return id == wanted;
}

static struct elf_file *find_file(const struct split_units *split, Dwarf_Die *skeleton)
{
    const char *folder = text_of(skeleton, DW_AT_comp_dir);
    uint64_t id = 0;
    size_t position = 0;
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    for (;;) {
        struct elf_file *file = split->finder.next(split->finder.context, file_name(skeleton),
                                                   folder ? folder : ".", &position);
        if (!file || holds_unit(file, id))
            return file;
        elf_file_close(&file);
    }
}

/* If "fd/N" is longer than the name, or /proc is missing, the name is left alone, and libdw
 * searches the usual places. */
static bool link_unit(Dwarf_Die *skeleton, const struct elf_file *file, Dwarf_Die *content)
{
    char *name = (char *)file_name(skeleton), link[16], saved[sizeof link];
    size_t size = (size_t)snprintf(link, sizeof link, "fd/%d", file->fd) + 1;
    if (size > strlen(name) + 1 || access("/proc/self/fd", X_OK))
        size = 0;
    memcpy(saved, name, size);
    memcpy(name, link, size);
    bool linked =
        !dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, content, NULL, NULL, NULL) && content->addr;
    memcpy(name, saved, size);
    return linked;
}

bool split_unit_find(struct split_units *split, const struct debug_image *image, size_t worker,
                     Dwarf_Die *skeleton, Dwarf_Die *content)
{
    Dwarf_Die twin;
    pthread_mutex_lock(&split->lock);
    Dwarf *dwarf = open_reader(split, image, &split->readers[worker]);
    bool has_twin =
        dwarf && dwarf_offdie(dwarf, dwarf_dieoffset(skeleton), &twin) && file_name(&twin);
    CLEANUP(elf_file_close) struct elf_file *file = has_twin ? find_file(split, &twin) : NULL;
    pthread_mutex_unlock(&split->lock);
    return file && link_unit(&twin, file, content);
}
