/* An ELF file that is mapped for reading: a program, a library or a debug file. All bytes and
 * headers that these functions return stay valid until the file is closed. */
#pragma once

#include <libelf.h>

#include "base/elf_header.h"

struct elf_file {
    char *path; /* as messages show it */
    struct bytes bytes;
    int fd; /* -1 for a file that was unpacked into memory, or that came after many others */
    char *real_path; /* null unless it is mapped */
    Elf *elf;
    struct elf_header header; /* without segments for a dwz file */
    bool has_code;            /* false for a debug file, whose file offsets mean nothing */
    uint64_t inode;
};

/* Maps the file, and takes over `fd` even on failure. `path` is only for messages. Returns null if
 * `fd` is -1, or is not a 64-bit little-endian ELF file. */
struct elf_file *elf_file_open(int fd, const char *path);

/* Frees the file and sets `*file` to null. It may be null already. */
void elf_file_close(struct elf_file **file);

/* Returns the header of the section `name`, or null if the section is absent or has no bytes in
 * this file. */
const Elf64_Shdr *elf_file_find(const struct elf_file *file, const char *name);

/* Returns the section's bytes as they are stored, or none. */
struct bytes elf_file_section(const struct elf_file *file, const char *name);

/* Returns `size` bytes at a file offset, or none unless the file has them all. */
struct bytes elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size);

/* Returns the bytes from a link-time address to the end of its segment, or none if the file does
 * not store them. */
struct bytes elf_file_at(const struct elf_file *file, uint64_t address);

/* Returns .rodata, or the whole file if it has code but no such section. */
struct bytes elf_file_constants(const struct elf_file *file);

/* Returns whether `text` occurs in elf_file_constants(). */
bool elf_file_has_constant(const struct elf_file *file, const char *text);
bool elf_file_has_dwarf(const struct elf_file *file);

/* Unpacks .gnu_debugdata, the small file of symbols that Fedora and RHEL leave in stripped
 * binaries. Returns a file that the caller closes, or null. */
struct elf_file *elf_file_embedded_symbols(const struct elf_file *file);
