#include "heap/jemalloc/prof/tables.h"

void tables_free(struct prof_tables *tables)
{
    vec_free(&tables->threads);
    intern_free(&tables->names);
    vec_free(&tables->hash_tables);
    vec_free(&tables->stacks);
    vec_free(&tables->records);
    vec_free(&tables->accumulated);
    vec_free(&tables->known);
    map_free(&tables->thread_of_tdata);
    vec_free(&tables->addresses);
    map_free(&tables->index_of_address);
    vec_free(&tables->frames);
    vec_free(&tables->weights);
    notes_free(&tables->samples.notes);
    *tables = (struct prof_tables){0};
}

static bool same_stack(const struct prof_tables *a, uint32_t in_a, const struct prof_tables *b,
                       uint32_t in_b)
{
    if (in_a == NONE || in_b == NONE)
        return in_a == in_b;
    const struct prof_stack *left = &a->stacks.at[in_a], *right = &b->stacks.at[in_b];
    if (left->depth != right->depth)
        return false;
    for (uint32_t i = 0; i < left->depth; i++)
        if (a->addresses.at[a->frames.at[left->first_frame + i]] !=
            b->addresses.at[b->frames.at[right->first_frame + i]])
            return false;
    return true;
}

void tables_keep_confirmed(struct prof_tables *tables, const struct prof_tables *earlier)
{
    CLEANUP(map_free) struct map by_tctx = {0};
    vec_each (record, &earlier->records)
        *map_at(&by_tctx, record->tctx) = (uint32_t)(record - earlier->records.at);
    size_t kept = 0;
    vec_each (record, &tables->records) {
        uint32_t index = map_get(&by_tctx, record->tctx);
        const struct prof_record *twin = index == NONE ? NULL : &earlier->records.at[index];
        if (twin && twin->uid == record->uid &&
            earlier->threads.at[twin->thread].uid == tables->threads.at[record->thread].uid &&
            same_stack(tables, record->stack, earlier, twin->stack))
            tables->records.at[kept++] = *record;
    }
    tables->samples.record_count = tables->records.len = kept;
}
