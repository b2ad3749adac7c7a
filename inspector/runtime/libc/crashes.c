/* Before it aborts, glibc copies its message to a mapping of its own, and points the global
 * `__abort_msg` there. The mapping starts with its size in 32 bits. That shape gives the global
 * away, so neither a symbol nor the library's file is needed. */
#include "runtime/libc/crashes.h"

#include "base/text.h"
#include "base/units.h"

enum { SIZE_FIELD = 4, MAX_MESSAGE_MAPPING = 1 << 20, MIN_MESSAGE_LEN = 12 };

struct message_search {
    const struct dying_thread *dying;
    char *message;
};

static bool find_message(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct message_search *search = context;
    const struct target *target = search->dying->image.scope->target;
    const struct mapping *mapping =
        words[0] % PAGE ? NULL : mappings_find(&target->mappings, words[0]);
    uint64_t size;
    if (!mapping || mapping_is_file(mapping) ||
        !memory_uint(search->dying->image.memory, words[0], SIZE_FIELD, &size) || !size ||
        size % PAGE || size > MAX_MESSAGE_MAPPING)
        return true;
    AUTO_FREE char *text = dying_text(search->dying, words[0] + SIZE_FIELD);
    if (text && strlen(text) >= MIN_MESSAGE_LEN)
        search->message = text_copy(text);
    return !search->message;
}

/* The first row whose text is in the message counts. "double free or corruption" is followed by a
 * reason, of which only the first two here prove that the chunk was free. */
static const struct {
    const char *text;
    enum words_kind kind;
} complaints[] = {
    {"double free detected", WORDS_DOUBLE_FREE},
    {"double free or corruption (fasttop)", WORDS_DOUBLE_FREE},
    {"double free or corruption (top)", WORDS_DOUBLE_FREE},
    {"double free or corruption (!prev)", WORDS_FREE_OF_UNUSED},
    {"invalid pointer", WORDS_INVALID_FREE},
    {"stack smashing detected", WORDS_STACK_SMASHED},
    {"buffer overflow detected", WORDS_FATAL},
    {"corrupt", WORDS_HEAP_CORRUPT},
    {"malloc", WORDS_HEAP_CORRUPT},
    {"alloc(): ", WORDS_HEAP_CORRUPT},
    {"free(): ", WORDS_HEAP_CORRUPT},
    {"chunk", WORDS_HEAP_CORRUPT},
    {"tcache", WORDS_HEAP_CORRUPT},
    {"fastbin", WORDS_HEAP_CORRUPT},
};

/* The message is "PROGRAM: FILE:LINE: FUNCTION: Assertion `EXPRESSION' failed.". A program may pass
 * its own data as the expression, so that is treated like any text of the program's. */
static struct last_words of_assertion(const struct dying_thread *dying, const char *expression)
{
    struct last_words words = {.kind = WORDS_ASSERTION};
    const char *end = strstr(expression, "' failed.");
    last_words_offer(&words, dying,
                     text_copy_n(expression, end ? (size_t)(end - expression) : SIZE_MAX));
    if (words.message) {
        AUTO_FREE char *bare = words.message;
        words.message = text_format("Assertion `%s' failed.", bare);
    }
    return words;
}

static bool is_in_malloc(const struct dying_thread *dying)
{
    for (size_t i = 0; i < dying->frame_count && !dying->frames[i].own.name; i++)
        if (dying->frames[i].is_allocator)
            return true;
    return false;
}

static struct last_words last_words(const struct dying_thread *dying)
{
    static const char assertion[] = "Assertion `";
    struct message_search search = {dying, NULL};
    vec_each (module, &dying->image.scope->modules->list)
        if (!search.message &&
            (path_is_c_library(module->path) || (module->is_main && !module->header.dynamic)))
            memory_scan(dying->image.memory,
                        module_data(module, &dying->image.scope->target->mappings), find_message,
                        &search);
    if (!search.message)
        return (struct last_words){0};
    const char *expression = strstr(search.message, assertion);
    if (expression) {
        struct last_words words = of_assertion(dying, expression + strlen(assertion));
        words.kind = is_in_malloc(dying) ? WORDS_HEAP_CORRUPT : words.kind;
        alloc_free(search.message);
        return words;
    }
    for (size_t i = 0; i < COUNT_OF(complaints); i++)
        if (strstr(search.message, complaints[i].text))
            return (struct last_words){.kind = complaints[i].kind, .message = search.message};
    struct last_words words = {.kind = WORDS_FATAL};
    if (starts_with(search.message, "Fatal glibc error: "))
        words.message = search.message;
    else
        last_words_offer(&words, dying, search.message);
    return words;
}

/* These are what a static program has of the C library on the way to a crash. */
static bool owns_function(const char *name, const char *file)
{
    static const char *const prefixes[] = {
        "__libc_",          "__GI_",      "_int_", "_IO_",     "__pthread_",
        "__assert",         "__mem",      "__str", "__stp",    "__fortify",
        "__stack_chk_fail", "__chk_fail", "__vf",  "_Unwind_", "__restore_rt",
        "__malloc_",        NULL};
    static const char *const names[] = {
        "abort",           "raise",     "gsignal", "kill",         "pthread_kill",
        "malloc_printerr", "malloc",    "calloc",  "realloc",      "free",
        "cfree",           "sysmalloc", "memcpy",  "memset",       "memmove",
        "strcpy",          "strlen",    "strcmp",  "unlink_chunk", "malloc_consolidate",
        "munmap_chunk",    "a_crash"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return starts_with_any(name, prefixes) || strstr(file, "/bits/");
}

const struct crash_rules libc_crashes = {owns_function, last_words};
