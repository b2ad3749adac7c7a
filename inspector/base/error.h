/* A function that can fail returns false and fills in the caller's error. The message is one line,
 * which says what is wrong and then what to do. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"

/* For callers that treat some failures specially. */
enum error_kind {
    ERROR_OTHER,
    ERROR_TIMEOUT,      /* a limit on time, such as --max-pause, was too short */
    ERROR_NO_ROOM,      /* a watch cannot take one more process */
    ERROR_NO_IMAGE,     /* the process may be in the middle of an exec */
    ERROR_NO_ALLOCATOR, /* the target has no allocator that can be read */
    ERROR_NO_PROFILER,  /* the allocator is there, so a census is still possible */
};

struct error {
    enum error_kind kind;
    char message[2048];
};

/* Overwrites the error. The arguments may point into its old message, and a long message is cut
 * off. */
void error_set(struct error *error, enum error_kind kind, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Puts "CONTEXT: " before the message. */
void error_add_context(struct error *error, const char *context);

/* These set the error and give false, for use as `return fail(error, ...)`. */
#define fail_as(error, kind, ...) (error_set(error, kind, __VA_ARGS__), false)
#define fail(error, ...) fail_as(error, ERROR_OTHER, __VA_ARGS__)
#define fail_in(error, context) (error_add_context(error, context), false)
