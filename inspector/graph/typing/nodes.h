/* Containers that are linked nodes. */
#pragma once

#include "graph/typing/container_state.h"

/* Claims the nodes and queues their elements. An empty hash table may still have its buckets, so
 * this takes any state that is not bad. */
void nodes_follow(struct typer *typer, struct step *step, uint64_t address,
                  const struct container_state *state, struct source source);
/* Claims the nodes, marks their unused places as stale, and queues their keys and values. The state
 * must be good. */
void b_tree_follow(struct typer *typer, struct step *step, const struct container_state *state,
                   struct source source);
