#include "base/elf_header.h"

#include "base/alloc.h"

/* The limits size buffers on the stack. A file is read as memory at FILE_BASE, since address 0 can
 * never be read. */
enum { MAX_PROGRAM_HEADERS = 128, MAX_NOTE_BYTES = 1024, FILE_BASE = 4096 };

void build_id_from_bytes(struct bytes id, char text[BUILD_ID_TEXT])
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < MIN(id.len, BUILD_ID_TEXT / 2); i++) {
        *text++ = digits[id.at[i] >> 4];
        *text++ = digits[id.at[i] & 15];
    }
    *text = '\0';
}

bool build_id_from_notes(struct bytes notes, char text[BUILD_ID_TEXT])
{
    for (struct cursor cursor = cursor_at(notes, 0); cursor.left;) {
        uint64_t owner_size = cursor_uint(&cursor, 4), size = cursor_uint(&cursor, 4);
        uint64_t type = cursor_uint(&cursor, 4);
        struct cursor owner = cursor_split(&cursor, align_up(owner_size, 4));
        struct bytes id = {cursor_take(&cursor, size), size};
        if (id.at && size && type == NT_GNU_BUILD_ID && !strcmp(cursor_string(&owner), "GNU")) {
            build_id_from_bytes(id, text);
            return true;
        }
        cursor_take(&cursor, align_up(size, 4) - size);
    }
    return false;
}

static void add_entry(const struct memory *memory, uint64_t address, const Elf64_Phdr *entry,
                      struct elf_header *header)
{
    if (entry->p_vaddr >= ADDRESS_LIMIT || entry->p_memsz >= ADDRESS_LIMIT ||
        entry->p_offset >= ADDRESS_LIMIT)
        return;
    struct range range = {entry->p_vaddr, entry->p_vaddr + entry->p_memsz};
    if (entry->p_type == PT_LOAD && header->segment_count < MAX_ELF_SEGMENTS &&
        range.start >= header->extent.end) {
        if (!header->segment_count)
            header->extent.start = range.start;
        header->extent.end = range.end;
        header->segments[header->segment_count++] = (struct elf_segment){
            range, entry->p_offset, MIN(entry->p_filesz, entry->p_memsz), entry->p_flags & 7};
    } else if (entry->p_type == PT_GNU_RELRO) {
        header->relro = range;
    } else if (entry->p_type == PT_DYNAMIC) {
        header->dynamic = range.start;
    } else if (entry->p_type == PT_TLS) {
        header->tls_alignment = MAX(MIN(entry->p_align, 4096), 1);
        header->tls_size = entry->p_memsz + header->tls_alignment;
        header->tls = range;
    } else if (entry->p_type == PT_NOTE && !header->build_id[0]) {
        uint8_t notes[MAX_NOTE_BYTES];
        size_t size = MIN(entry->p_filesz, sizeof notes);
        if (memory_read(memory, address + entry->p_offset, notes, size))
            build_id_from_notes((struct bytes){notes, size}, header->build_id);
    }
}

bool elf_header_read(const struct memory *memory, uint64_t address, struct elf_header *header)
{
    Elf64_Ehdr start;
    Elf64_Phdr entries[MAX_PROGRAM_HEADERS];
    if (!memory_read(memory, address, &start, sizeof start) ||
        memcmp(start.e_ident, ELFMAG, SELFMAG) != 0 || start.e_ident[EI_CLASS] != ELFCLASS64 ||
        start.e_ident[EI_DATA] != ELFDATA2LSB ||
        (start.e_type != ET_EXEC && start.e_type != ET_DYN) ||
        start.e_phentsize != sizeof *entries || start.e_phnum > COUNT_OF(entries) ||
        start.e_phoff >= ADDRESS_LIMIT ||
        !memory_read(memory, address + start.e_phoff, entries, start.e_phnum * sizeof *entries))
        return false;
    *header = (struct elf_header){.machine = start.e_machine};
    for (size_t i = 0; i < start.e_phnum; i++)
        add_entry(memory, address, &entries[i], header);
    return header->segment_count;
}

static bool read_file(void *self, uint64_t address, void *buffer, size_t size)
{
    struct cursor cursor = cursor_at(*(const struct bytes *)self, address - FILE_BASE);
    const uint8_t *bytes = cursor_take(&cursor, size);
    if (bytes)
        memcpy(buffer, bytes, size);
    return bytes;
}

bool elf_header_parse(struct bytes file, struct elf_header *header)
{
    return elf_header_read(&(struct memory){.read = read_file, .self = &file}, FILE_BASE, header);
}

const struct elf_segment *elf_header_segment(const struct elf_header *header, uint64_t address)
{
    for (size_t i = 0; i < header->segment_count; i++)
        if (range_has(header->segments[i].range, address))
            return &header->segments[i];
    return NULL;
}
