#include "graph/typing/contents.h"

#include "graph/described/described.h"
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "runtime/runtimes.h"

enum { MAX_LINE_LEN = 600, MAX_TEXT_LEN = 64, ELEMENTS_SHOWN = 4, WORDS_SHOWN = 8 };
enum { MAX_DEPTH = 12, MAX_VISITS = 4096 };

struct line {
    const struct graph *graph;
    char text[MAX_LINE_LEN];
    size_t length;
    unsigned visits;
};

PRINTF_LIKE(2, 3) static void put(struct line *line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length =
        vsnprintf(line->text + line->length, sizeof line->text - line->length, format, arguments);
    va_end(arguments);
    line->length = MIN(line->length + (size_t)MAX(length, 0), sizeof line->text - 1);
}

static uint64_t number_at(const struct line *line, uint64_t address, uint64_t size)
{
    uint64_t value;
    return memory_uint(line->graph->memory, address, MIN(size, WORD), &value) ? value : 0;
}

static void put_text(struct line *line, uint64_t address, uint64_t most)
{
    uint64_t i = 0, byte;
    put(line, "\"");
    for (; i < MIN(most, MAX_TEXT_LEN) && (byte = number_at(line, address + i, 1)); i++)
        put(line,
            byte < ' ' || byte > '~'      ? "\\x%02x"
            : byte == '"' || byte == '\\' ? "\\%c"
                                          : "%c",
            (int)byte);
    put(line, i == MAX_TEXT_LEN && i < most ? "\"..." : "\"");
}

static void put_scalar(struct line *line, const struct type *type, uint64_t address)
{
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } value = {number_at(line, address, type->size)};
    unsigned unused = type->size && type->size < WORD ? 8 * (WORD - (unsigned)type->size) : 0;
    if (type->size > WORD)
        put(line, "...");
    else if (type->form == TYPE_FLOAT)
        put(line, "%g", type->size == WORD ? value.wide : (double)value.narrow);
    else if (type->form == TYPE_SIGNED)
        put(line, "%lld", (long long)(value.bits << unused) >> unused);
    else
        put(line, type->form == TYPE_POINTER ? "%#llx" : "%llu", (unsigned long long)value.bits);
}

static void put_pointer(struct line *line, const struct type *type, uint64_t address)
{
    uint64_t target = number_at(line, address, WORD);
    put_scalar(line, type, address);
    if (type_target(type)->form == TYPE_CHARACTER && number_at(line, target, 1)) {
        put(line, " ");
        put_text(line, target, UINT64_MAX);
    }
}

static void put_string(struct line *line, enum shape shape, const uint64_t *values,
                       uint64_t address)
{
    struct sequence text = sequence_decode(shape, values, 1);
    /* The header of a prefixed string is not read, since its terminator serves as well. */
    put_text(line, text.is_inline ? address + 1 : values[0],
             shape == SHAPE_PREFIXED_STRING ? UINT64_MAX : text.length);
}

/* Returns false unless the type is a container that is better not shown by its members. */
static bool put_container(struct line *line, const struct type *type, uint64_t address)
{
    struct part parts[MAX_PARTS] = {0};
    const struct container *row = runtimes_find_container(type, parts);
    if (!row)
        return false;
    bool wraps_text = row->shape == SHAPE_WRAPPER && row->is_text &&
                      member_find(type, row->inner_parts[0], &parts[0]) &&
                      member_find(type, row->inner_parts[1], &parts[1]);
    if (row->shape >= SHAPE_OPTIONAL && !wraps_text)
        return false;
    uint64_t values[MAX_PARTS];
    for (size_t i = 0; i < MAX_PARTS; i++)
        values[i] = number_at(line, address + parts[i].offset, WORD);
    if (row->is_text)
        put_string(line, wraps_text ? SHAPE_STRING : row->shape, values, address);
    else if (index_find(&line->graph->index, values[0]).object != NONE)
        put(line, "<at %#llx>", (unsigned long long)values[0]);
    else
        put(line, "<>");
    return true;
}

static void put_value(struct line *line, const struct type *type, uint64_t address, unsigned depth);

static void put_elements(struct line *line, const struct type *element, uint64_t address,
                         uint64_t count, unsigned depth)
{
    if (element->form == TYPE_CHARACTER) {
        put_text(line, address, count);
        return;
    }
    put(line, "[");
    for (uint64_t i = 0; element->size && i < MIN(count, ELEMENTS_SHOWN); i++) {
        put(line, "%s", i ? ", " : "");
        put_value(line, element, address + i * element->size, depth + 1);
    }
    put(line, count > ELEMENTS_SHOWN || !element->size ? ", ...]" : "]");
}

static void put_variant(struct line *line, const member_vec *members, uint64_t address,
                        unsigned depth)
{
    const struct type_member *tag = members->at, *chosen = NULL;
    uint64_t size = tag->role == MEMBER_TAG ? MIN(tag->type->size, WORD) : 0,
             value = number_at(line, address + tag->offset, size);
    uint64_t mask = size < WORD ? (1ULL << 8 * size) - 1 : UINT64_MAX;
    vec_each (member, members)
        if ((member->role == MEMBER_VARIANT && (member->value & mask) == value) ||
            (member->role == MEMBER_LAST_VARIANT && !chosen))
            chosen = member;
    put(line, "%s", chosen ? chosen->name : "?");
    if (chosen && type_members(chosen->type)->len) {
        put(line, " ");
        put_value(line, chosen->type, address + chosen->offset, depth + 1);
    }
}

static bool is_shown(const struct type_member *member)
{
    bool is_empty = member->type->form == TYPE_STRUCT && !type_members(member->type)->len;
    return (member->role == MEMBER_DATA || member->role == MEMBER_BASE) && !is_empty &&
           !runtimes_is_vtable_member(member->name);
}

static void put_struct(struct line *line, const struct type *type, uint64_t address, unsigned depth)
{
    const member_vec *members = type_members(type);
    size_t count = 0, shown = 0;
    vec_each (member, members)
        count += is_shown(member);
    bool is_wrapper = count == 1 && runtimes_is_library_type(type_name(type));
    put(line, "%s", is_wrapper ? "" : "{");
    vec_each (member, members) {
        if (!is_shown(member))
            continue;
        bool has_name = *member->name && !is_wrapper;
        put(line, "%s%s%s", shown++ ? ", " : "", has_name ? member->name : "",
            has_name ? " = " : "");
        put_value(line, member->type, address + member->offset, depth + 1);
    }
    put(line, "%s", is_wrapper ? "" : "}");
}

static void put_value(struct line *line, const struct type *type, uint64_t address, unsigned depth)
{
    const member_vec *members = type_members(type);
    if (depth > MAX_DEPTH || ++line->visits > MAX_VISITS || type->form == TYPE_UNION)
        put(line, "...");
    else if (type_is_scalar(type))
        put_scalar(line, type, address);
    else if (type->form == TYPE_POINTER)
        put_pointer(line, type, address);
    else if (type->form == TYPE_ARRAY)
        put_elements(line, type_target(type), address, type->count, depth);
    else if (members->len && members->at->role >= MEMBER_TAG)
        put_variant(line, members, address, depth);
    else if (!put_container(line, type, address))
        put_struct(line, type, address, depth);
}

char *contents_describe(const struct graph *graph, uint64_t address)
{
    struct slot slot = index_find(&graph->index, address);
    struct line line = {.graph = graph};
    if (slot.object == NONE || !memory_uint(graph->memory, slot.start, 1, &(uint64_t){0}))
        return text_copy("(it cannot be read)");
    const struct type_info *type_info = graph_type_info(graph, slot.object);
    uint64_t start = slot.start + MIN(type_info->offset, slot.size),
             space = slot.start + slot.size - start;
    AUTO_FREE char *text =
        is_described(graph, slot.object)
            ? graph->described->rules->text(graph->described->reader,
                                            described_address(graph, slot.object))
            : NULL;
    if (text)
        return text_format("\"%s\"", text);
    if (type_info->is_text)
        put_text(&line, start, space);
    else if (type_info->type && type_info->is_array && type_info->type->size)
        put_elements(&line, type_info->type, start, space / type_info->type->size, 0);
    else if (type_info->type && type_info->type->size <= space)
        put_value(&line, type_info->type, start, 0);
    for (uint64_t i = 0, count = line.length ? 0 : MIN(slot.size / WORD, WORDS_SHOWN); i < count;
         i++)
        put(&line, "%s%016llx%s", i ? " " : "",
            (unsigned long long)number_at(&line, slot.start + WORD * i, WORD),
            i + 1 == count && WORD * count < slot.size ? " ..." : "");
    return text_format("%s%s", line.text, line.length == sizeof line.text - 1 ? "..." : "");
}
