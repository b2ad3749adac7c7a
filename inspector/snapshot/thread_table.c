#include "snapshot/thread_table.h"

#include "heap/allocator.h"

struct addition {
    struct thread_table *table;
    const struct heap *heap;
};

static uint64_t key_of(const struct heap *heap, uint64_t uid)
{
    return key_pair((uint32_t)hash_word(heap->anchor), (uint32_t)uid);
}

void thread_table_clear(struct thread_table *table)
{
    table->entries.len = 0;
    map_clear(&table->index);
}

void thread_table_add(struct thread_table *table, struct named_thread entry)
{
    *map_at(&table->index, entry.key) = (uint32_t)table->entries.len;
    vec_push(&table->entries, entry);
}

static void add_thread(void *context, const struct thread *thread, uint64_t uid)
{
    const struct addition *addition = context;
    struct named_thread entry = {.key = key_of(addition->heap, uid)};
    memcpy(entry.name, thread->name, sizeof entry.name);
    thread_table_add(addition->table, entry);
}

void thread_table_add_heaps(struct thread_table *table, const heap_vec *heaps)
{
    vec_each (heap, heaps)
        if ((*heap)->profiling == PROFILING_ON && (*heap)->allocator->profiler->each_thread)
            (*heap)->allocator->profiler->each_thread(*heap, add_thread,
                                                      &(struct addition){table, *heap});
}

const char *thread_table_find(const void *table, const struct heap *heap, uint64_t uid)
{
    const struct thread_table *self = table;
    uint32_t index = map_get(&self->index, key_of(heap, uid));
    return index == NONE ? "" : self->entries.at[index].name;
}
