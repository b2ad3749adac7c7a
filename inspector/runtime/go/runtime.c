/* Go's heap is made of arenas of 64 MiB. A global, mheap_.arenas, points to a table with an entry
 * for each 64 MiB of the address space, and the entries of the arenas are not null. That holds from
 * Go 1.11 to 1.26, whose arenas lie at different addresses. */
#include "runtime/go/runtime.h"

#include <elf.h>

#include "base/text.h"
#include "base/units.h"

enum { ARENA_SHIFT = 26, TABLE_ENTRIES = 1 << 22 };
/* The linker puts the build information at the start of the data, or near it. */
enum { MAX_DATA_SEARCHED = 16 << 20, MAX_ARENAS = 1 << 16 };

struct search {
    struct image image;
    u64_vec candidates; /* The arenas that writable memory lies in. */
    range_vec *arenas;
    bool is_go;
};

static bool find_build_info(void *context, uint64_t address, const uint64_t *words)
{
    static const char mark[] = "\xff Go buildinf:";
    (void)address;
    struct search *search = context;
    search->is_go = !memcmp(words, mark, sizeof mark - 1);
    return !search->is_go;
}

/* On x86-64 the table starts with the upper half of the address space. */
static uint64_t entry_of(const struct target *target, uint64_t arena)
{
    return (arena >> ARENA_SHIFT) + (target->machine == EM_X86_64 ? TABLE_ENTRIES / 2 : 0);
}

static bool try_table(void *context, uint64_t address, const uint64_t *words)
{
    (void)address;
    struct search *search = context;
    const struct target *target = search->image.scope->target;
    uint64_t table = words[0];
    const struct mapping *mapping = table % PAGE ? NULL : mappings_find(&target->mappings, table);
    if (!mapping || mapping_is_file(mapping) || mapping->range.end - table < WORD * TABLE_ENTRIES)
        return true;
    vec_each (arena, &search->candidates) {
        uint64_t entry = entry_of(target, *arena),
                 record = entry < TABLE_ENTRIES
                              ? memory_pointer(search->image.memory, table + WORD * entry)
                              : 0;
        if (record && !mappings_find(&target->mappings, record)) {
            search->arenas->len = 0;
            return true;
        }
        if (record)
            vec_push(search->arenas, {*arena, *arena + (1 << ARENA_SHIFT)});
    }
    return !search->arenas->len;
}

static void list_candidates(struct search *search)
{
    vec_each (mapping, &search->image.scope->target->mappings.list) {
        bool may_be_heap = (mapping->access & MAY_WRITE) && !mapping_is_file(mapping);
        for (uint64_t at = align_down(mapping->range.start, 1 << ARENA_SHIFT);
             may_be_heap && at < mapping->range.end && search->candidates.len < MAX_ARENAS;
             at += 1 << ARENA_SHIFT)
            vec_push(&search->candidates, at);
    }
}

static void find_managed_heap(struct image image, struct managed_heap *heap)
{
    *heap = (struct managed_heap){
        .name = "the Go heap",
        .natives = "Go objects",
        .advice =
            "To see who allocated it, take Go's own heap profile, as from /debug/pprof/heap."};
    struct search search = {.image = image, .arenas = &heap->ranges};
    vec_each (module, &image.scope->modules->list) {
        if (!module->is_main)
            continue;
        struct range data = module_data(module, &image.scope->target->mappings);
        data.end = MIN(data.end, data.start + MAX_DATA_SEARCHED);
        /* A process need never have touched that page. */
        const struct binary *binary = image_binary(image.scope, module);
        search.is_go = binary && elf_file_find(binary->file, ".go.buildinfo");
        if (!binary)
            memory_scan(image.memory, data, find_build_info, &search);
        if (search.is_go) {
            list_candidates(&search);
            memory_scan(image.memory, data, try_table, &search);
        }
    }
    vec_free(&search.candidates);
}

static bool owns_function(const char *name, const char *file)
{
    (void)file;
    return starts_with(name, "runtime.");
}

static const struct crash_rules crashes = {.owns_function = owns_function};

const struct runtime go_runtime = {
    .name = "Go", .crashes = &crashes, .find_managed_heap = find_managed_heap};
