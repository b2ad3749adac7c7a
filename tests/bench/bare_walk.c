/* bare_walk CORE BT2GCTX: the least that any reader of a core must do. It follows jemalloc 5.3.0's
 * table of stacks to each record, sums the counters, checks nothing and writes nothing else. */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *core;
static const Elf64_Phdr *segments;
static size_t segment_count;

static uint64_t word(uint64_t address)
{
    size_t low = 1, high = segment_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(segments[middle].p_vaddr <= address ? &low : &high) = middle;
    }
    uint64_t value;
    memcpy(&value, core + segments[low].p_offset + (address - segments[low].p_vaddr), sizeof value);
    return value;
}

static uint64_t sum_tree(uint64_t tctx)
{
    return tctx ? word(tctx + 48) + sum_tree(word(tctx + 112)) + sum_tree(word(tctx + 120) & ~1ULL)
                : 0;
}

int main(int count, char **arguments)
{
    int fd = count == 3 ? open(arguments[1], O_RDONLY) : -1;
    if (fd < 0)
        return 1;
    core = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    const Elf64_Ehdr *header = (const void *)core;
    segments = (const void *)(core + header->e_phoff);
    segment_count = header->e_phnum;

    uint64_t table = strtoull(arguments[2], NULL, 16), cells = word(table + 40), bytes = 0;
    for (uint64_t i = 0, end = 4ULL << (word(table + 16) >> 32); i < end; i++)
        if (word(cells + 16 * i))
            bytes += sum_tree(word(word(cells + 16 * i + 8) + 16));
    printf("%lu\n", bytes);
    return 0;
}
