#include "service/watch/board.h"

static void post_heaps(struct posting *side, const struct session *session)
{
    side->heap_bytes = 0;
    vec_each (heap, &session->heaps) {
        size_t size = (*heap)->allocator->heap_bytes;
        if (side->heap_bytes + size > sizeof side->heaps)
            side->is_settled = false;
        else
            memcpy(side->heaps + (side->heap_bytes += size) - size, *heap, size);
    }
    side->version = (hash_bytes(side->heaps, side->heap_bytes) ^ side->image) | 1;
}

void board_post(struct board *board, const struct session *session, bool is_settled)
{
    const thread_vec *threads = &session->target->threads;
    struct posting *side = &board->sides[!board->current];
    side->image = session->process.image;
    side->is_settled = is_settled;
    post_heaps(side, session);
    side->thread_count = MIN(threads->len, MAX_POSTED_THREADS);
    side->name_count = MIN(session->roster.entries.len, MAX_POSTED_THREADS);
    for (size_t i = 0; i < side->thread_count; i++) {
        side->threads[i].tid = threads->at[i].tid;
        side->threads[i].thread_pointer = threads->at[i].thread_pointer;
        side->threads[i].in_stack = threads->at[i].in_stack;
    }
    for (size_t i = 0; i < side->name_count; i++)
        side->names[i] = session->roster.entries.at[i];
    board->current = !board->current;
}

static void take_heaps(const struct board *board, struct session *session, uint64_t *version)
{
    const struct posting *side = &board->sides[board->current];
    size_t size = MIN(side->heap_bytes, sizeof side->heaps);
    AUTO_FREE uint8_t *heaps = memcpy(alloc_zeroed(size, 1), side->heaps, size);
    /* Its threads may be many, and are posted anyway. */
    session->process.keeps_threads = true;
    bool is_there = session_refresh_modules(session, &(struct error){0});
    session->process.keeps_threads = false;
    /* The scout may have come round to this side again. */
    uint64_t copied = (hash_bytes(heaps, size) ^ session->process.image) | 1;
    if (!is_there || copied != side->version)
        return;
    *version = copied;
    heaps_free(&session->heaps);
    for (size_t at = 0; at < size; at += ((const struct heap *)(heaps + at))->allocator->heap_bytes)
        session_adopt_heap(session, (const struct heap *)(heaps + at));
}

bool board_prepare(const struct board *board, struct session *session, uint64_t *version)
{
    const struct posting *side = &board->sides[board->current];
    if (side->version && side->version != *version)
        take_heaps(board, session, version);
    size_t room = 2 * side->thread_count + 16;
    vec_reserve(&session->process.target.threads, room);
    vec_reserve(&session->roster.entries, room);
    map_reserve(&session->roster.index, room);
    return side->version == *version && side->is_settled;
}

void board_take_threads(const struct board *board, struct session *session)
{
    const struct posting *side = &board->sides[board->current];
    thread_vec *threads = &session->process.target.threads;
    /* Those that are left are the ones that were traced, and they may be newer than the post. */
    process_list_threads(&session->process);
    size_t left = threads->len;
    session->process.keeps_threads = true;
    for (size_t i = 0; side->image == session->process.image && i < side->thread_count; i++) {
        struct thread thread = {.tid = side->threads[i].tid,
                                .thread_pointer = side->threads[i].thread_pointer,
                                .in_stack = side->threads[i].in_stack};
        size_t twin = 0;
        while (twin < left && threads->at[twin].tid != thread.tid)
            twin++;
        if (twin == left)
            vec_push(threads, thread);
        else if (!threads->at[twin].thread_pointer)
            threads->at[twin] = thread;
    }
    for (size_t i = 0; side->image == session->process.image && i < side->name_count; i++)
        roster_add(&session->roster, side->names[i]);
}
