/* Pointers that count their references, and wide pointers. Each function takes the state of a
 * container at `address` that has passed validation, claims its target, and queues the values in
 * that. */
#pragma once

#include "graph/typing/container_state.h"

void shared_follow(struct typer *typer, struct step *step, uint64_t address,
                   const struct container_state *state, struct source source);
void box_follow(struct typer *typer, struct step *step, uint64_t address,
                const struct container_state *state, struct source source);

/* Types the object of a control block that points to one. The block's vtable names the object's
 * type, even if the object has no vtable itself. */
void control_follow(struct typer *typer, struct slot slot, struct dynamic_type *dynamic);
