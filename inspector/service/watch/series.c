#include "service/watch/series.h"

#include <sys/mman.h>

struct register_of_series *series_open_register(size_t room)
{
    for (; room; room /= 2) {
        struct register_of_series *shared =
            mmap(NULL, sizeof *shared + room * sizeof *shared->all, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (shared == MAP_FAILED)
            continue;
        shared->room = room;
        return shared;
    }
    return NULL;
}

struct series *series_enter(struct register_of_series *shared, int pid, bool is_relative)
{
    size_t index = 0;
    while (index < shared->used && shared->all[index].pid)
        index++;
    if (index == shared->room)
        return NULL;
    struct series *series = &shared->all[index];
    series->is_relative = is_relative;
    series->oldest = series->newest = series->pages = 0;
    series->is_hopeless = false;
    for (size_t i = 0; i < COUNT_OF(series->board.sides); i++)
        series->board.sides[i].version = series->board.sides[i].image = 0;
    series->tenant++;
    series->pid = pid;
    shared->used = MAX(shared->used, index + 1);
    return series;
}

void series_leave(struct series *series)
{
    series->pid = 0;
}
