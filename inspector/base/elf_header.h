/* What the first page of an ELF file says, whether it is on disk or in a target's memory. */
#pragma once

#include <elf.h>

#include "base/cursor.h"
#include "base/memory.h"

enum { MAX_ELF_SEGMENTS = 16, BUILD_ID_TEXT = 2 * 64 + 1 };

struct elf_segment {
    struct range range; /* link-time addresses */
    uint64_t offset;
    uint64_t stored; /* bytes that come from the file */
    unsigned access;
};

struct elf_header {
    unsigned machine;
    struct elf_segment segments[MAX_ELF_SEGMENTS];
    size_t segment_count;
    struct range extent; /* of all segments */
    struct range relro;
    uint64_t dynamic;
    uint64_t tls_size; /* with room for its alignment */
    struct range tls;  /* the block's first image, in link-time addresses */
    uint64_t tls_alignment;
    char build_id[BUILD_ID_TEXT]; /* lower-case hex, or "" */
};

/* False unless a 64-bit little-endian program or library starts at `address`. */
bool elf_header_read(const struct memory *memory, uint64_t address, struct elf_header *header);
bool elf_header_parse(struct bytes file, struct elf_header *header);

/* What was added to link-time addresses, given where the file's first byte is mapped. */
static inline uint64_t elf_header_bias(const struct elf_header *header, uint64_t address)
{
    return address - (header->segments[0].range.start - header->segments[0].offset);
}

const struct elf_segment *elf_header_segment(const struct elf_header *header, uint64_t address);

/* Finds the GNU build ID among ELF notes. */
bool build_id_from_notes(struct bytes notes, char text[BUILD_ID_TEXT]);
void build_id_from_bytes(struct bytes id, char text[BUILD_ID_TEXT]);
