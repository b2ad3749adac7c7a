#include "heap/tcmalloc/thread_caches.h"

#include "base/units.h"
#include "heap/module_search.h"

/* What lies between the lists and the links differs from build to build. */
enum { WORDS_AFTER_LISTS = 10, MAX_CACHES = 1 << 20 };

static bool is_cache(const struct tcmalloc *self, const struct memory *memory, uint64_t address)
{
    return address % WORD == 0 && is_heap_memory(self->heap.scope, address) &&
           self->family->is_thread_cache(self, memory, address);
}

static bool match_root(void *context, uint64_t address, const uint64_t *words)
{
    struct tcmalloc *self = context;
    size_t count = 0;
    while (self->cache_roots[count])
        count++;
    if (is_cache(self, &self->heap.scope->target->memory, words[0]))
        self->cache_roots[count++] = address;
    return count < MAX_CACHE_ROOTS;
}

void thread_caches_find(struct tcmalloc *self, struct range variables)
{
    memory_scan(&self->heap.scope->target->memory, variables, match_root, self);
}

u64_vec thread_caches_list(const struct tcmalloc *self, const struct memory *memory)
{
    u64_vec caches = {0};
    AUTO_VEC u64_vec links = {0};
    CLEANUP(map_free) struct map seen = {0};
    vec_append(&links, self->cache_roots, MAX_CACHE_ROOTS);
    while (links.len && caches.len < MAX_CACHES) {
        uint64_t cache = memory_pointer(memory, links.at[--links.len]);
        if (!cache || !map_add(&seen, cache) || !is_cache(self, memory, cache))
            continue;
        vec_push(&caches, cache);
        for (uint64_t i = 0; i < WORDS_AFTER_LISTS; i++)
            vec_push(&links, cache + (uint64_t)self->classes * self->family->list_bytes + WORD * i);
    }
    return caches;
}

void thread_caches_mark(const struct tcmalloc *self, const u64_vec *caches, struct slab_map *map)
{
    vec_each (cache, caches) {
        for (uint64_t class = 1; class < self->classes; class ++) {
            uint64_t list = *cache + class * self->family->list_bytes;
            if (self->sizes[class])
                slabs_mark_list(map, NULL, list, memory_pointer(map->memory, list), SLOT_CACHED);
        }
    }
}
