#include "snapshot/thread_names.h"

#include "heap/allocator.h"

struct addition {
    struct roster *roster;
    const struct heap *heap;
};

static uint64_t key_of(const struct heap *heap, uint64_t uid)
{
    return key_pair((uint32_t)hash_word(heap->anchor), (uint32_t)uid);
}

void roster_clear(struct roster *roster)
{
    roster->entries.len = 0;
    map_clear(&roster->index);
}

void roster_add(struct roster *roster, struct roster_entry entry)
{
    *map_at(&roster->index, entry.key) = (uint32_t)roster->entries.len;
    vec_push(&roster->entries, entry);
}

static void add_thread(void *context, const struct thread *thread, uint64_t uid)
{
    const struct addition *addition = context;
    struct roster_entry entry = {.key = key_of(addition->heap, uid)};
    memcpy(entry.name, thread->name, sizeof entry.name);
    roster_add(addition->roster, entry);
}

void roster_add_heaps(struct roster *roster, const heap_vec *heaps)
{
    vec_each (heap, heaps)
        if ((*heap)->profiling == PROFILING_ON)
            (*heap)->allocator->profiler->each_thread(*heap, add_thread,
                                                      &(struct addition){roster, *heap});
}

const char *roster_name(const void *roster, const struct heap *heap, uint64_t uid)
{
    const struct roster *self = roster;
    uint32_t index = map_get(&self->index, key_of(heap, uid));
    return index == NONE ? "" : self->entries.at[index].name;
}
