/* Pointers that count their references, and Rust's wide ones. Each takes a good reading. */
#pragma once

#include "graph/typing/container_state.h"

void shared_follow(struct typer *typer, struct step *step, uint64_t address,
                   const struct container_state *state, struct source source);
void box_follow(struct typer *typer, struct step *step, uint64_t address,
                const struct container_state *state, struct source source);

/* A control block knows the type of its object, though that have no vtable. */
void control_follow(struct typer *typer, struct slot slot, struct dynamic_type *dynamic);
