#include "base/alloc.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

void out_of_memory(void)
{
    fputs("heapinspect: out of memory; raise the limit or use a larger machine\n", stderr);
    _exit(1);
}

static void *checked(void *block)
{
    if (!block)
        out_of_memory();
    return block;
}

void *alloc_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), size));
}

void *alloc_table(size_t count, size_t size)
{
    enum { HUGE_PAGE = 2 << 20 };
    char *table = alloc_zeroed(count, size);
    size_t skipped = -(uintptr_t)table % HUGE_PAGE;
    if (count * size >= skipped + HUGE_PAGE)
        madvise(table + skipped, (count * size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return table;
}

void *alloc_resize(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, MAX(count, 1), size));
}

char *text_copy(const char *text)
{
    return checked(strdup(text));
}

char *text_copy_n(const char *text, size_t most)
{
    return checked(strndup(text, most));
}

char *text_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
