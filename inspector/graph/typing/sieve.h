/* Keeps the pointers that have nothing to add out of the queues. In a graph with many links, that
 * is most of them. A type gets a number, its mark, and an object keeps the mark of the last type
 * whose pointers it has no more use for. So one look at memory decides. */
#pragma once

#include "graph/typing/claims.h"

/* Records that no plain pointer to this type can change the object any more. */
void sieve_settle(struct typer *typer, uint32_t object, struct plan *plan);

/* Queues a plain or a doubtful pointer, which may be dropped again before the queue is walked. */
void sieve_push(struct typer *typer, enum queue queue, const struct pending *pointer);

/* The first of these two drops the plain pointers whose targets are settled, and several threads
 * may call it at once. The second queues the rest. */
void sieve_drop_settled(const struct typer *typer, pending_vec *pointers);
void sieve_append(struct typer *typer, const pending_vec *pointers);

static inline bool sieve_is_settled(const struct typer *typer, uint32_t object,
                                    const struct step *step)
{
    return step->target && step->target->mark && typer->sieve.marks[object] == step->target->mark;
}
