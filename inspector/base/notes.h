/* What a reader must know about a result. Damage is a note, not an error: the work goes on. */
#pragma once

#include <stdbool.h>

#include "base/note_codes.h"
#include "base/vec.h"

/* The order matters: a page lists warnings in it, and a stored comment is matched against the
 * prefixes from the last level to the first. */
enum note_level {
    LEVEL_FACT,    /* a line of the header, as "key: value" */
    LEVEL_WARNING, /* the counts are complete, but may mislead */
    LEVEL_SYMBOLS, /* names are missing or unverified; symbolizing again replaces these */
    LEVEL_PARTIAL, /* counts are missing: exit status 3 */
    LEVELS,
};

enum note_code {
#define AS_ENUMERATOR(code, level, name) NOTE_##code,
    NOTE_CODES(AS_ENUMERATOR)
#undef AS_ENUMERATOR
        NOTE_CODE_COUNT
};

struct note {
    enum note_code code;
    enum note_level level; /* It follows from the code. */
    char *text;            /* The whole note, in valid UTF-8, as scripts and profiles get it. */
    char *key;             /* What a fact is about, such as "process", or null. */
    const char *value;     /* The end of `text`: all that follows the key and its colon. */
    char *module;          /* The path of the module that the note is about, or null. */
};
typedef VEC(struct note) note_vec;

/* Appends a note. A repeated note is dropped, and so are the notes beyond the first few hundred of
 * a level, because a damaged target could give one for each object.
 *
 * A fact that is given as one line, as a stored profile has it, gets its key here: the key is the
 * lower-case words before the first ": ". No other code looks into a note's text. */
void notes_add(note_vec *notes, enum note_code code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Appends a note about one module, which notes_drop_about can remove. `module` may be null. */
void notes_add_about(note_vec *notes, enum note_code code, const char *module, const char *format,
                     ...) PRINTF_LIKE(4, 5);
/* Appends a fact, whose text is "key: value". The code must be of LEVEL_FACT. */
void notes_add_fact(note_vec *notes, enum note_code code, const char *key, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Appends a copy of the note, unless `to` has it already. */
void notes_copy_one(note_vec *to, const struct note *note);
/* Appends copies of the notes in `from` that `to` does not have yet. */
void notes_copy(note_vec *to, const note_vec *from);
void notes_free(note_vec *notes);

/* Whether any note says that counts are missing. */
bool notes_are_partial(const note_vec *notes);
/* Returns the first note with this code, or null. */
const struct note *notes_find(const note_vec *notes, enum note_code code);
/* Returns the value of the fact that names the process, such as "server (pid 7)", or null. */
const char *notes_process(const note_vec *notes);
/* These remove each note that has the code, the level or the module. The rest keep their order. */
void notes_drop_code(note_vec *notes, enum note_code code);
void notes_drop_level(note_vec *notes, enum note_level level);
void notes_drop_about(note_vec *notes, const char *module);

/* Returns what stands before a note's text on standard error and in a stored profile. */
const char *note_prefix(enum note_level level);
/* Returns the stable name that JSON and stored profiles have for the code. */
const char *note_code_name(enum note_code code);
/* Returns the code that has this name and level. A name that is not known, as from a newer release,
 * gives the level's general code. */
enum note_code note_code_named(const char *name, enum note_level level);
