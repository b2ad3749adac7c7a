/* What a reader must know about a result. Damage is a note, not an error: the work goes on. */
#pragma once

#include <stdbool.h>

#include "base/vec.h"

enum note_kind {
    NOTE_FACT,    /* a line of the header */
    NOTE_WARNING, /* the counts are complete, but may mislead */
    NOTE_SYMBOLS, /* names are missing or unverified; symbolizing again replaces these */
    NOTE_PARTIAL, /* counts are missing: exit status 3 */
    NOTE_KINDS,
};

struct note {
    enum note_kind kind;
    char *text;
};

typedef VEC(struct note) note_vec;

/* Repeats are dropped, and so are notes beyond the first few hundred of a kind. */
void notes_add(note_vec *notes, enum note_kind kind, const char *format, ...) PRINTF_LIKE(3, 4);
void notes_copy(note_vec *to, const note_vec *from);
bool notes_have(const note_vec *notes, enum note_kind kind);
void notes_drop(note_vec *notes, bool (*matches)(const struct note *note, const void *context),
                const void *context);
void notes_free(note_vec *notes);

/* What stands before a note's text on standard error and in a stored profile. */
const char *note_prefix(enum note_kind kind);

/* Takes back a line that was written with its prefix. */
void notes_parse(note_vec *notes, const char *line);
