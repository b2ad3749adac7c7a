/* Containers that keep their elements side by side. Each function takes the state of a container
 * that has passed validation. It claims the buffers, marks their spare capacity as stale, and
 * queues the elements in use. */
#pragma once

#include "graph/typing/container_state.h"

void sequence_follow(struct typer *typer, struct step *step, uint64_t address,
                     const struct container_state *state, struct source source);
void deque_follow(struct typer *typer, struct step *step, uint64_t address,
                  const struct container_state *state, struct source source);
void swiss_table_follow(struct typer *typer, struct step *step, const struct container_state *state,
                        struct source source);
