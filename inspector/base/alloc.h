/* Allocation that never returns null. Every size is bounded before it gets here, so a failure means
 * that memory has run out, and out_of_memory() ends the program. All blocks and strings are
 * released with alloc_free(), because a large block may lie in a file; see spill.h. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* CLEANUP(f) calls f(&variable) when the variable goes out of scope. AUTO_FREE frees a pointer
 * then, and AUTO_CLOSE closes a descriptor unless it is -1. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_indirect)
#define AUTO_CLOSE CLEANUP(close_indirect)
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

/* Ends the program through the last resort if one is set, and otherwise with a message and
 * status 1. */
_Noreturn void out_of_memory(void);

/* Tunes malloc so that large blocks go back to the system when they are freed. Call it once, at
 * start-up. */
void alloc_prepare(void);

/* Gives freed small blocks back to the system too, where the C library can. */
void alloc_trim(void);

/* Returns a zeroed array. `count` may be 0. */
__attribute__((returns_nonnull)) void *alloc_zeroed(size_t count, size_t size);

/* Returns a zeroed array for random access. A large one is backed by huge pages. */
__attribute__((returns_nonnull)) void *alloc_table(size_t count, size_t size);

/* Returns such a table for a caller that will write all of it. Its pages are faulted in now, on all
 * processors. */
__attribute__((returns_nonnull)) void *alloc_full_table(size_t count, size_t size);

/* Returns a full table that will be written in no order. In a file, each of its pages would go to
 * the disk many times, so it stays in memory if that can be spared. */
__attribute__((returns_nonnull)) void *alloc_scattered_table(size_t count, size_t size);

/* Asks the kernel to fault in these pages now. Other threads may be using them meanwhile. */
void alloc_populate(void *block, size_t size);

/* Resizes an array as realloc() does. `old` may be null, and new elements are not zeroed. */
__attribute__((returns_nonnull)) void *alloc_resize(void *old, size_t count, size_t size);

/* Releases a block from here or from malloc(), and accepts null. */
void alloc_free(void *block);

/* These return a new string, as strdup(), strndup(), asprintf() and vasprintf() do. */
__attribute__((returns_nonnull)) char *text_copy(const char *text);
__attribute__((returns_nonnull)) char *text_copy_n(const char *text, size_t max_length);
__attribute__((returns_nonnull)) char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);
__attribute__((returns_nonnull)) char *text_format_list(const char *format, va_list arguments)
    PRINTF_LIKE(1, 0);

/* Replaces `*text` by itself, `separator` and the formatted text. If `*text` is null or empty, the
 * separator is left out. */
void text_append(char **text, const char *separator, const char *format, ...) PRINTF_LIKE(3, 4);

static inline void free_indirect(void *pointer)
{
    alloc_free(*(void **)pointer);
}

/* Closes `*fd` unless it is negative, and sets it to -1. */
static inline void close_indirect(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Files that take the large blocks. Several threads may call these functions at once. */
struct block_files {
    bool (*is_on)(void);         /* whether new blocks go there */
    bool (*spares)(size_t size); /* whether the memory can take such a block all the same */
    bool (*has)(const void *block);
    /* Resizes a block, or makes a new one of zeros if `block` is null. Returns null, and leaves the
     * block as it was, if there is no room. */
    void *(*resize)(void *block, size_t size);
    void (*release)(void *block);
};

/* The files must last as long as the program. */
void alloc_use_files(const struct block_files *files);

/* What to do when memory runs out, such as writing the part of a result that is ready. `finish` is
 * called once, on the thread that ran out, and returns the exit status. */
struct last_resort {
    int (*finish)(void *context);
    void *context;
};

/* Replaces the last resort. One of all zeros restores the default. */
void alloc_set_last_resort(struct last_resort resort);
