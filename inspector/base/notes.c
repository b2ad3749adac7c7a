#include "base/notes.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum { MAX_OF_A_LEVEL = 256, MAX_NOTE_LEN = 4095 };
#define KEY_SEPARATOR ": "

static const struct {
    enum note_level level;
    const char *name;
} codes[] = {
#define AS_ROW(code, level, name) {LEVEL_##level, name},
    NOTE_CODES(AS_ROW)
#undef AS_ROW
};

static void note_free(struct note *note)
{
    alloc_free(note->text);
    alloc_free(note->key);
    alloc_free(note->module);
}

static char *copy_or_null(const char *text)
{
    return text ? text_as_utf8(text, strlen(text)) : NULL;
}

/* `key` is null, or `text` begins with it and a separator. */
static void append(note_vec *notes, enum note_code code, const char *module, const char *key,
                   const char *text)
{
    struct note added = {code, codes[code].level, text_as_utf8(text, strlen(text)),
                         copy_or_null(key), .module = copy_or_null(module)};
    added.value = added.text + (key ? strlen(key) + strlen(KEY_SEPARATOR) : 0);
    size_t of_level = 0;
    vec_each (note, notes) {
        if (note->level != added.level)
            continue;
        if (++of_level == MAX_OF_A_LEVEL || !strcmp(note->text, added.text)) {
            note_free(&added);
            return;
        }
    }
    vec_push(notes, added);
}

static void add(note_vec *notes, enum note_code code, const char *module, const char *format,
                va_list arguments)
{
    char text[MAX_NOTE_LEN + 1];
    vsnprintf(text, sizeof text, format, arguments);
    size_t key_len = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_ ");
    bool has_key = codes[code].level == LEVEL_FACT && starts_with(text + key_len, KEY_SEPARATOR);
    AUTO_FREE char *key = has_key ? text_copy_n(text, key_len) : NULL;
    append(notes, code, module, key, text);
}

void notes_add_fact(note_vec *notes, enum note_code code, const char *key, const char *format, ...)
{
    char text[MAX_NOTE_LEN + 1];
    size_t start = (size_t)snprintf(text, sizeof text, "%s" KEY_SEPARATOR, key);
    assert(codes[code].level == LEVEL_FACT && start < sizeof text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + start, sizeof text - start, format, arguments);
    va_end(arguments);
    append(notes, code, NULL, key, text);
}

void notes_add(note_vec *notes, enum note_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(notes, code, NULL, format, arguments);
    va_end(arguments);
}

void notes_add_about(note_vec *notes, enum note_code code, const char *module, const char *format,
                     ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(notes, code, module, format, arguments);
    va_end(arguments);
}

void notes_copy_one(note_vec *to, const struct note *note)
{
    append(to, note->code, note->module, note->key, note->text);
}

void notes_copy(note_vec *to, const note_vec *from)
{
    vec_each (note, from)
        notes_copy_one(to, note);
}

void notes_free(note_vec *notes)
{
    vec_each (note, notes)
        note_free(note);
    vec_free(notes);
}

bool notes_are_partial(const note_vec *notes)
{
    vec_each (note, notes)
        if (note->level == LEVEL_PARTIAL)
            return true;
    return false;
}

const struct note *notes_find(const note_vec *notes, enum note_code code)
{
    vec_each (note, notes)
        if (note->code == code)
            return note;
    return NULL;
}

static void drop(note_vec *notes,
                 bool (*matches)(const struct note *note, const struct note *model),
                 struct note model)
{
    size_t kept = 0;
    vec_each (note, notes) {
        if (matches(note, &model))
            note_free(note);
        else
            notes->at[kept++] = *note;
    }
    notes->len = kept;
}

static bool has_same_code(const struct note *note, const struct note *model)
{
    return note->code == model->code;
}

static bool has_same_level(const struct note *note, const struct note *model)
{
    return note->level == model->level;
}

static bool has_same_module(const struct note *note, const struct note *model)
{
    return note->module && !strcmp(note->module, model->module);
}

void notes_drop_code(note_vec *notes, enum note_code code)
{
    drop(notes, has_same_code, (struct note){.code = code});
}

void notes_drop_level(note_vec *notes, enum note_level level)
{
    drop(notes, has_same_level, (struct note){.level = level});
}

void notes_drop_about(note_vec *notes, const char *module)
{
    drop(notes, has_same_module, (struct note){.module = (char *)module});
}

const char *note_prefix(enum note_level level)
{
    static const char *const prefixes[LEVELS] = {
        [LEVEL_FACT] = "",
        [LEVEL_WARNING] = "warning: ",
        [LEVEL_SYMBOLS] = "warning: symbols: ",
        [LEVEL_PARTIAL] = "warning: partial: ",
    };
    return prefixes[level];
}

const char *note_code_name(enum note_code code)
{
    return codes[code].name;
}

enum note_code note_code_named(const char *name, enum note_level level)
{
    static const enum note_code unknown[LEVELS] = {NOTE_COMMENT, NOTE_WARNING, NOTE_SYMBOLS,
                                                   NOTE_PARTIAL};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].level == level && !strcmp(codes[i].name, name))
            return (enum note_code)i;
    return unknown[level];
}

const char *notes_process(const note_vec *notes)
{
    const struct note *fact = notes_find(notes, NOTE_PROCESS);
    return fact && fact->key ? fact->value : NULL;
}
