/* Containers that are linked nodes. */
#pragma once

#include "graph/typing/container_state.h"

/* An empty one may still have its buckets, so this takes any reading that is not bad. */
void nodes_follow(struct typer *typer, struct step *step, uint64_t address,
                  const struct container_state *state, struct source source);
void b_tree_follow(struct typer *typer, struct step *step, const struct container_state *state,
                   struct source source);
