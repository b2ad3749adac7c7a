/* An ELF file on disk: a program, a library or a debug file. */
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

/* Takes over `fd`, which may be -1. Null if it is no 64-bit little-endian ELF file. */
struct elf_file *elf_file_open(int fd, const char *path);
void elf_file_close(struct elf_file **file);

/* Null if the section is absent, or has no bytes in this file. */
const Elf64_Shdr *elf_file_find(const struct elf_file *file, const char *name);
struct bytes elf_file_section(const struct elf_file *file, const char *name);
struct bytes elf_file_range(const struct elf_file *file, uint64_t offset, uint64_t size);

/* The bytes from a link-time address to the end of its segment. */
struct bytes elf_file_at(const struct elf_file *file, uint64_t address);

/* Where its strings are. */
struct bytes elf_file_constants(const struct elf_file *file);
bool elf_file_has_constant(const struct elf_file *file, const char *text);
bool elf_file_has_dwarf(const struct elf_file *file);

/* The file of symbols in .gnu_debugdata, which Fedora and RHEL leave in stripped binaries. */
struct elf_file *elf_file_embedded_symbols(const struct elf_file *file);
