/* Containers that keep their elements side by side. Each function takes a good reading. */
#pragma once

#include "graph/typing/container_state.h"

void sequence_follow(struct typer *typer, struct step *step, uint64_t address,
                     const struct container_state *state, struct source source);
void deque_follow(struct typer *typer, struct step *step, uint64_t address,
                  const struct container_state *state, struct source source);
void swiss_table_follow(struct typer *typer, struct step *step, const struct container_state *state,
                        struct source source);
