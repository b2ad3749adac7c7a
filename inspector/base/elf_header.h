/* Reads the ELF header and the program headers of a program or library, from a file or from a
 * target's memory. All addresses in the result are link-time addresses. */
#pragma once

#include <elf.h>

#include "base/cursor.h"
#include "base/memory.h"

enum { MAX_ELF_SEGMENTS = 16, BUILD_ID_TEXT = 2 * 64 + 1 };

struct elf_segment {
    struct range range; /* link-time addresses */
    uint64_t offset;
    uint64_t stored; /* bytes that come from the file */
    unsigned access; /* PF_R, PF_W and PF_X */
};

struct elf_header {
    unsigned machine;
    struct elf_segment segments[MAX_ELF_SEGMENTS]; /* the PT_LOAD segments, in address order */
    size_t segment_count;
    struct range extent; /* of all segments */
    struct range relro;
    uint64_t dynamic;  /* the address of the dynamic section, or 0 */
    uint64_t tls_size; /* with room for its alignment */
    struct range tls;  /* the PT_TLS segment, from which each thread's block is initialized */
    uint64_t tls_alignment;
    char build_id[BUILD_ID_TEXT]; /* lower-case hex, or "" */
};

/* Reads the headers that are mapped at `address`. Returns false unless a 64-bit little-endian
 * program or library starts there. Impossible segments are skipped. */
bool elf_header_read(const struct memory *memory, uint64_t address, struct elf_header *header);

/* Does the same for the bytes of a file. */
bool elf_header_parse(struct bytes file, struct elf_header *header);

/* Returns the load bias, which is run-time minus link-time addresses, given the `address` at which
 * the file's first byte is mapped. */
static inline uint64_t elf_header_bias(const struct elf_header *header, uint64_t address)
{
    return address - (header->segments[0].range.start - header->segments[0].offset);
}

/* Returns the segment that holds the link-time `address`, or null. */
const struct elf_segment *elf_header_segment(const struct elf_header *header, uint64_t address);

/* Writes the GNU build ID among ELF notes to `text`, as hex. Returns false, with `text` unchanged,
 * if there is none. */
bool build_id_from_notes(struct bytes notes, char text[BUILD_ID_TEXT]);

/* Writes the first 64 bytes of `id` to `text`, as hex. */
void build_id_from_bytes(struct bytes id, char text[BUILD_ID_TEXT]);
