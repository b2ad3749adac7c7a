#include "service/events.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void events_say(const struct events *events, const char *format, ...)
{
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    events->say(events->context, line);
}

/* Warnings that differ only in their module are said once, from this many on. */
enum { MIN_FOLDED = 3, MODULES_NAMED = 4 };

static bool are_alike(const struct note *a, const struct note *b)
{
    return a->code == b->code && a->module && b->module;
}

static void warn(const struct events *events, const note_vec *notes, const struct note *note)
{
    size_t before = 0, after = 0;
    AUTO_FREE char *others = text_copy("");
    vec_each (other, notes) {
        before += other < note && are_alike(note, other);
        if (other > note && are_alike(note, other) && after++ < MODULES_NAMED)
            text_append(&others, ", ", "%s", path_base(other->module));
    }
    if (before + 1 + after < MIN_FOLDED)
        events_say(events, "%s%s", note_prefix(note->level), note->text);
    else if (!before)
        events_say(events, "%s%s; the same holds for %zu more: %s%s", note_prefix(note->level),
                   note->text, after, others, after > MODULES_NAMED ? " and others" : "");
}

enum outcome events_warn(const struct events *events, const note_vec *notes)
{
    vec_each (note, notes)
        if (note->level != LEVEL_FACT)
            warn(events, notes, note);
    return notes_are_partial(notes) ? OUTCOME_PARTIAL : OUTCOME_COMPLETE;
}
