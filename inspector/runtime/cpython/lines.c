#include "runtime/cpython/lines.h"

enum { MAX_TABLE_BYTES = 1 << 20 };

struct line_table {
    const struct object_reader *reader;
    uint64_t at, end;
    uint32_t line;
};

static uint8_t next_byte(struct line_table *table)
{
    return table->at < table->end ? byte_at(table->reader, table->at++) : 0;
}

/* Up to 3.10, a pair of bytes has a step in the code and a step in the lines. Up to 3.9 the line
 * changes after that code, and in 3.10 before it. */
static void run_pairs(struct line_table *table, int64_t offset, bool changes_before)
{
    enum { NO_LINE = -128 };
    while (table->at < table->end && offset >= 0) {
        offset -= next_byte(table);
        int step = next_byte(table);
        step -= step > INT8_MAX ? UINT8_MAX + 1 : 0;
        if (changes_before ? step != NO_LINE : offset >= 0)
            table->line += (uint32_t)step;
    }
}

/* It has six bits in each byte, and its sign in the lowest. */
static uint32_t next_signed(struct line_table *table)
{
    enum { MORE = 64, MAX_SHIFT = 24 };
    uint32_t value = 0, byte = MORE;
    for (unsigned shift = 0; (byte & MORE) && shift <= MAX_SHIFT; shift += 6)
        value |= ((byte = next_byte(table)) % MORE) << shift;
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11 on, only an entry's first byte has the top bit. It also has the entry's form, and the
 * number of its instructions. */
static void run_entries(struct line_table *table, int64_t offset)
{
    enum { FIRST = 0x80, ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14 };
    while (table->at < table->end && offset >= 0) {
        uint8_t first = next_byte(table), form = first >> 3 & 15;
        if (!(first & FIRST))
            continue;
        if (form == NO_COLUMNS || form == LONG)
            table->line += next_signed(table);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            table->line += (uint32_t)(form - ONE_LINE);
        offset -= 2LL * ((first & 7) + 1);
    }
}

uint32_t line_at(const struct object_reader *self, uint64_t code, int64_t offset)
{
    uint64_t bytes = word_at(self, code + self->at.code_lines), data = bytes + self->at.bytes_data;
    struct line_table table = {self, data, data + MIN(size_of(self, bytes), MAX_TABLE_BYTES),
                               (uint32_t)int_at(self, code + self->at.code_first_line)};
    if (self->at.minor >= 11)
        run_entries(&table, offset);
    else
        run_pairs(&table, offset, self->at.minor == 10);
    return table.line;
}
