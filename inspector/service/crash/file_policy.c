#include "service/crash/file_policy.h"

#include <elf.h>
#include <sys/stat.h>

#include "base/files.h"

enum { MAX_DEBUG_SECTIONS = 64 };

/* A dwz file has the type ET_REL, as an object file does. It differs in having no section that is
 * loaded, apart from notes. */
static bool holds_only_debug_sections(int fd, const Elf64_Ehdr *header)
{
    Elf64_Shdr sections[MAX_DEBUG_SECTIONS];
    if (header->e_phnum || !header->e_shnum || header->e_shnum > COUNT_OF(sections) ||
        header->e_shentsize != sizeof *sections ||
        !read_all_at(fd, sections, header->e_shnum * sizeof *sections, header->e_shoff))
        return false;
    for (size_t i = 0; i < header->e_shnum; i++)
        if ((sections[i].sh_flags & SHF_ALLOC) && sections[i].sh_type != SHT_NOTE)
            return false;
    return true;
}

bool file_may_be_handed_over(int fd)
{
    Elf64_Ehdr header;
    struct stat status;
    /* A file of the kernel's, such as /proc/kmsg, has no size, and a read of it could block. */
    if (fstat(fd, &status) || status.st_size < (off_t)sizeof header ||
        !read_all_at(fd, &header, sizeof header, 0) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    return header.e_type == ET_EXEC || header.e_type == ET_DYN ||
           (header.e_type == ET_REL && holds_only_debug_sections(fd, &header));
}
