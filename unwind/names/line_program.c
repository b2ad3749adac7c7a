#include "unwind/names/line_program.h"

#include "base/sort.h"
#include "unwind/dwarf/debug_units.h"

struct program {
    const struct debug_image *image;
    uint64_t offset;
    struct cursor code;
    size_t offset_size;
    unsigned version, instruction_size, line_range, opcode_base;
    int line_base;
    const uint8_t *operand_counts;
};

struct machine {
    uint64_t address;
    uint32_t file, line;
};

struct search {
    const u64_vec *addresses;
    struct line_row *rows;
    size_t next;
    bool in_sequence;
    struct line_row previous;
};

static const char *string_at(struct bytes section, uint64_t offset)
{
    struct cursor cursor = cursor_at(section, offset);
    return cursor_string(&cursor);
}

static uint64_t read_form(const struct program *program, struct cursor *header, uint64_t form,
                          const char **text)
{
    switch (form) {
    case DW_FORM_string:
        *text = cursor_string(header);
        return 0;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
        *text = string_at(form == DW_FORM_strp ? program->image->str : program->image->line_str,
                          cursor_uint(header, program->offset_size));
        return 0;
    case DW_FORM_udata:
        return cursor_varint(header);
    case DW_FORM_data1:
        return cursor_uint(header, 1);
    case DW_FORM_data2:
        return cursor_uint(header, 2);
    case DW_FORM_data4:
        return cursor_uint(header, 4);
    case DW_FORM_data8:
        return cursor_uint(header, 8);
    case DW_FORM_data16:
        cursor_take(header, 16);
        return 0;
    default:
        cursor_take(header, form == DW_FORM_block ? cursor_varint(header) : UINT64_MAX);
        return 0;
    }
}

/* From version 5 on, the lists of folders and of files each start with their own format. */
static void read_described_list(const struct program *program, struct cursor *header,
                                struct line_table *table, bool of_files)
{
    uint64_t columns = cursor_uint(header, 1);
    struct cursor format = *header;
    for (uint64_t i = 0; i < 2 * columns; i++)
        cursor_varint(header);
    for (uint64_t count = cursor_varint(header); columns && count && !header->overrun; count--) {
        struct line_file entry = {.name = ""};
        struct cursor column = format;
        for (uint64_t i = 0; i < columns; i++) {
            const char *text = "";
            uint64_t content = cursor_varint(&column);
            uint64_t number = read_form(program, header, cursor_varint(&column), &text);
            if (content == DW_LNCT_path)
                entry.name = text;
            else if (content == DW_LNCT_directory_index)
                entry.folder = number;
        }
        if (of_files)
            vec_push(&table->files, entry);
        else
            vec_push(&table->folders, entry.name);
    }
}

static void read_plain_lists(struct cursor *header, struct line_table *table)
{
    vec_push(&table->folders, table->build_folder);
    for (const char *name; *(name = cursor_string(header));)
        vec_push(&table->folders, name);
    vec_push(&table->files, {.name = ""});
    for (const char *name; *(name = cursor_string(header));) {
        vec_push(&table->files, {.name = name, .folder = cursor_varint(header)});
        cursor_varint(header); /* time */
        cursor_varint(header); /* size */
    }
}

static bool read_header(struct program *program, struct line_table *table)
{
    struct cursor section = cursor_at(program->image->line, program->offset);
    uint64_t length = cursor_uint(&section, 4);
    program->offset_size = length == UINT32_MAX ? 8 : 4;
    program->code =
        cursor_split(&section, length == UINT32_MAX ? cursor_uint(&section, 8) : length);
    program->version = (unsigned)cursor_uint(&program->code, 2);
    if (program->version >= 5)
        cursor_take(&program->code, 2); /* sizes of an address and of a segment selector */

    struct cursor header =
        cursor_split(&program->code, cursor_uint(&program->code, program->offset_size));
    program->instruction_size = (unsigned)cursor_uint(&header, 1);
    cursor_take(&header, program->version >= 4 ? 2 : 1); /* operations a word, default is_stmt */
    program->line_base = (int)(cursor_uint(&header, 1) ^ 0x80) - 0x80;
    program->line_range = (unsigned)cursor_uint(&header, 1);
    program->opcode_base = (unsigned)cursor_uint(&header, 1);
    program->operand_counts = cursor_take(&header, (uint64_t)program->opcode_base - 1);
    if (program->version < 2 || program->version > 5 || !program->line_range || header.overrun)
        return false;
    if (program->version < 5) {
        read_plain_lists(&header, table);
    } else {
        read_described_list(program, &header, table, false);
        read_described_list(program, &header, table, true);
    }
    return true;
}

/* Gives the previous row to the addresses below this row's, since a row holds until the next one
 * starts. */
static inline void add_row(const struct program *program, struct search *search, struct machine row)
{
    const u64_vec *addresses = search->addresses;
    if (!search->in_sequence)
        search->next = is_live_code(program->image->file, row.address)
                           ? lower_bound(addresses->at, addresses->len, row.address)
                           : addresses->len;
    for (; search->next < addresses->len && addresses->at[search->next] < row.address;
         search->next++)
        if (!search->rows[search->next].found)
            search->rows[search->next] = search->previous;
    search->in_sequence = true;
    search->previous = (struct line_row){row.file, row.line, true, program->offset};
}

static void run(const struct program *program, struct search *search)
{
    static const struct machine initial = {.file = 1, .line = 1};
    struct machine state = initial;
    struct cursor code = program->code;
    /* Most opcodes are special ones, and a division is slow. */
    struct {
        uint32_t bytes, lines;
    } advances[UINT8_MAX + 1];
    for (unsigned special = 0; special <= UINT8_MAX; special++) {
        advances[special].bytes = special / program->line_range * program->instruction_size;
        advances[special].lines = (uint32_t)program->line_base + special % program->line_range;
    }
    while (code.left) {
        unsigned opcode = (unsigned)cursor_uint(&code, 1);
        if (opcode >= program->opcode_base) {
            state.address += advances[opcode - program->opcode_base].bytes;
            state.line += advances[opcode - program->opcode_base].lines;
            add_row(program, search, state);
            continue;
        }
        switch (opcode) {
        case 0: {
            struct cursor operands = cursor_split(&code, cursor_varint(&code));
            uint64_t extended = cursor_uint(&operands, 1);
            if (extended == DW_LNE_set_address) {
                state.address = cursor_uint(&operands, 8);
            } else if (extended == DW_LNE_end_sequence) {
                add_row(program, search, state);
                search->in_sequence = false;
                state = initial;
            }
            break;
        }
        case DW_LNS_copy:
            add_row(program, search, state);
            break;
        case DW_LNS_advance_pc:
            state.address += cursor_varint(&code) * program->instruction_size;
            break;
        case DW_LNS_advance_line:
            state.line += (uint32_t)cursor_leb(&code, true);
            break;
        case DW_LNS_set_file:
            state.file = (uint32_t)cursor_varint(&code);
            break;
        case DW_LNS_const_add_pc:
            state.address += advances[UINT8_MAX - program->opcode_base].bytes;
            break;
        case DW_LNS_fixed_advance_pc:
            state.address += cursor_uint(&code, 2);
            break;
        default:
            for (unsigned i = program->operand_counts[opcode - 1]; i; i--)
                cursor_varint(&code);
        }
    }
}

bool lines_lookup(const struct debug_image *image, uint64_t offset, const char *build_folder,
                  const u64_vec *addresses, struct line_row *rows, struct line_table *table)
{
    struct program program = {.image = image, .offset = offset};
    table->build_folder = build_folder ? build_folder : "";
    if (!read_header(&program, table))
        return false;
    bool lacks_any = false;
    for (size_t i = 0; i < addresses->len; i++)
        lacks_any |= !rows[i].found;
    if (lacks_any)
        run(&program, &(struct search){.addresses = addresses, .rows = rows});
    return true;
}

void lines_look_ahead(const struct debug_image *image, const u64_vec *addresses,
                      struct line_row *rows)
{
    for (struct program program = {.image = image}; debug_image_is_busy(image);
         program.offset = (uint64_t)(program.code.at + program.code.left - image->line.at)) {
        CLEANUP(line_table_free) struct line_table table = {0};
        if (!read_header(&program, &table))
            return;
        run(&program, &(struct search){.addresses = addresses, .rows = rows});
    }
}

static char *join(const char *folder, const char *name)
{
    return name[0] == '/' || !folder[0] ? text_copy(name) : text_format("%s/%s", folder, name);
}

const char *line_table_path(struct line_table *table, uint64_t file)
{
    if (file >= table->files.len || !table->files.at[file].name[0])
        return NULL;
    struct line_file *entry = &table->files.at[file];
    if (!entry->path) {
        /* Folder 0 is the build folder itself, and the others are relative to it. */
        AUTO_FREE char *inner =
            join(entry->folder < table->folders.len ? table->folders.at[entry->folder] : "",
                 entry->name);
        entry->path = join(entry->folder ? table->build_folder : "", inner);
    }
    return entry->path;
}

void line_table_free(struct line_table *table)
{
    vec_each (file, &table->files)
        alloc_free(file->path);
    vec_free(&table->files);
    vec_free(&table->folders);
}
