#include "service/watch/slot.h"

#include <assert.h>
#include <sys/mman.h>

struct slot_table *slot_table_create(size_t capacity)
{
    for (; capacity; capacity /= 2) {
        struct slot_table *shared =
            mmap(NULL, sizeof *shared + capacity * sizeof *shared->all, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (shared == MAP_FAILED)
            continue;
        shared->capacity = capacity;
        return shared;
    }
    return NULL;
}

struct process_slot *slot_acquire(struct slot_table *shared, int pid, bool is_discovered)
{
    assert(pid > 0);
    size_t index = 0;
    while (index < shared->used && shared->all[index].pid)
        index++;
    if (index == shared->capacity)
        return NULL;
    struct process_slot *slot = &shared->all[index];
    slot->is_discovered = is_discovered;
    slot->oldest = slot->newest = slot->pages = slot->near_limit = 0;
    slot->is_unreadable = false;
    for (size_t i = 0; i < COUNT_OF(slot->state.buffers); i++)
        slot->state.buffers[i].version = slot->state.buffers[i].image = 0;
    slot->generation++;
    slot->pid = pid;
    shared->used = MAX(shared->used, index + 1);
    return slot;
}

void slot_release(struct process_slot *slot)
{
    slot->pid = 0;
}
