/* What a language or the C library can tell of a thread that has ended its process. */
#pragma once

#include "runtime/image.h"
#include "unwind/frames/frame.h"

/* A frame of the thread that died. */
struct named_frame {
    struct stack_frame state;
    struct module *module; /* or null */
    const char *function;  /* the one that was not inlined; empty if it has no name */
    /* The innermost call here that is the program's own, and no runtime's or allocator's. Its name
     * is null if there is none, and empty if it is not known. */
    struct frame own;
    bool is_allocator;
};

struct dying_thread {
    struct image image;
    const struct thread *thread;
    const struct named_frame *frames; /* the innermost first; outer ones may be left out */
    size_t frame_count;
    bool shows_contents;
};

enum words_kind {
    WORDS_NONE,
    WORDS_FATAL, /* any other fatal message */
    WORDS_ASSERTION,
    WORDS_EXCEPTION, /* `subject` is its type */
    WORDS_PANIC,     /* `subject` is its place, or null */
    WORDS_DOUBLE_FREE,
    WORDS_FREE_OF_UNUSED, /* by the headers the block was free, so it was or they are damaged */
    WORDS_INVALID_FREE,
    WORDS_HEAP_CORRUPT,
    WORDS_STACK_SMASHED,
    WORDS_NO_MEMORY,       /* an allocation failed; `subject` is the exception, or null */
    WORDS_IMPOSSIBLE_SIZE, /* a size was refused before any allocation; likewise */
    WORDS_MANAGED_FULL,    /* a heap of the runtime's own is full; `subject` is its word for that */
};

/* Both strings are new, and each may be null. */
struct last_words {
    enum words_kind kind;
    char *subject, *message;
    bool is_guess;
    bool is_withheld; /* there is a message, but it may hold the program's data */
};

/* Either function may be null. */
struct crash_rules {
    /* Whether the function of this name and source file is the runtime's own. */
    bool (*owns_function)(const char *name, const char *file);
    /* Is asked only about a thread that has sent itself a signal, or has run into a trap. */
    struct last_words (*last_words)(const struct dying_thread *dying);
};

/* Whether one of the frames is of the function with this name. */
bool dying_is_in(const struct dying_thread *dying, const char *function);

/* Takes over `text`. It becomes the message if the user wants contents, or if it is a constant of a
 * module that the thread was running. */
void last_words_offer(struct last_words *words, const struct dying_thread *dying, char *text);

/* Returns a new copy of the text at an address, without a final newline; or null. A long text is
 * cut. */
char *dying_text(const struct dying_thread *dying, uint64_t address);
