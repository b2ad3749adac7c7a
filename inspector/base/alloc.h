/* Allocation that never returns null. Every size is bounded before it gets here, so a failure
 * means that the machine is out of memory, and the program ends with status 1. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_indirect)
#define AUTO_CLOSE CLEANUP(close_indirect)
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

_Noreturn void out_of_memory(void);
/* Has large blocks go back to the system when they are freed. */
void alloc_prepare(void);
/* Gives back the small ones too, where the C library can. */
void alloc_trim(void);
__attribute__((returns_nonnull)) void *alloc_zeroed(size_t count, size_t size);
/* Zeroed too, for an array that will be used all over and at random. */
__attribute__((returns_nonnull)) void *alloc_table(size_t count, size_t size);
/* The same, for one that will be written whole. All processors share its page faults. */
__attribute__((returns_nonnull)) void *alloc_full_table(size_t count, size_t size);
/* Has the kernel supply these pages now, where it can. Others may be using them meanwhile. */
void alloc_populate(void *block, size_t size);
__attribute__((returns_nonnull)) void *alloc_resize(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) char *text_copy(const char *text);
__attribute__((returns_nonnull)) char *text_copy_n(const char *text, size_t most);
__attribute__((returns_nonnull)) char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);
__attribute__((returns_nonnull)) char *text_format_list(const char *format, va_list arguments)
    PRINTF_LIKE(1, 0);
/* Adds to a string that may be null, after `separator` unless it was empty. */
void text_append(char **text, const char *separator, const char *format, ...) PRINTF_LIKE(3, 4);

static inline void free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_indirect(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* What to do when memory runs out, in place of an error. `finish` returns the exit status. */
struct last_resort {
    int (*finish)(void *context);
    void *context;
};

void alloc_set_last_resort(struct last_resort resort);
