#include "heap/jemalloc/prof/threads.h"

#include "heap/jemalloc/jemalloc.h"
#include "heap/jemalloc/prof/records.h"

struct lookup {
    struct map uid_of_tdata;
    uint32_t found;
};

static void add_thread(void *context, uint64_t address, const struct tdata *tdata)
{
    struct lookup *lookup = context;
    if (tdata->attached && !tdata->expired)
        *map_at(&lookup->uid_of_tdata, address) = (uint32_t)tdata->uid;
}

static bool find_tdata(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct lookup *lookup = context;
    lookup->found = map_get(&lookup->uid_of_tdata, words[0]);
    return lookup->found == NONE;
}

void prof_each_thread(const struct heap *heap,
                      void (*visit)(void *context, const struct thread *thread, uint64_t uid),
                      void *context)
{
    const struct target *target = heap->scope->target;
    const struct memory *memory = &target->memory;
    struct lookup lookup = {0};
    tdatas_each(jemalloc_reader(heap, memory), add_thread, &lookup);
    vec_each (thread, &target->threads) {
        lookup.found = NONE;
        if (*thread->name)
            memory_scan(memory, target_thread_storage(target, thread), find_tdata, &lookup);
        if (lookup.found != NONE)
            visit(context, thread, lookup.found);
    }
    map_free(&lookup.uid_of_tdata);
}
