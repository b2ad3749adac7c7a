#include "unwind/elf/elf_file.h"

#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/codecs.h"
#include "base/vec.h"

/* MAX_EMBEDDED_BYTES stops a decompression bomb. MAX_DESCRIPTORS stays well below the usual limit
 * of 1,024 open files. */
enum { MAX_EMBEDDED_BYTES = 256 << 20, MAX_DESCRIPTORS = 384 };

static void read_description(struct elf_file *file)
{
    elf_header_parse(file->bytes, &file->header);
    file->header.machine = elf64_getehdr(file->elf)->e_machine;
    for (size_t i = 0; i < file->header.segment_count; i++) {
        const struct elf_segment *segment = &file->header.segments[i];
        if (segment->access & PF_X)
            file->has_code = segment->stored == segment->range.end - segment->range.start;
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == SHT_NOBITS && (header->sh_flags & SHF_EXECINSTR))
            file->has_code = false;
        if (header && header->sh_type == SHT_NOTE)
            build_id_from_notes(elf_file_range(file, header->sh_offset, header->sh_size),
                                file->header.build_id);
    }
}

static struct elf_file *from_bytes(struct elf_file contents, const char *path)
{
    struct elf_file *file = alloc_zeroed(1, sizeof *file);
    *file = contents;
    file->path = text_copy(path);
    elf_version(EV_CURRENT);
    if (file->bytes.len > sizeof(Elf64_Ehdr) && file->bytes.at[EI_DATA] == ELFDATA2LSB)
        file->elf = elf_memory((char *)file->bytes.at, file->bytes.len);
    if (file->elf && elf_kind(file->elf) == ELF_K_ELF && elf64_getehdr(file->elf))
        read_description(file);
    else
        elf_file_close(&file);
    return file;
}

struct elf_file *elf_file_open(int fd, const char *path)
{
    struct stat status;
    void *bytes = MAP_FAILED;
    if (fd >= 0 && !fstat(fd, &status))
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED) {
        close_indirect(&fd);
        return NULL;
    }
    char real[PATH_MAX];
    AUTO_FREE char *link = text_format("/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, real, sizeof real);
    /* A process may have more libraries than we may keep open. Keeping the descriptor only spares
     * libdw a copy. */
    if (fd >= MAX_DESCRIPTORS)
        close_indirect(&fd);
    struct elf_file contents = {.bytes = {bytes, (size_t)status.st_size},
                                .fd = fd,
                                .inode = status.st_ino,
                                .real_path = length > 0 ? text_copy_n(real, (size_t)length)
                                                        : text_copy(path)};
    return from_bytes(contents, path);
}

void elf_file_close(struct elf_file **file)
{
    if (!*file)
        return;
    elf_end((*file)->elf);
    if ((*file)->real_path)
        munmap((void *)(*file)->bytes.at, (*file)->bytes.len);
    else
        alloc_free((void *)(*file)->bytes.at);
    close_indirect(&(*file)->fd);
    alloc_free((*file)->path);
    alloc_free((*file)->real_path);
    alloc_free(*file);
    *file = NULL;
}

struct bytes elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    struct cursor cursor = cursor_at(file->bytes, offset);
    const uint8_t *start = cursor_take(&cursor, size);
    return (struct bytes){start, start ? size : 0};
}

const Elf64_Shdr *elf_file_find(const struct elf_file *file, const char *name)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const char *found = header ? elf_strptr(file->elf, names, header->sh_name) : NULL;
        if (found && !strcmp(found, name) && header->sh_type != SHT_NOBITS &&
            elf_file_range(file, header->sh_offset, header->sh_size).len)
            return header;
    }
    return NULL;
}

struct bytes elf_file_section(const struct elf_file *file, const char *name)
{
    const Elf64_Shdr *header = elf_file_find(file, name);
    return header ? elf_file_range(file, header->sh_offset, header->sh_size) : (struct bytes){0};
}

struct bytes elf_file_at(const struct elf_file *file, uint64_t address)
{
    const struct elf_segment *segment = elf_header_segment(&file->header, address);
    uint64_t into = segment ? address - segment->range.start : 0;
    if (!segment || !file->has_code || into >= segment->stored)
        return (struct bytes){0};
    return elf_file_range(file, segment->offset + into, segment->stored - into);
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_find(file, ".debug_info") || elf_file_find(file, ".zdebug_info");
}

struct elf_file *elf_file_embedded_symbols(const struct elf_file *file)
{
    byte_vec plain = {0};
    codec_unpack(elf_file_section(file, ".gnu_debugdata"), MAX_EMBEDDED_BYTES, &plain);
    return from_bytes((struct elf_file){.bytes = {plain.at, plain.len}, .fd = -1}, file->path);
}

struct bytes elf_file_constants(const struct elf_file *file)
{
    struct bytes section = elf_file_section(file, ".rodata");
    return section.len || !file->has_code ? section : file->bytes;
}

bool elf_file_has_constant(const struct elf_file *file, const char *text)
{
    struct bytes all = elf_file_constants(file);
    return all.len && memmem(all.at, all.len, text, strlen(text));
}
