#include "service/watch/thread_board.h"

void thread_board_post(struct thread_board *board, const struct session *session)
{
    const thread_vec *threads = &session->target->threads;
    struct posted_threads *side = &board->sides[!board->current];
    side->image = session->process.image;
    side->thread_count = MIN(threads->len, MOST_POSTED_THREADS);
    side->name_count = MIN(session->roster.entries.len, MOST_POSTED_THREADS);
    for (size_t i = 0; i < side->thread_count; i++) {
        side->threads[i].tid = threads->at[i].tid;
        side->threads[i].thread_pointer = threads->at[i].thread_pointer;
        side->threads[i].in_stack = threads->at[i].in_stack;
    }
    for (size_t i = 0; i < side->name_count; i++)
        side->names[i] = session->roster.entries.at[i];
    board->current = !board->current;
}

void thread_board_reserve(const struct thread_board *board, struct session *session)
{
    size_t room = 2 * board->sides[board->current].thread_count + 16;
    vec_reserve(&session->process.target.threads, room);
    vec_reserve(&session->roster.entries, room);
    map_reserve(&session->roster.index, room);
}

void thread_board_take(const struct thread_board *board, struct session *session)
{
    const struct posted_threads *side = &board->sides[board->current];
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
