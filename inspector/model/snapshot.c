#include "model/snapshot.h"

void snapshot_free(struct snapshot *snapshot)
{
    vec_free(&snapshot->threads);
    intern_free(&snapshot->names);
    vec_free(&snapshot->tables);
    vec_free(&snapshot->stacks);
    vec_free(&snapshot->records);
    vec_free(&snapshot->addresses);
    map_free(&snapshot->index_of_address);
    vec_free(&snapshot->frames);
    vec_free(&snapshot->weights);
    notes_free(&snapshot->notes);
    *snapshot = (struct snapshot){0};
}

static bool same_stack(const struct snapshot *a, uint32_t in_a, const struct snapshot *b,
                       uint32_t in_b)
{
    if (in_a == NONE || in_b == NONE)
        return in_a == in_b;
    const struct snapshot_stack *left = &a->stacks.at[in_a], *right = &b->stacks.at[in_b];
    if (left->depth != right->depth)
        return false;
    for (uint32_t i = 0; i < left->depth; i++)
        if (a->addresses.at[a->frames.at[left->first_frame + i]] !=
            b->addresses.at[b->frames.at[right->first_frame + i]])
            return false;
    return true;
}

void snapshot_keep_confirmed(struct snapshot *snapshot, const struct snapshot *earlier)
{
    CLEANUP(map_free) struct map by_tctx = {0};
    vec_each (record, &earlier->records)
        *map_at(&by_tctx, record->tctx) = (uint32_t)(record - earlier->records.at);
    size_t kept = 0;
    vec_each (record, &snapshot->records) {
        uint32_t index = map_get(&by_tctx, record->tctx);
        const struct snapshot_record *twin = index == NONE ? NULL : &earlier->records.at[index];
        if (twin && twin->uid == record->uid &&
            earlier->threads.at[twin->thread].uid == snapshot->threads.at[record->thread].uid &&
            same_stack(snapshot, record->stack, earlier, twin->stack))
            snapshot->records.at[kept++] = *record;
    }
    snapshot->records.len = kept;
}
