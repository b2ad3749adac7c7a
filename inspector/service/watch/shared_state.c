#include "service/watch/shared_state.h"

static void publish_heaps(struct state_buffer *buffer, const struct session *session)
{
    buffer->heap_bytes = 0;
    vec_each (heap, &session->heaps) {
        size_t size = (*heap)->allocator->heap_bytes;
        if (buffer->heap_bytes + size > sizeof buffer->heaps)
            buffer->is_settled = false;
        else
            memcpy(buffer->heaps + (buffer->heap_bytes += size) - size, *heap, size);
    }
    buffer->version = (hash_bytes(buffer->heaps, buffer->heap_bytes) ^ buffer->image) | 1;
}

void shared_state_publish(struct shared_state *state, const struct session *session,
                          bool is_settled)
{
    const thread_vec *threads = &session->target->threads;
    struct state_buffer *buffer = &state->buffers[!state->current];
    buffer->image = session->process.image;
    buffer->is_settled = is_settled;
    publish_heaps(buffer, session);
    buffer->thread_count = MIN(threads->len, MAX_SHARED_THREADS);
    buffer->name_count = MIN(session->thread_table.entries.len, MAX_SHARED_THREADS);
    for (size_t i = 0; i < buffer->thread_count; i++) {
        buffer->threads[i].tid = threads->at[i].tid;
        buffer->threads[i].thread_pointer = threads->at[i].thread_pointer;
        buffer->threads[i].in_stack = threads->at[i].in_stack;
    }
    for (size_t i = 0; i < buffer->name_count; i++)
        buffer->names[i] = session->thread_table.entries.at[i];
    state->current = !state->current;
}

static void load_heaps(const struct shared_state *state, struct session *session, uint64_t *version)
{
    const struct state_buffer *buffer = &state->buffers[state->current];
    size_t size = MIN(buffer->heap_bytes, sizeof buffer->heaps);
    AUTO_FREE uint8_t *heaps = memcpy(alloc_zeroed(size, 1), buffer->heaps, size);
    /* Do not list the threads: there may be many, and they are published anyway. */
    session->process.keeps_threads = true;
    bool is_there = session_refresh_modules(session, &(struct error){0});
    session->process.keeps_threads = false;
    /* The snapshotter may have rewritten this buffer during our copy. The hash detects that. */
    uint64_t copied = (hash_bytes(heaps, size) ^ session->process.image) | 1;
    if (!is_there || copied != buffer->version)
        return;
    *version = copied;
    heaps_free(&session->heaps);
    for (size_t at = 0; at < size; at += ((const struct heap *)(heaps + at))->allocator->heap_bytes)
        session_adopt_heap(session, (const struct heap *)(heaps + at));
}

bool shared_state_load_heaps(const struct shared_state *state, struct session *session,
                             uint64_t *version)
{
    const struct state_buffer *buffer = &state->buffers[state->current];
    if (buffer->version && buffer->version != *version)
        load_heaps(state, session, version);
    size_t capacity = 2 * buffer->thread_count + 16;
    vec_reserve(&session->process.target.threads, capacity);
    vec_reserve(&session->thread_table.entries, capacity);
    map_reserve(&session->thread_table.index, capacity);
    return buffer->version == *version && buffer->is_settled;
}

void shared_state_load_threads(const struct shared_state *state, struct session *session)
{
    const struct state_buffer *buffer = &state->buffers[state->current];
    thread_vec *threads = &session->process.target.threads;
    /* The threads that are left are the traced ones, and may be newer than the published list. */
    process_list_threads(&session->process);
    size_t left = threads->len;
    session->process.keeps_threads = true;
    for (size_t i = 0; buffer->image == session->process.image && i < buffer->thread_count; i++) {
        struct thread thread = {.tid = buffer->threads[i].tid,
                                .thread_pointer = buffer->threads[i].thread_pointer,
                                .in_stack = buffer->threads[i].in_stack};
        size_t match = 0;
        while (match < left && threads->at[match].tid != thread.tid)
            match++;
        if (match == left)
            vec_push(threads, thread);
        else if (!threads->at[match].thread_pointer)
            threads->at[match] = thread;
    }
    for (size_t i = 0; buffer->image == session->process.image && i < buffer->name_count; i++)
        thread_table_add(&session->thread_table, buffer->names[i]);
}
