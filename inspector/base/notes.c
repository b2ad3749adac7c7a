#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum { MOST_OF_A_KIND = 256 };

void notes_add(note_vec *notes, enum note_kind kind, const char *format, ...)
{
    char raw[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);

    char *text = text_as_utf8(raw, strlen(raw));
    size_t of_kind = 0;
    vec_each (note, notes) {
        if (note->kind == kind && (++of_kind == MOST_OF_A_KIND || !strcmp(note->text, text))) {
            free(text);
            return;
        }
    }
    vec_push(notes, {kind, text});
}

void notes_copy(note_vec *to, const note_vec *from)
{
    vec_each (note, from)
        notes_add(to, note->kind, "%s", note->text);
}

bool notes_have(const note_vec *notes, enum note_kind kind)
{
    vec_each (note, notes)
        if (note->kind == kind)
            return true;
    return false;
}

void notes_drop(note_vec *notes, bool (*matches)(const struct note *note, const void *context),
                const void *context)
{
    size_t kept = 0;
    vec_each (note, notes) {
        if (matches(note, context))
            free(note->text);
        else
            notes->at[kept++] = *note;
    }
    notes->len = kept;
}

void notes_free(note_vec *notes)
{
    vec_each (note, notes)
        free(note->text);
    vec_free(notes);
}

const char *note_prefix(enum note_kind kind)
{
    static const char *const prefixes[NOTE_KINDS] = {
        [NOTE_FACT] = "",
        [NOTE_WARNING] = "warning: ",
        [NOTE_SYMBOLS] = "warning: symbols: ",
        [NOTE_PARTIAL] = "warning: partial: ",
    };
    return prefixes[kind];
}

void notes_parse(note_vec *notes, const char *line)
{
    enum note_kind kind = NOTE_KINDS - 1;
    while (!starts_with(line, note_prefix(kind)))
        kind--;
    notes_add(notes, kind, "%s", line + strlen(note_prefix(kind)));
}
