#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *error, enum error_kind kind, const char *format, ...)
{
    /* The arguments may point into the old message. */
    struct error fresh = {.kind = kind};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void error_add_context(struct error *error, const char *context)
{
    error_set(error, error->kind, "%.512s: %s", context, error->message);
}
