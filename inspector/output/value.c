#include "output/value.h"

#include <assert.h>
#include <math.h>

#include "base/text.h"
#include "output/escape.h"

enum { MAX_LONG_NAME_COLUMNS = 100 };

static struct value of_integer(enum value_kind kind, int64_t integer)
{
    return (struct value){.kind = kind, .is_known = true, .integer = integer};
}

static struct value of_real(enum value_kind kind, double real)
{
    return (struct value){.kind = kind, .is_known = isfinite(real), .real = real};
}

static struct value of_text(enum value_kind kind, const char *text)
{
    return (struct value){.kind = kind, .is_known = text, .text = text ? text_copy(text) : NULL};
}

struct value value_bytes(uint64_t bytes)
{
    return of_integer(VALUE_BYTES, (int64_t)bytes);
}

struct value value_count(uint64_t count)
{
    return of_integer(VALUE_COUNT, (int64_t)count);
}

struct value value_integer(int64_t integer)
{
    return of_integer(VALUE_INTEGER, integer);
}

struct value value_number(double number)
{
    return of_real(VALUE_NUMBER, number);
}

struct value value_share(double share)
{
    return of_real(VALUE_SHARE, share);
}

struct value value_seconds(double seconds)
{
    return of_real(VALUE_SECONDS, seconds);
}

struct value value_address(uint64_t address)
{
    return of_integer(VALUE_ADDRESS, (int64_t)address);
}

struct value value_bool(bool truth)
{
    return of_integer(VALUE_BOOL, truth);
}

struct value value_text(const char *text)
{
    return of_text(VALUE_TEXT, text);
}

struct value value_name(const char *name)
{
    return of_text(VALUE_NAME, name);
}

struct value value_path(const char *path)
{
    return of_text(VALUE_PATH, path);
}

struct value value_null(void)
{
    return value_text(NULL);
}

struct value value_list(void)
{
    return (struct value){.kind = VALUE_LIST, .is_known = true};
}

void value_append(struct value *list, struct value item)
{
    assert(list->kind == VALUE_LIST);
    vec_push(&list->items, item);
}

struct value value_names(const name_vec *names)
{
    struct value list = value_list();
    vec_each (name, names)
        value_append(&list, value_name(*name));
    return value_if(names->len, list);
}

struct value value_long_name(const char *name, const char *mark)
{
    AUTO_FREE char *printable = text_printable(name ? name : "");
    AUTO_FREE char *shortened = text_shortened(printable, MAX_LONG_NAME_COLUMNS, false);
    return value_shown_as(value_name(name), "%s%s", shortened, mark);
}

struct value value_uncut(struct value value)
{
    assert(value.kind == VALUE_NAME || value.kind == VALUE_PATH);
    value.kind = VALUE_TEXT;
    return value;
}

struct value value_source_line(const char *file, uint32_t line)
{
    return *file && line ? value_shown_as(value_path(file), "%s:%u", file, line) : value_path(file);
}

struct value value_if(bool is_known, struct value value)
{
    if (is_known)
        return value;
    value_free(&value);
    return (struct value){.kind = value.kind};
}

struct value value_shown_as(struct value value, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *shown = text_format_list(format, arguments);
    va_end(arguments);
    alloc_free(value.shown);
    value.shown = shown;
    return value;
}

struct value value_shown_if(bool is_shown, struct value value)
{
    return is_shown ? value : value_shown_as(value, "%s", "");
}

static char *join_items(const struct value *list)
{
    char *joined = text_copy("");
    vec_each (item, &list->items) {
        AUTO_FREE char *text = value_for_people(item);
        text_append(&joined, ", ", "%s", text);
    }
    return joined;
}

char *value_for_people(const struct value *value)
{
    if (value->shown)
        return text_printable(value->shown);
    if (!value->is_known)
        return text_copy("");
    switch (value->kind) {
    case VALUE_BYTES:
        return text_copy(human_bytes((double)(uint64_t)value->integer).text);
    case VALUE_COUNT:
        return text_copy(human_count((double)(uint64_t)value->integer).text);
    case VALUE_INTEGER:
        return text_format("%lld", (long long)value->integer);
    case VALUE_NUMBER:
        return text_copy(human_count(value->real).text);
    case VALUE_SHARE:
        return text_format("%.1f%%", 100 * value->real);
    case VALUE_SECONDS:
        return text_copy(human_seconds(value->real).text);
    case VALUE_ADDRESS:
        return text_format("0x%llx", (unsigned long long)value->integer);
    case VALUE_BOOL:
        return text_copy(value->integer ? "yes" : "no");
    case VALUE_LIST:
        return join_items(value);
    default:
        return text_printable(value->text);
    }
}

void value_free(struct value *value)
{
    vec_each (item, &value->items)
        value_free(item);
    vec_free(&value->items);
    alloc_free(value->text);
    alloc_free(value->shown);
}
