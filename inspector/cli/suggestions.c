#include "cli/suggestions.h"

#include <elf.h>
#include <fcntl.h>

#include "base/files.h"
#include "base/text.h"

enum { MAX_WORD_LEN = 20 };

size_t suggestions_distance(const char *typed, const char *meant)
{
    size_t rows = strlen(typed), columns = strlen(meant), cost[MAX_WORD_LEN][MAX_WORD_LEN] = {0};
    if (MAX(rows, columns) >= MAX_WORD_LEN)
        return SIZE_MAX;
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j)
                best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                           cost[i - 1][j - 1] + ((typed[i - 1] | 0x20) != meant[j - 1]));
            if (i > 1 && j > 1 && typed[i - 1] == meant[j - 2] && typed[i - 2] == meant[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *suggestions_instead_of(const char *option)
{
    static const char *const equivalents[][2] = {{"--text", "-f text"},
                                                 {"--svg", "-f svg"},
                                                 {"--pdf", "-o FILE.html"},
                                                 {"--web", "-o FILE.html"},
                                                 {"--dot", "-o FILE.pb.gz and pprof -dot"},
                                                 {"--collapsed", "-f folded"},
                                                 {"--raw", "-o FILE.pb.gz"},
                                                 {"--base", "'heapinspect diff BEFORE AFTER'"},
                                                 {"--lines", "--by line"},
                                                 {"--show_bytes", "-f json"},
                                                 {"--inuse_", "--sample-type"},
                                                 {"--alloc_", "--sample-type"},
                                                 {"--exclude", "--skip"},
                                                 {"--nodecount", "--top"},
                                                 {"--lib_prefix", "--sysroot"}};
    for (size_t i = 0; i < COUNT_OF(equivalents); i++)
        if (starts_with(option, equivalents[i][0]))
            return equivalents[i][1];
    return NULL;
}

static bool is_program(const char *path)
{
    Elf64_Ehdr header;
    AUTO_CLOSE int fd = open_regular(AT_FDCWD, path);
    return fd >= 0 && read_all_at(fd, &header, sizeof header, 0) &&
           !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
           (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

const char *suggestions_take_program(name_vec *inputs)
{
    if (inputs->len < 2)
        return NULL;
    const char *first = inputs->at[0];
    if (!is_program(first))
        return is_program(*vec_last(inputs)) ? inputs->at[--inputs->len] : NULL;
    memmove(inputs->at, inputs->at + 1, --inputs->len * sizeof *inputs->at);
    return first;
}
