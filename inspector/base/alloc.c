#include "base/alloc.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/parallel.h"
#include "base/units.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* A block of LARGE bytes or more gets a mapping of its own, and huge pages. */
enum { HUGE_PAGE = 2 << 20, LARGE = 4 << 20, BYTES_PER_JOB = 8 << 20 };

static struct last_resort last_resort;
static const struct block_files *_Atomic files;

void alloc_use_files(const struct block_files *given)
{
    files = given;
}

static bool is_in_file(const void *block)
{
    return files && files->has(block);
}

static bool uses_files(void)
{
    return files && files->is_on();
}

void alloc_set_last_resort(struct last_resort resort)
{
    last_resort = resort;
}

void out_of_memory(void)
{
    /* The first thread ends the process, and any other waits for that. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static _Thread_local bool is_ending;
    if (!is_ending) {
        is_ending = true;
        pthread_mutex_lock(&lock);
        if (last_resort.finish)
            _exit(last_resort.finish(last_resort.context));
    }
    fputs(uses_files() ? "heapinspect: out of memory, or of disk for temporary files; raise the "
                         "limit, or set TMPDIR to a folder on a disk with more room\n"
                       : "heapinspect: out of memory; raise the limit or use a larger machine\n",
          stderr);
    _exit(1);
}

void alloc_prepare(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, LARGE);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGE);
    /* Each further arena reserves 64 MiB of address space. */
    struct rlimit space;
    if (!getrlimit(RLIMIT_AS, &space) && space.rlim_cur != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, 1);
#endif
}

void alloc_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

static void *checked(void *block)
{
    if (!block)
        out_of_memory();
    return block;
}

static size_t bytes_of(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(MAX(count, 1), size, &bytes))
        out_of_memory();
    return bytes;
}

static bool belongs_in_file(size_t bytes)
{
    return bytes >= LARGE && uses_files();
}

void *alloc_zeroed(size_t count, size_t size)
{
    size_t bytes = bytes_of(count, size);
    return checked(belongs_in_file(bytes) ? files->resize(NULL, bytes) : calloc(1, bytes));
}

/* The advice covers whole pages, so that a mapping stays in one piece and can still be moved. A
 * file gets none, since each fault in it would then read 2 MiB. */
static void *in_huge_pages(char *block, size_t size)
{
    size_t before = (uintptr_t)block % PAGE;
    if (size >= LARGE && !is_in_file(block))
        madvise(block - before, before + size, MADV_HUGEPAGE);
    return block;
}

void *alloc_table(size_t count, size_t size)
{
    return in_huge_pages(alloc_zeroed(count, size), count * size);
}

/* This works in steps, because one long call would keep other threads from mapping memory. */
void alloc_populate(void *block, size_t size)
{
    char *start = (char *)block - (uintptr_t)block % PAGE;
    for (size_t at = 0; at < size; at += HUGE_PAGE)
        madvise(start + at, MIN(size - at, HUGE_PAGE), MADV_POPULATE_WRITE);
}

struct block {
    char *start;
    size_t size;
};

static void populate_share(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct block *block = context;
    alloc_populate(block->start + index * BYTES_PER_JOB,
                   MIN(block->size - index * BYTES_PER_JOB, BYTES_PER_JOB));
}

static void *populated(struct block block)
{
    if (block.size > BYTES_PER_JOB)
        parallel_for((block.size + BYTES_PER_JOB - 1) / BYTES_PER_JOB, populate_share, &block);
    return block.start;
}

void *alloc_full_table(size_t count, size_t size)
{
    char *table = alloc_table(count, size);
    /* In a file, that would only write zeros to the disk. */
    return is_in_file(table) ? table : populated((struct block){table, count * size});
}

void *alloc_scattered_table(size_t count, size_t size)
{
    size_t bytes = bytes_of(count, size);
    if (!belongs_in_file(bytes) || !files->spares(bytes))
        return alloc_full_table(count, size);
    return populated((struct block){in_huge_pages(checked(calloc(1, bytes)), bytes), bytes});
}

static void *move_to_file(void *old, size_t bytes)
{
    void *block = checked(files->resize(NULL, bytes));
    if (old)
        memcpy(block, old, MIN(malloc_usable_size(old), bytes));
    free(old);
    return block;
}

void *alloc_resize(void *old, size_t count, size_t size)
{
    size_t bytes = bytes_of(count, size);
    return in_huge_pages(is_in_file(old)          ? checked(files->resize(old, bytes))
                         : belongs_in_file(bytes) ? move_to_file(old, bytes)
                                                  : checked(realloc(old, bytes)),
                         bytes);
}

void alloc_free(void *block)
{
    if (is_in_file(block))
        files->release(block);
    else
        free(block);
}

char *text_copy(const char *text)
{
    return checked(strdup(text));
}

char *text_copy_n(const char *text, size_t max_length)
{
    return checked(strndup(text, max_length));
}

char *text_format_list(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

void text_append(char **text, const char *separator, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *old = *text, *more = text_format_list(format, arguments);
    va_end(arguments);
    *text = old && *old ? text_format("%s%s%s", old, separator, more) : text_copy(more);
}
