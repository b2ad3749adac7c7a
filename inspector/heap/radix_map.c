#include "heap/radix_map.h"

#include "base/units.h"
#include "heap/module_search.h"

struct traversal {
    struct radix_map map;
    uint64_t (*visit)(void *context, struct radix_entry entry);
    void *context;
    uint64_t leaf, first_page; /* Of the leaf at hand. */
    uint64_t wanted;           /* The lowest address that is still of interest. */
};

static bool visit_entry(void *context, uint64_t address, const uint64_t *words)
{
    struct traversal *self = context;
    uint64_t page = (self->first_page + (address - self->leaf - self->map.leaf_offset) / WORD)
                    << self->map.page_shift;
    if (page >= self->wanted) {
        uint64_t next =
            self->visit(self->context, (struct radix_entry){page, words[0], self->leaf});
        self->wanted = MAX(next, page + 1);
    }
    return self->wanted < ADDRESS_LIMIT;
}

bool radix_map_each(struct radix_map map, const struct heap_scope *scope,
                    const struct memory *memory,
                    uint64_t (*visit)(void *context, struct radix_entry entry), void *context)
{
    /* Every such map covers 48 bits at most. */
    const uint64_t limit = 1ULL << 47 << (scope->target->machine != EM_X86_64),
                   leaf_pages = 1ULL << map.leaf_bits;
    struct traversal self = {.map = map, .visit = visit, .context = context};
    bool is_whole = true;
    vec_each (mapping, &scope->target->mappings.list) {
        if (!is_heap_memory(scope, mapping->range.end - 1) || mapping->range.end > limit)
            continue;
        uint64_t end = ((mapping->range.end - 1) >> map.page_shift) + 1;
        for (uint64_t page = MAX(mapping->range.start, self.wanted) >> map.page_shift; page < end;
             page = self.first_page + leaf_pages) {
            self.first_page = align_down(page, leaf_pages);
            self.leaf = memory_pointer(memory, map.root + WORD * (page >> map.leaf_bits));
            uint64_t entries = self.leaf + map.leaf_offset;
            if (self.leaf && self.wanted < ADDRESS_LIMIT)
                is_whole &= memory_scan(
                    memory,
                    (struct range){entries + WORD * (page - self.first_page),
                                   entries + WORD * MIN(end - self.first_page, leaf_pages)},
                    visit_entry, &self);
        }
    }
    return is_whole;
}

struct root_search {
    struct radix_map *map;
    const struct heap_scope *scope;
    struct range variables;
    uint64_t page_number, descriptor;
};

static bool match_leaf(void *context, uint64_t address, const uint64_t *words)
{
    struct root_search *search = context;
    struct radix_map *map = search->map;
    uint64_t index = search->page_number % (1ULL << map->leaf_bits),
             root = address - WORD * (search->page_number >> map->leaf_bits);
    if (!range_has(search->variables, root) || !is_heap_memory(search->scope, words[0]) ||
        memory_pointer(&search->scope->target->memory,
                       words[0] + map->leaf_offset + WORD * index) != search->descriptor)
        return true;
    /* Two variables can point at one leaf only by chance, and the root is mostly zeros. */
    if (!map->root || (!words[2] && !words[3]))
        map->root = root;
    return words[2] || words[3];
}

bool radix_map_find_root(struct radix_map *map, const struct heap_scope *scope,
                         struct range variables, uint64_t page_number, uint64_t descriptor)
{
    map->root = 0;
    memory_scan(&scope->target->memory, variables, match_leaf,
                &(struct root_search){map, scope, variables, page_number, descriptor});
    return map->root;
}
