#include "graph/holdings.h"

struct allocator_totals allocator_totals_copy(const struct allocator_totals *totals)
{
    struct allocator_totals copy = {0};
    vec_append(&copy, totals->at, totals->len);
    return copy;
}

void holders_free(struct holders *holders)
{
    vec_free(&holders->allocators);
    vec_free(&holders->list);
    holder_tree_free(&holders->tree);
    intern_free(&holders->strings);
}

void type_groups_free(struct type_groups *groups)
{
    vec_free(&groups->allocators);
    vec_free(&groups->list);
    vec_free(&groups->hiding);
    intern_free(&groups->strings);
}

static void leak_set_free(struct leak_set *set)
{
    vec_each (group, &set->groups)
        vec_free(&group->stack);
    vec_free(&set->groups);
}

void leaks_free(struct leaks *leaks)
{
    vec_free(&leaks->allocators);
    leak_set_free(&leaks->lost);
    leak_set_free(&leaks->doubtful);
    intern_free(&leaks->strings);
}

void trace_free(struct trace *trace)
{
    vec_free(&trace->path);
    vec_free(&trace->referrers);
    vec_free(&trace->references);
    vec_free(&trace->stack);
    intern_free(&trace->strings);
}

bool type_groups_are_mostly_untyped(const struct type_groups *groups)
{
    return groups->typed_bytes < groups->live_bytes / 2;
}

const char *type_groups_advice(const struct type_groups *groups)
{
    uint64_t hidden = groups->hiding.len ? groups->hiding.at[0].bytes : 0;
    if (!groups->has_dwarf)
        return "no variable with DWARF leads into the heap; give the program's debug files with "
               "--debug-dir, or build it with -g";
    if (!type_groups_are_mostly_untyped(groups) ||
        hidden > (groups->live_bytes - groups->typed_bytes) / 2)
        return NULL;
    /* Such as a stripped server with one plug-in that is not. */
    return "DWARF leads to little of the heap; if the program or a library is stripped, give its "
           "debug files with --debug-dir";
}

void shares_offer(struct share shares[MAX_SHARES], struct share share)
{
    for (size_t i = 0; i < MAX_SHARES && share.name; i++) {
        if (shares[i].name && shares[i].bytes >= share.bytes)
            continue;
        struct share smaller = shares[i];
        shares[i] = share;
        share = smaller;
    }
}

static bool has_byte(const struct examples *examples, uint64_t size, uint64_t byte)
{
    return byte - examples->passed < size;
}

static bool is_typical(const struct examples *examples, uint64_t size, uint64_t all_bytes)
{
    return has_byte(examples, size, all_bytes / 6) || has_byte(examples, size, all_bytes / 2) ||
           has_byte(examples, size, all_bytes / 6 * 5);
}

bool examples_want(struct examples *examples, uint64_t size, uint64_t all_bytes)
{
    if (examples->count < MAX_EXAMPLES || is_typical(examples, size, all_bytes))
        return true;
    examples->passed += size;
    return false;
}

/* Other objects fill the last places, until typical ones push them out. */
void examples_offer(struct examples *examples, uint64_t address, uint64_t size, uint64_t all_bytes)
{
    size_t place = !is_typical(examples, size, all_bytes) ? examples->count
                   : examples->passed <= all_bytes / 2    ? 0
                                                          : 1;
    examples->passed += size;
    if (place >= MAX_EXAMPLES)
        return;
    examples->count = MIN(examples->count + 1, MAX_EXAMPLES);
    for (size_t i = examples->count - 1; i > place; i--)
        examples->addresses[i] = examples->addresses[i - 1];
    examples->addresses[place] = address;
}
