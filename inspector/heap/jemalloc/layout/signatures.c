#include "heap/jemalloc/layout/signatures.h"

enum { MAX_VERSION_BYTES = 64 };

/* Returns the next occurrence of `text` from `from` on, or null. A null `from` means the start. */
static const char *find(struct bytes all, const char *from, const char *text, size_t size)
{
    from = from ? from : (const char *)all.at;
    return all.len ? memmem(from, all.len - (size_t)(from - (const char *)all.at), text, size)
                   : NULL;
}

/* Steps back over the characters in `set`. */
static const char *start_of(struct bytes all, const char *end, const char *set)
{
    while (end > (const char *)all.at && end[-1] && strchr(set, end[-1]))
        end--;
    return end;
}

char *file_jemalloc_version(const struct elf_file *file)
{
    /* Such as 5.3.0-196-ga25b9b8b. With 0 commits since the tag, it is the release and no more. */
    struct bytes all = elf_file_constants(file);
    for (const char *mark = NULL; (mark = find(all, mark, "-g", 2)); mark++) {
        const char *commits = start_of(all, mark, "0123456789");
        if (commits == mark || commits == (const char *)all.at || commits[-1] != '-')
            continue;
        const char *start = start_of(all, commits - 1, "0123456789.");
        if (commits - 1 - start >= 5 && (start == (const char *)all.at || !start[-1]))
            return text_copy_n(start, commits[0] == '0'
                                          ? (size_t)(commits - 1 - start)
                                          : MIN(MAX_VERSION_BYTES,
                                                all.len - (size_t)(start - (const char *)all.at)));
    }
    return text_copy("");
}

char *file_conf_variable(const struct elf_file *file)
{
    static const char name[] = "MALLOC_CONF";
    struct bytes all = elf_file_constants(file);
    for (const char *mark = NULL; (mark = find(all, mark, name, sizeof name)); mark++) {
        const char *start = start_of(all, mark, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
        if (start != mark)
            return text_copy_n(start, 64);
    }
    return text_copy(name);
}

bool file_is_rust(const struct elf_file *file)
{
    static const char name[] = "RUST_BACKTRACE";
    return find(elf_file_constants(file), NULL, name, sizeof name - 1);
}
