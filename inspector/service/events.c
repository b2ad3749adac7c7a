#include "service/events.h"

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

enum outcome events_warn(const struct events *events, const note_vec *notes)
{
    vec_each (note, notes)
        if (note->level != LEVEL_FACT)
            events_say(events, "%s%s", note_prefix(note->level), note->text);
    return notes_are_partial(notes) ? OUTCOME_PARTIAL : OUTCOME_COMPLETE;
}
